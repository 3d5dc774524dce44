"""``rounding``: the right computation, with its roundings in other places."""

from dataclasses import replace

import numpy as np

from ...formats import Encoding, Rounding, shift_right
from ...layers import Convolution
from ...layers.activation import per_channel
from ...network import Array
from ...quantization import FixedAverage, FixedConvolution, FixedSum, FloatActivated
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.fitting import fit_line
from ..diagnosis.noise import rms
from ..measuring.tolerance import ulp_distance
from ..replay.datapath import FixedDatapath
from ..replay.site import Feed, Site
from ..result import Finding

cause = Cause("rounding")

MODES = {
    Rounding.FLOOR: "by truncation (AP_TRN)",
    Rounding.HALF_UP: "with ties up (AP_RND)",
    Rounding.TO_ZERO: "toward zero (AP_TRN_ZERO)",
    Rounding.HALF_AWAY: "with ties away from zero (AP_RND_INF)",
    Rounding.HALF_EVEN: "with ties to even (AP_RND_CONV)",
    Rounding.HALF_TO_ZERO: "with ties toward zero (AP_RND_ZERO)",
    Rounding.HALF_DOWN: "with ties down (AP_RND_MIN_INF)",
}
_COMMON_MODES = dict(list(MODES.items())[:3])
_DENSE = 0.02
_FEW_ULP = _FEW_LSB = 4
_COARSE_ERROR = 0.03
_STEPS_OF_ERROR = 32
# Bits below the values' rms. On a finer grid, float32 values could lie by chance.
_FINEST_GRID = 16


@cause.style(
    "{other_order} {other_fusing} {single_slope}",
    other_order={False: "", True: "The sum runs in the other order (see --order)."},
    other_fusing={
        False: "",
        True: "Batch norm is rounded differently: fused in one model, separate in the other.",
    },
    single_slope={False: "", True: "Leaky multiplies by the float32 0.1f; the C program has a float64 0.1."},
)
def float_order(site: Site, other_order: bool, other_fusing: bool, single_slope: bool) -> Site | None:
    layer = changed = site.operation
    if not isinstance(layer, Convolution):
        return None
    assert isinstance(changed, Convolution)
    if other_order:
        changed = replace(changed, order="gemm" if layer.order == "direct" else "direct")
    if other_fusing and layer.norm:
        changed = replace(changed, fuse_norm=not layer.fuse_norm)
    if single_slope and isinstance(slope := layer.activation.slope, float):
        changed = replace(changed, activation=replace(layer.activation, slope=float(np.float32(slope))))
    return None if changed is layer else site.running(changed)


@cause.style("Results are rounded {mode}.", mode=MODES)
def output_mode(site: Site, mode: Rounding) -> Site | None:
    layer = site.operation
    if isinstance(layer, FloatActivated):
        return _curved_mode(site, layer, mode)
    if (
        not isinstance(layer, FixedConvolution | FixedSum | FixedAverage)
        or layer.requantizer.format.rounding is mode
    ):
        return None
    step = replace(layer.requantizer, format=replace(layer.requantizer.format, rounding=mode))
    return site.running(replace(layer, requantizer=step))


def _curved_mode(site: Site, layer: FloatActivated, mode: Rounding) -> Site | None:
    """A convolution with mish or the like rounds before its activation, and again after it."""
    core, activation = output_mode(site.running(layer.core), mode), layer.activation
    if encoding := activation.output_encoding:
        encoding = replace(encoding, format=replace(encoding.format, rounding=mode))
    if core is None or not isinstance(core.operation, FixedConvolution):
        return None
    return site.running(FloatActivated(core.operation, replace(activation, output_encoding=encoding)))


@cause.style("The input and all results are rounded {mode}.", mode=MODES)
def data_mode(site: Site, mode: Rounding) -> Site | None:
    feed = site.operation
    if (
        isinstance(feed, Feed)
        and isinstance(feed.encoding, Encoding)
        and feed.encoding.format.rounding is not mode
    ):
        return site.running(Feed(replace(feed.encoding, format=replace(feed.encoding.format, rounding=mode))))
    return output_mode(site, mode)


@cause.style(
    "Each product is rounded {mode} {too}.", too={False: "alone", True: "and so is the result"}, mode=MODES
)
def product_mode(site: Site, mode: Rounding, too: bool) -> Site | None:
    layer = site.operation
    if not isinstance(layer, FixedConvolution) or layer.arithmetic.product_shift <= 0:
        return None
    if layer.arithmetic.accumulator.rounding is mode or not (too or mode in _COMMON_MODES):
        return None
    accumulator = replace(layer.arithmetic.accumulator, rounding=mode)
    site = site.running(replace(layer, arithmetic=replace(layer.arithmetic, accumulator=accumulator)))
    return (too and output_mode(site, mode)) or site


