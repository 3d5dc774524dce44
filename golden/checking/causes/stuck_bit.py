"""``stuck-bit``: a bit of the results, sums, products, weights or input is stuck, inverted or swapped."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...formats import FixedFormat, Overflow
from ...formats.steps import bounds_of, signed_bits
from ...layers import Window
from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.sizes import subset_size
from ..replay.datapath import Datapath, IntegerDatapath
from ..replay.fault import Fault
from ..replay.site import Site
from ..replay.windows import addresses_of, side_by_side, tap_grid
from ..solving.bits import BitMap, Word, bit_figure, bit_maps, single_bit_maps, swapping_maps
from ..solving.kernels import no_weights_fit
from ..solving.memory import Candidate, scoring_sample, weight_faults
from ..solving.sums import Inversion, SumSample, inversion_of
from ..wording import format_numbered

cause = Cause("stuck-bit", is_subtle=True)

_MOST_BITS = 4
# Lower bits of a float32 change less than a thousandth of a value.
_LOWEST_FLOAT_BIT = 12
_HIDDEN_LAYERS = 3
_MOST_LANES = 64
_WORD_LANES = 8
_MOST_LEFT = 0.3
_WIDEST_SWAPPED = 20
_MOST_KEPT = 4


def is_a_few_bits(bits: BitMap) -> bool:
    """More than a few changed bits are arithmetic, and the top ones copying the next is a wrap."""
    is_wiring = bits.is_reversal or bits.inverts_all
    return is_wiring or (len(bits.sources) <= _MOST_BITS and not bits.extends_a_sign)


def _in_results(bits: BitMap, site: Site) -> Array:
    return bits(site.output)


@cause.solver
def in_the_results(evidence: Evidence) -> Iterator[Fault]:
    for bits, shape in bit_maps(evidence):
        if is_a_few_bits(bits):
            output, text = bits(evidence.output), bits.words("each result")
            if shape:
                output, text = (
                    np.where(shape.region(), output, evidence.output),
                    bits.words(f"the results {shape.words}"),
                )
            size = bits.size + (shape.size if shape else 0)
            yield cause.solved_output(text, evidence.site, output, size, figure=evidence.remember(bit_figure))


def _lowest(word: Word) -> int:
    return 0 if word.format else _LOWEST_FLOAT_BIT


@cause.slow_solver
def in_undumped_layers(evidence: Evidence) -> Iterator[Fault]:
    if evidence.is_only_rounding and not evidence.in_codes:
        return
    for site in evidence.layers[-_HIDDEN_LAYERS - 1 : -1]:
        for bits in single_bit_maps(word := Word(site.format), _lowest(word)):
            yield cause.solved(
                bits.words("each result"), site, partial(_in_results, bits), bits.size, "layer"
            )


def _in_sums(bits: BitMap, datapath: Datapath) -> Array:
    return datapath.finish(bits(datapath.sums))


@cause.slow_solver
def in_the_sums(evidence: Evidence) -> Iterator[Fault]:
    if (inversion := inversion_of(evidence)) is None or inversion.datapath.sums.dtype == object:
        return
    datapath, word = inversion.datapath, Word(None)
    if isinstance(datapath, IntegerDatapath):
        used = signed_bits(*bounds_of(datapath.sums))
        word = Word(FixedFormat(datapath.accumulator_bits if datapath.accumulator_bits < 62 else used + 1))
    sample = scoring_sample(inversion)
    gain = datapath.product_gain[sample.filters, None, None]
    sums = sample.sums * gain if word.format is None else np.rint(sample.sums * gain)
    for bits in (*single_bit_maps(word, _lowest(word)), *swapping_maps(word, _lowest(word))):
        is_tried_anyway = _wraps(datapath) and len(bits.sources) == 1
        if is_tried_anyway or sample.left(((bits(sums) - sums) / gain).reshape(len(sums), -1)) <= _MOST_LEFT:
            yield cause.solved(bits.words("each sum"), inversion.site, partial(_in_sums, bits), bits.size + 1)


def _wraps(datapath: Datapath) -> bool:
    """Large errors then wrap round, so the dump says nothing of the sums, and each bit is simply tried."""
    return isinstance(datapath, IntegerDatapath) and datapath.sum_steps.format.overflow is Overflow.WRAP


def _lanes(depth: int, size: tuple[int, int]) -> Iterator[tuple[Array, str]]:
    """Ways to share the (channel, tap) products among multipliers: each one's lane, and a noun for lanes."""
    channel, tap = np.indices((depth, size[0] * size[1]))
    if 1 < tap.shape[1] <= _MOST_LANES:
        yield tap, "tap"
    if depth > 1:
        yield (
            channel % _MOST_LANES,
            "input channel" if depth <= _MOST_LANES else f"input channel (mod {_MOST_LANES})",
        )


