"""``input``: the design was given another picture than the golden model."""

from collections.abc import Iterator

import numpy as np

from ...images.resize import stretch
from ...network import Array, Input
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence, Level
from ..diagnosis.noise import rms
from ..replay.datapath import Datapath, IntegerDatapath
from ..replay.fault import Fault
from ..replay.site import Site
from ..result import Finding
from ..solving.lines import fit_line
from ..wording import format_span

cause = Cause("input")

_GREY = 0.5
_MOST_COLOURS = 4
_POINTS, _LEAST_POINTS = 2048, 100
_LEAST_CHANGE = 0.01
_RANGES = {
    (1, 0): "",
    (255, 0): "The input runs from 0 to 255, and should be divided by 255.",
    (1 / 255, 0): "The input is divided by 255 once too often.",
    (255 / 256, 0): "The input is divided by 256 instead of 255.",
    (2, -1): "The input runs from -1 to 1 instead of 0 to 1.",
    (1, -0.5): "The input runs from -0.5 to 0.5 instead of 0 to 1.",
    (255, -128): "The input runs from -128 to 127 instead of 0 to 1.",
}
_ORDERS = {False: "", True: "The input has red and blue swapped (BGR for RGB; see --channel-order)."}


def _picture(site: Site) -> Array | None:
    return site.inputs[0] if site.is_input and site.inputs[0].ndim == 4 else None


@cause.in_input("{swapped} {line}", line=_RANGES, swapped=_ORDERS)
def other_colours(site: Site, line: tuple[float, float], swapped: bool) -> Array | None:
    x = _picture(site)
    if x is None or (swapped and x.shape[1] != 3) or (line == (1, 0) and not swapped):
        return None
    x = x[:, ::-1] if swapped else x
    return site.operation.forward(x * np.float32(line[0]) + np.float32(line[1]))


@cause.in_input("The input is upside down, as a BMP file stores it.")
def upside_down(site: Site) -> Array | None:
    return None if _picture(site) is None else site.output[:, :, ::-1]


@cause.in_input("The picture's bytes are used as codes, without the input's scale.", offset=(0, 128))
def bytes_as_codes(site: Site, offset: int) -> Array | None:
    x = _picture(site)
    return None if x is None or site.format is None else np.rint(x * 255) - offset


@cause.in_input(
    "{fault}",
    fault={
        "mean": "The mean is not subtracted from the input.",
        "scale": "The input is not multiplied by its scale.",
        "swap": _ORDERS[True],
    },
)
def other_preprocessing(site: Site, fault: str) -> Array | None:
    x = _picture(site)
    if x is None or not isinstance(site.tensor, Input):
        return None
    steps = site.tensor.preprocessing
    if fault == "scale":
        return site.operation.forward(x / steps.gain) if (steps.gain != 1).any() else None
    if steps.mean is None:
        return None
    mean = steps.gain * steps.mean.astype(np.float32)
    return site.operation.forward(x + mean if fault == "mean" else (x + mean)[:, ::-1] - mean)


@cause.mark
def grey_bars_in_the_dump(evidence: Evidence) -> Finding | None:
    feed = evidence.segment.sites[0]
    x = _picture(feed)
    if x is None or evidence.output.ndim != 4 or evidence.is_only_rounding:
        return None
    grey = evidence.segment.run_with({feed.name: feed.operation.forward(np.full_like(x, _GREY))})
    is_grey = evidence.resembles(evidence.actual, grey)
    for edges, where in (
        (np.s_[:, :, [0, -1]], "above and below"),
        (np.s_[:, :, :, [0, -1]], "at both sides"),
    ):
        if is_grey[edges].all() and not is_grey.all() and evidence.wrong[edges].mean() > 0.5:
            return cause.finding(f"The design saw a letterbox, with grey bars {where} (see --resize).")
    return None