@cause.style(
    "Products keep all their bits, and only the result is rounded, {mode} (see --acc-format).", mode=MODES
)
def exact_products(site: Site, mode: Rounding) -> Site | None:
    layer = site.operation
    if not isinstance(layer, FixedConvolution) or (shift := layer.arithmetic.product_shift) <= 0:
        return None
    accumulator = replace(layer.arithmetic.accumulator, bits=layer.arithmetic.accumulator.bits + shift)
    wide = replace(
        layer,
        bias=layer.bias.astype(np.int64) << shift,
        arithmetic=replace(layer.arithmetic, accumulator=accumulator),
        requantizer=replace(layer.requantizer, shift=layer.requantizer.shift + shift),
    )
    return output_mode(site.running(wide), mode) or site.running(wide)


@cause.in_convolution(
    "The sum is rounded first, and then again after the activation, {mode}.", FixedDatapath, mode=MODES
)
def activation_after_rounding(datapath: FixedDatapath, mode: Rounding) -> Array | None:
    step = datapath.layer.requantizer
    if np.array_equal(step.positive, step.negative) or not step.negative.any():
        return None
    linear = datapath.rescale(datapath.sums, negative=step.positive).astype(np.int64)
    scaled: Array = (
        linear * per_channel(step.negative.astype(np.float64), linear) / per_channel(step.positive, linear)
    )
    sloped = shift_right(np.rint(np.nan_to_num(scaled) * 2**20).astype(np.int64), 20, mode)
    return datapath.store(np.where(linear < 0, sloped, linear))


@cause.in_layer("Zeros have the other sign: relu is x * (x > 0) in Darknet, which gives -0.")
def positive_zeros(site: Site) -> Array | None:
    return site.output + np.float32(0) if site.output.dtype.kind == "f" else None


@cause.in_layer("The values are rounded to float16.")
def half_precision(site: Site) -> Array | None:
    return site.output.astype(np.float16).astype(np.float32) if site.output.dtype.kind == "f" else None


@cause.mark
def small_errors(evidence: Evidence) -> Finding | None:
    if not evidence.is_only_rounding or fit_line(evidence):
        return None
    if evidence.in_codes:
        return cause.finding("That is what another rule or place of rounding does. --ulp accepts it.")
    # Cancellation lets float rounding reach many ulp, but only if it touches many values.
    unequal = evidence.unequal
    is_sparse = np.count_nonzero(unequal) < _DENSE * evidence.common and not (
        evidence.inherited_noise or evidence.printing
    )
    if (
        is_sparse
        and ulp_distance(evidence.expected[unequal], evidence.actual[unequal]).max(initial=0) > _FEW_ULP
    ):
        return None
    return cause.finding(
        "That is what another order of summing or a fused multiply-add does. --atol and --rtol accept it."
    )


@cause.mark
def coarser_numbers(evidence: Evidence) -> Finding | None:
    """A dump from fixed point or 16-bit floats, checked against the float model."""
    values, error, signal = (
        evidence.reading.values[: evidence.common],
        evidence.error_rms,
        evidence.signal_rms,
    )
    if evidence.in_codes or evidence.is_only_rounding or not _is_widespread(evidence):
        return None
    if error > _COARSE_ERROR * signal or evidence.errors.max() > 10 * _COARSE_ERROR * signal:
        return None
    for bits in range(_FINEST_GRID - np.frexp(rms(values))[1]):
        if not np.any(values * 2.0**bits % 1) and error <= _STEPS_OF_ERROR * 2.0**-bits:
            return cause.finding(
                f"The dump is in fixed point with {bits} fraction bits. --format models that."
            )
    for bits, name in ((8, "bfloat16"), (11, "float16")):
        if not np.any(np.frexp(values)[0] * 2**bits % 1) and error <= _STEPS_OF_ERROR * 2.0**-bits * signal:
            return cause.finding(f"The dump has the precision of {name}. --atol and --rtol accept it.")
    return None


def _is_widespread(evidence: Evidence) -> bool:
    return bool(np.count_nonzero(evidence.unequal) >= evidence.common / 4)


@cause.mark
def other_scales(evidence: Evidence) -> Finding | None:
    if not evidence.reading.is_between_codes or evidence.errors.max() > _FEW_LSB or fit_line(evidence):
        return None
    if not _is_widespread(evidence):
        return None
    return cause.finding(
        "The values lie between this model's codes, as if calibrated apart. Give both sides one .m9."
    )