def _in_some_lanes(sample: SumSample, terms: Array) -> Array | None:
    """``terms`` are what each lane would change. The lanes that did, unless that is all or none."""
    is_hit = sample.regression(terms) > 0.5
    return (
        is_hit
        if 0 < is_hit.sum() < len(is_hit) and sample.left(terms[is_hit].sum(axis=0)) <= _MOST_LEFT
        else None
    )


def _in_products(bits: BitMap, where: Array, datapath: Datapath) -> Array:
    """``where`` flags each (channel, tap)."""
    x, weights, window = datapath.padded().astype(np.int64), datapath.weights, datapath.bare_window
    extra, first = np.zeros(datapath.sums.shape, np.int64), datapath.group_of_filters * weights.shape[1]
    for channel, tap in itertools.product(range(weights.shape[1]), window.taps(x.shape)):
        if where[channel, tap.ky * window.size[1] + tap.kx]:
            products = x[tap.pixels][:, first + channel] * weights[:, channel, tap.ky, tap.kx, None, None]
            extra += bits(products) - products
    extra = np.rint(extra * datapath.product_gain[:, None, None]).astype(np.int64)
    return datapath.finish(datapath.add(datapath.sums, extra))


@cause.slow_solver
def in_the_products(evidence: Evidence) -> Iterator[Fault]:
    inversion = inversion_of(evidence)
    if inversion is None or not isinstance(datapath := inversion.datapath, IntegerDatapath):
        return
    sample, width = (
        scoring_sample(inversion),
        datapath.layer.input_format.bits + datapath.layer.weight_format.bits,
    )
    products = np.empty((len(sample.filters), len(sample.patches), *sample.weights.shape[1:]), np.int64)
    for rows, channels in sample.groups:
        products[rows] = sample.patches[:, channels] * sample.weights[rows, None]
    word, everywhere = Word(FixedFormat(min(width, 48))), np.ones(products.shape[2:], bool)
    for bits in (*single_bit_maps(word), *(swapping_maps(word) if width <= _WIDEST_SWAPPED else ())):
        change = bits(products) - products
        if sample.left(change.sum(axis=(2, 3)).astype(np.float64)) <= _MOST_LEFT:
            yield cause.solved(
                bits.words("each product"),
                inversion.site,
                partial(_in_products, bits, everywhere),
                bits.size + 2,
            )
        for lane, noun in _lanes(products.shape[2], datapath.window.size) if len(bits.sources) == 1 else ():
            is_in_lane = lane.ravel()[:, None] == np.arange(lane.max() + 1)
            terms = np.moveaxis(change.reshape(*change.shape[:2], -1) @ is_in_lane.astype(np.float64), 2, 0)
            if (is_hit := _in_some_lanes(sample, terms)) is not None:
                text, apply = (
                    bits.words(_lane_words("products", noun, is_hit)),
                    partial(_in_products, bits, is_hit[lane]),
                )
                yield cause.solved(text, inversion.site, apply, bits.size + 4 + subset_size(is_hit))


def _lane_words(owner: str, noun: str, is_hit: Array) -> str:
    return f"the {owner} of {format_numbered(noun, np.flatnonzero(is_hit))}"


def _changed_weights(
    bits: BitMap, weights: Array, gains: Array | None, where: Array | bool, filters: Array
) -> Array:
    own = weights[filters].reshape(len(filters), weights.shape[1], -1)
    where = where[filters] if isinstance(where, np.ndarray) and where.ndim == 3 else where
    changed = np.where(where, bits(own), own).astype(np.float64)
    return changed if gains is None else changed * gains[filters, None, None]