@cause.mark
def grey_bars_in_our_input(evidence: Evidence) -> Finding | None:
    feed = evidence.segment.sites[0]
    x = _picture(feed)
    if x is None or len(x) > 1 or evidence.is_only_rounding:
        return None
    rows, columns = (np.flatnonzero((x != _GREY).any(axis=axes)) for axes in ((0, 1, 3), (0, 1, 2)))
    if rows.size == 0 or (rows.size, columns.size) == x.shape[2:]:
        return None
    stretched = stretch(x[0, :, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], *x.shape[2:])[None]
    output = evidence.segment.run_with({feed.name: feed.operation.forward(stretched)})
    if rms(evidence.actual - output) > evidence.error_rms / 2:
        return None
    return cause.finding(
        "The design saw the picture stretched, where the golden model has a letterbox (see --resize)."
    )


@cause.solver
def any_mix_of_colours(evidence: Evidence) -> Iterator[Fault]:
    return filter(None, [_mix_of_colours(evidence)])


def _mix_of_colours(evidence: Evidence) -> Fault | None:
    """Solves for the linear change of colours, such as another mean or deviation, and tries it."""
    feed, datapath = evidence.segment.sites[0], evidence.site.datapath
    x = _picture(feed)
    if (
        x is None
        or evidence.is_only_rounding
        or len(evidence.segment.sites) != 2
        or x.shape[1] > _MOST_COLOURS
    ):
        return None
    if datapath is None or datapath.slope is None or datapath.layer.groups > 1 or evidence.output.ndim != 4:
        return None
    colours = np.concatenate([x, np.ones_like(x[:, :1])], axis=1)
    change = _change_of_colours(evidence, datapath, colours)
    if change is None or np.abs(change).max() < _LEAST_CHANGE:
        return None
    other = x + np.einsum("ij,njyx->niyx", change, colours).astype(np.float32)
    fit = evidence.judge(evidence.segment.run_with({feed.name: feed.operation.forward(other)}))
    gains, offsets = change[:, :-1] + np.eye(len(change)), change[:, -1]
    # One gain for everything is as likely a fault of the layer's own scale.
    is_one_gain = (
        np.allclose(gains, gains[0, 0] * np.eye(len(gains)), atol=_LEAST_CHANGE)
        and np.abs(offsets).max() < _LEAST_CHANGE
    )
    line = fit_line(evidence)
    has_simpler_cause = is_one_gain or (
        fit.level is Level.NEAR and line is not None and line.kind != "sum gain"
    )
    if not fit.level or has_simpler_cause:
        return None
    text = f"The input's channels have other gains ({format_span(np.diag(gains).round(4))}) or offsets"
    text = f"{text} ({format_span(offsets.round(4))}): see --mean and --scale."
    return cause.solved(text, feed, lambda site: site.operation.forward(other), 16 * change.size, "input")


def _change_of_colours(evidence: Evidence, datapath: Datapath, colours: Array) -> Array | None:
    """By least squares on positive outputs, which the activation leaves alone."""
    site = evidence.site
    found = evidence.actual - site.zero
    points = np.flatnonzero(
        (found > 0) & (evidence.actual < (site.format.highest if site.format else np.inf))
    )
    if points.size < _LEAST_POINTS:
        return None
    points = points[np.random.default_rng(0).integers(points.size, size=_POINTS)]
    _, filters, *_ = index = np.unravel_index(points, found.shape)
    terms = np.einsum(
        "pckl,pjkl->pcj",
        datapath.weights[filters],
        datapath.windows_at((index[0], *index[2:]), colours, fill=0),
    )
    if isinstance(datapath, IntegerDatapath):
        encoding = evidence.segment.sites[0].tensor.encoding
        if encoding is None:
            return None
        gains = (datapath.sum_steps.gain * datapath.product_gain)[filters]
        terms = terms * gains[:, None, None] / np.array(encoding.scales)[:, None]
    errors = (found - datapath.before_activation())[index]
    if not np.isfinite(errors).all():
        return None
    return np.linalg.lstsq(terms.reshape(_POINTS, -1), errors)[0].reshape(terms.shape[1:])
