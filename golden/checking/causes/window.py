"""``window``: the taps read the wrong pixels: at the edges of tiles, or through a wrong line buffer."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...errors import format_count
from ...layers import Window
from ...network import Action, Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence, other_axes
from ..diagnosis.shape import period_of, shape_of
from ..diagnosis.sizes import subset_size
from ..replay.datapath import Datapath
from ..replay.fault import Fault
from ..replay.site import Site
from ..replay.windows import OUTSIDE, addresses_of, tap_grid, tap_places
from ..result import Finding
from ..solving.inputs import solved_input
from ..solving.sums import inversion_of
from ..solving.taps import TapMap, tap_maps
from ..wording import format_list, format_move, format_numbered

cause = Cause("window")

_NOUNS = ("row", "column")
_USUAL_TILES = (4, 8, 16, 32)
_LIKELIEST = 2
_MOST_NAMED = 3
_FILLS = {"zero": "see padding", "code": "see the code 0", "edge": "repeat the tile's edge"}
_SIDES = {(True, True): "", (True, False): " above and to the left", (False, True): " below and to the right"}


def _tile_limits(window: Window, axis: int, count: int, seams: Array) -> tuple[Array, Array]:
    """For each of ``count`` output lines, the first input line of its tile, and the first after it."""
    edges = np.concatenate([[-np.inf], seams * window.stride[axis], [np.inf]])
    tile = np.searchsorted(seams, np.arange(count), "right")
    return edges[tile, None], edges[tile + 1, None]


def _lines_at_seams(window: Window, axis: int, count: int, seams: Array, side: int) -> Array:
    places, (first, end) = (
        tap_places(window, axis, np.arange(count)),
        _tile_limits(window, axis, count, seams),
    )
    return np.asarray(((places < first) | ((places >= end) & (places < side))).any(axis=1))


def _likely_seams(evidence: Evidence, site: Site, window: Window, axis: int) -> list[Array]:
    """Each is the output lines that begin a tile. They are read from the errors, if the layer is dumped."""
    count, side = site.output.shape[2 + axis], site.inputs[0].shape[2 + axis]
    if window.size[axis] <= window.stride[axis]:
        return []
    if site.output.shape[2:] != evidence.output.shape[2:]:
        sizes = {*_USUAL_TILES, -(-count // 2)} if site is not evidence.site else ()
        return [np.arange(size, count, size) for size in sizes if size < count]
    share = evidence.faulty.mean(axis=other_axes(evidence.faulty, 2 + axis))
    is_heavy = share > (share.max() + share.min()) / 2
    choices = [np.arange(size, count, size) for size in range(2, count)]
    lone = (np.array([line]) for line in range(1, count) if is_heavy[line - 1] or is_heavy[line])
    whole = [
        int(seam[0]) for seam in lone if is_heavy[_lines_at_seams(window, axis, count, seam, side)].all()
    ]
    choices += [np.array(whole)] * bool(whole)

    def contrast(seams: Array) -> float:
        lines = _lines_at_seams(window, axis, count, seams, side)
        return float(share[lines].mean() - share[~lines].max()) if 0 < lines.sum() < count else 0

    distinct = {seams.tobytes(): seams for seams in choices}.values()
    return [
        seams
        for seams in sorted(distinct, key=contrast, reverse=True)[: 2 * _LIKELIEST]
        if contrast(seams) > -share.max() / 4
    ]


def _in_tiles(site: Site, seams: tuple[Array, ...], fill: str, sides: tuple[bool, bool]) -> Array | None:
    window, shape = site.window, site.inputs[0].shape
    assert window is not None
    right, kept = tap_grid(window, shape), []
    for axis, places in enumerate(right):
        first, end = _tile_limits(window, axis, site.output.shape[2 + axis], seams[axis])
        limits = (first if sides[0] else None, end - 1 if sides[1] else None)
        kept.append(
            np.clip(places.squeeze((2, 3) if axis == 0 else (0, 1)), *limits)
            .astype(int)
            .reshape(places.shape)
        )
    addresses = addresses_of(*right, shape)
    is_cut = ((kept[0] != right[0]) | (kept[1] != right[1])) & (addresses != OUTSIDE)
    if not is_cut.any() or (fill == "code" and not (site.datapath and site.datapath.zero)):
        return None
    if fill == "edge":
        return site.on_taps(np.where(is_cut, addresses_of(kept[0], kept[1], shape), addresses))
    return site.on_taps(np.where(is_cut, OUTSIDE, addresses), 0 if fill == "code" else None)


def _seams_in_words(seams: Array, noun: str) -> tuple[str, float]:
    if len(seams) > 1 and np.array_equal(seams, seams[0] * np.arange(1, len(seams) + 1)):
        return f"every {seams[0]:,} {noun}s", 3
    return f"before {format_numbered(noun, seams)}", 3 * len(seams)


@cause.solver
def tiles_without_overlap(evidence: Evidence) -> Iterator[Fault]:
    shape = shape_of(evidence, "rows", "columns", "grid")
    if evidence.output.ndim != 4 or (shape is None and evidence.faulty.any(axis=(0, 1)).all()):
        return
    none = np.zeros(0, int)
    for site in [site for site in evidence.layers if site.window][-_LIKELIEST:]:
        assert site.window is not None
        choices = ([none, *_likely_seams(evidence, site, site.window, axis)] for axis in (0, 1))
        for seams in itertools.product(*choices):
            parts = [_seams_in_words(one, noun) for one, noun in zip(seams, _NOUNS, strict=True) if one.size]
            if not parts or not _covers_the_errors(evidence, site, seams):
                continue
            for (fill, seen), (sides, where) in itertools.product(_FILLS.items(), _SIDES.items()):
                text = (
                    f"The map is cut into tiles {format_list([words for words, _ in parts])}, "
                    f"and they do not overlap{where}: the taps that cross a cut {seen}."
                )
                apply, size = (
                    partial(_in_tiles, seams=seams, fill=fill, sides=sides),
                    sum(size for _, size in parts),
                )
                yield cause.solved(text, site, apply, size + (fill != "zero") + (not all(sides)), "layer")


def _covers_the_errors(evidence: Evidence, site: Site, seams: tuple[Array, ...]) -> bool:
    if site is not evidence.site or site.window is None:
        return True
    rows, columns = (
        _lines_at_seams(
            site.window, axis, site.output.shape[2 + axis], seams[axis], site.inputs[0].shape[2 + axis]
        )
        for axis in (0, 1)
    )
    return not (evidence.faulty.any(axis=(0, 1)) & ~(rows[:, None] | columns)).any()


def _shear_of(taps: TapMap) -> int:
    """How many columns each row of the window lies to the right of the row above, if all alike."""
    rows, columns = (move.reshape(taps.window.size) for move in taps.moves)
    steps = set(np.diff(columns[:, 0]))
    return (
        int(steps.pop()) if len(steps) == 1 and not np.ptp(rows) and not np.ptp(columns, axis=1).any() else 0
    )


def _taps_in_words(taps: TapMap, width: int) -> tuple[str, float]:
    if shear := _shear_of(taps):
        way = "long" if shear > 0 else "short"
        return (
            f"The window is sheared: each of its rows lies {format_move(0, shear)} of the row above. "
            f"The line buffer is {format_count(abs(shear), 'pixel')} too {way} for rows of {width:,}.",
            3,
        )
    moved = np.flatnonzero(taps.is_moved)
    moves = {tap: format_move(int(taps.moves[0][tap]), int(taps.moves[1][tap])) for tap in moved}
    clauses = [
        f"tap (ky, kx) = {taps.name(tap)} lies {moves[tap]} of its place" for tap in moved[:_MOST_NAMED]
    ]
    unnamed = len(moved) - _MOST_NAMED
    clauses += [f"other pixels go to {format_count(unnamed, 'more tap')}"] * (unnamed > 0)
    kinds = len(set(moves.values()))
    return f"In every window, {format_list(clauses)}.", subset_size(taps.is_moved) + 5 * kinds


@cause.slow_solver
def wrong_taps(evidence: Evidence) -> Iterator[Fault]:
    for taps in tap_maps(evidence):
        is_another_cause = taps.is_one_move or taps.order is not None or not taps.is_moved.any()
        if not is_another_cause and (inversion := inversion_of(evidence)):
            text, size = _taps_in_words(taps, inversion.datapath.x.shape[3])
            figure = taps.figure(inversion.datapath, inversion.faulty_filters)
            for border, more in taps.borders.items():
                apply = partial(taps.output, border=border)
                yield cause.solved(
                    text,
                    inversion.site,
                    apply,
                    size + more + 6 * np.count_nonzero(taps.special),
                    figure=figure,
                )


@cause.in_convolution(
    "The input's rows are read {step}, so the whole map is sheared.",
    step={
        **{
            step: f"{format_count(abs(step), 'pixel')} too {'far apart' if step > 0 else 'close together'}"
            for step in (1, -1, 2, -2)
        },
        **{16 * size: f"as if padded to a multiple of {size} pixels" for size in (4, 8, 16)},
    },
)
def other_row_length(datapath: Datapath, step: int) -> Array | None:
    x = datapath.x
    more = step if step < 16 else -x.shape[3] % (step // 16)
    if not more or x.shape[2] < 2 or (step >= 16 and more <= 2):
        return None
    addresses = np.arange(x.shape[2])[:, None] * (x.shape[3] + more) + np.arange(x.shape[3])
    flat = np.pad(x.reshape(*x.shape[:2], -1), [(0, 0), (0, 0), (0, 1)], constant_values=datapath.zero)
    return datapath.run(x=flat.take(addresses, axis=2, mode="clip"))


@cause.in_layer(
    "The map is upsampled by bilinear interpolation{aligns_corners}, and should repeat the nearest pixel.",
    Action.UPSAMPLE,
    aligns_corners={False: "", True: " with its corners aligned"},
)
def interpolated(site: Site, aligns_corners: bool) -> Array:
    output = site.inputs[0].astype(np.float64)
    for axis in (2, 3):
        before, after = output.shape[axis], site.output.shape[axis]
        places = (
            np.linspace(0, before - 1, after)
            if aligns_corners
            else (np.arange(after) + 0.5) * before / after - 0.5
        )
        shares = np.stack([np.interp(places, np.arange(before), one) for one in np.eye(before)])
        output = np.moveaxis(np.tensordot(output, shares, (axis, 0)), -1, axis)
    return site.passed_on(output)


@cause.weak_mark
def errors_on_lines(evidence: Evidence) -> Finding | None:
    shape = shape_of(evidence)
    windows = [site.window for site in evidence.layers if site.window]
    if evidence.is_only_rounding or not windows:
        return None
    if shape is None or shape.kind not in ("rows", "columns", "grid"):
        return None
    if shape.kind != "grid":
        axis = int(shape.kind == "columns")
        is_one_seam = 1 < len(shape.parts) == np.ptp(shape.parts) + 1 == windows[-1].size[axis] - 1
        is_periodic = period_of(np.isin(np.arange(evidence.output.shape[2 + axis]), shape.parts))
        if not (is_periodic or is_one_seam):
            return None
    return cause.finding(
        "That is typical of tiles whose windows do not get the right pixels of the next tile, "
        "or of a line buffer of the wrong length."
    )


@cause.weak_mark
def one_window_wide(evidence: Evidence) -> Finding | None:
    """A wrong column of the window is seen by so many neighbours in one row, and by no other row."""
    window = evidence.site.window
    if window is None or window.size[1] < 3 or window.stride != (1, 1) or not shape_of(evidence, "pixels"):
        return None
    pixels = np.asarray(evidence.faulty.any(axis=1))
    edges = np.diff(np.pad(pixels, [(0, 0), (0, 0), (1, 1)]), axis=2).nonzero()[2]
    lengths, is_cut = edges[1::2] - edges[::2], (edges[::2] == 0) | (edges[1::2] == pixels.shape[2])
    is_one_window = lengths == window.size[1]
    is_in_most_filters = evidence.faulty.sum(axis=1)[pixels].mean() > evidence.faulty.shape[1] / 4
    is_flat = (pixels[:, 1:] & pixels[:, :-1]).sum() <= pixels.sum() / 3
    is_typical = is_one_window.any() and (is_one_window | is_cut).mean() > 0.7
    if not (is_typical and is_in_most_filters and is_flat) or solved_input(evidence):
        return None
    return cause.finding(
        f"The wrong pixels lie {window.size[1]} side by side, as wide as the window. That is typical of one "
        "wrong column in the window's registers, as when they do not hold still during a stall."
    )