def _weight_candidates(inversion: Inversion, word: Word) -> Iterator[Candidate]:
    datapath, sample = inversion.datapath, scoring_sample(inversion)
    for weights, gains in inversion.stored_weights:
        for bits in (*single_bit_maps(word), *swapping_maps(word, _lowest(word))):
            yield Candidate(
                bits.words("each weight"), bits.size, partial(_changed_weights, bits, weights, gains, True)
            )
        in_words = np.arange(weights.size).reshape(*weights.shape[:2], -1) % _WORD_LANES
        lanes = [
            *_lanes(weights.shape[1], datapath.window.size),
            (in_words, f"lane (of {_WORD_LANES} in a word)"),
        ]
        for bits in single_bit_maps(word, max(_lowest(word), word.width - 16)):
            change = np.nan_to_num(
                _changed_weights(bits, weights, gains, True, sample.filters) - sample.weights
            )
            for lane, noun in lanes:
                own = lane[sample.filters] if lane.ndim == 3 else lane[None]
                terms = sample.products(change * (own == np.arange(lane.max() + 1)[:, None, None, None]))
                if (is_hit := _in_some_lanes(sample, terms)) is not None:
                    changed = partial(_changed_weights, bits, weights, gains, is_hit[lane])
                    yield Candidate(
                        bits.words(_lane_words("weights", noun, is_hit)),
                        bits.size + 2 + subset_size(is_hit),
                        changed,
                    )


@cause.slow_solver
def in_the_weights(evidence: Evidence) -> Iterator[Fault]:
    if (inversion := inversion_of(evidence)) is None:
        return
    datapath = inversion.datapath
    word = Word(datapath.layer.weight_format if isinstance(datapath, IntegerDatapath) else None)
    if not no_weights_fit(evidence):
        yield from weight_faults(cause, inversion, _weight_candidates(inversion, word))
    for bits in single_bit_maps(word) if _wraps(datapath) else ():
        candidate = Candidate("", 0, partial(_changed_weights, bits, datapath.weights, None, True))
        yield cause.solved(bits.words("each weight"), inversion.site, candidate.output, bits.size + 1)


def _in_input(bits: BitMap, where: Array | None, with_padding: bool, datapath: Datapath) -> Array:
    """``where`` flags each (channel, tap)."""
    if where is None and not with_padding:
        return datapath.run(x=bits(datapath.x))
    if where is None:
        return datapath.run(x=bits(datapath.padded()), window=datapath.bare_window)
    size, addresses = (
        datapath.window.size,
        addresses_of(*tap_grid(datapath.window, datapath.x.shape), datapath.x.shape),
    )
    right = side_by_side(datapath.x, addresses, datapath.zero)
    wrong = bits(right) if with_padding else side_by_side(bits(datapath.x), addresses, datapath.zero)
    is_hit = np.tile(where.reshape(-1, *size), (1, addresses.shape[0], addresses.shape[2]))
    return datapath.run(x=np.where(is_hit, wrong, right), window=Window(size, size))


@cause.slow_solver
def in_the_input(evidence: Evidence) -> Iterator[Fault]:
    if (inversion := inversion_of(evidence)) is None:
        return
    datapath, sample = inversion.datapath, scoring_sample(inversion)
    word = Word(datapath.layer.input_format if isinstance(datapath, IntegerDatapath) else None)
    is_inside = sample.windows(np.broadcast_to(1, datapath.x.shape), 0) > 0
    found: list[tuple[float, float, str, BitMap, Array | None, bool]] = []
    for bits in (*single_bit_maps(word, _lowest(word)), *swapping_maps(word, _lowest(word))):
        everywhere = np.nan_to_num(bits(sample.patches) - sample.patches)
        for with_padding in (False, True) if everywhere[~is_inside].any() else (False,):
            change = everywhere if with_padding else everywhere * is_inside
            left = float(sample.left(sample.products(sample.weights, change)))
            if left <= _MOST_LEFT or (_wraps(datapath) and len(bits.sources) == 1):
                found.append((min(left, _MOST_LEFT), 0, "each input value", bits, None, with_padding))
            if len(bits.sources) > 1 or min(bits.sources) < word.width - 16 or left == 0:
                continue
            for lane, noun in _lanes(change.shape[1], datapath.window.size):
                terms = sample.products_by_lane(change, lane)
                if (is_hit := _in_some_lanes(sample, terms)) is not None:
                    words, left = (
                        _lane_words("input values", noun, is_hit),
                        float(sample.left(terms[is_hit].sum(axis=0))),
                    )
                    found.append((left, 2 + subset_size(is_hit), words, bits, is_hit[lane], with_padding))
    found.sort(key=lambda one: one[:2])
    for _, size, owner, bits, where, with_padding in found[: None if _wraps(datapath) else _MOST_KEPT]:
        apply = partial(_in_input, bits, where, with_padding)
        is_in_all_taps = where is None or bool((where == where[:, :1]).all())
        yield cause.solved(
            bits.words(owner), inversion.site, apply, bits.size + size + 2, changes_input=is_in_all_taps
        )
