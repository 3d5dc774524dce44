"""``rounding``: the right computation, with its roundings in other places."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from ...formats import Encoding, Rounding
from ...formats.steps import Divide, IfNegative, Multiply, Shift, Step, Steps, Table, operand_bounds
from ...integer import IntegerConvolution, as_integer, as_integer_convolution
from ...layers.activation import TABLE
from ...layers.convolution import as_float_convolution
from ...network import Array
from ...quantization.recipe import activated
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.noise import rms
from ..measuring.tolerance import ulp_distance
from ..replay.editing import (
    rounding_of,
    rounding_places,
    spliced,
    with_finer_input,
    with_overflow,
    with_rounding,
    word_of,
)
from ..replay.site import Feed, Site
from ..replay.sum_steps import SumSteps
from ..result import Finding
from ..solving.lines import fit_line

cause = Cause("rounding", is_harmless=True, is_subtle=True)

MODES = {
    Rounding.FLOOR: "by truncation (AP_TRN)",
    Rounding.HALF_UP: "with ties up (AP_RND)",
    Rounding.TO_ZERO: "toward zero (AP_TRN_ZERO)",
    Rounding.HALF_AWAY: "with ties away from zero (AP_RND_INF)",
    Rounding.HALF_EVEN: "with ties to even (AP_RND_CONV)",
    Rounding.HALF_TO_ZERO: "with ties toward zero (AP_RND_ZERO)",
    Rounding.HALF_DOWN: "with ties down (AP_RND_MIN_INF)",
}
_COMMON_MODES = list(MODES)[:3]
# These round a sum as they would round its last term alone.
_ORDER_FREE_MODES = (Rounding.FLOOR, Rounding.HALF_UP, Rounding.HALF_DOWN)
_SLOPE_BITS = 20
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
    if (layer := as_float_convolution(site.operation)) is None:
        return None
    changed = layer
    if other_order:
        changed = replace(changed, order="gemm" if layer.order == "direct" else "direct")
    if other_fusing and layer.norm:
        changed = replace(changed, fuse_norm=not layer.fuse_norm)
    if single_slope and isinstance(slope := layer.activation.slope, float):
        changed = replace(changed, activation=replace(layer.activation, slope=float(np.float32(slope))))
    return None if changed is layer else site.running(changed)


def _with_steps(site: Site, steps: Steps) -> Site | None:
    return None if steps == site.setting("steps") else site.with_setting("steps", steps)


@cause.style("Results are rounded {mode}.", mode=MODES)
def output_mode(site: Site, mode: Rounding) -> Site | None:
    layer, convolution = as_integer(site.operation.core), as_integer_convolution(site.operation.core)
    if layer is None:
        return None
    if convolution and convolution.linear_encoding and not _has_imported_table(site, convolution):
        return _on_both_sides_of_the_activation(site, convolution, mode)
    return _with_steps(site, with_rounding(layer.steps, mode))


def _has_imported_table(site: Site, layer: IntegerConvolution) -> bool:
    """Whether it ends in a table that our quantiser would not make from its activation."""
    if site.operation.around or layer.linear_encoding is None:
        return False
    if layer.activation.name == TABLE:
        return True
    ours = activated(layer.before_lookup, layer.linear_encoding, layer.activation, site.tensor.encoding)
    tables = [one.tables().get("activation_table") for one in (ours, layer)]
    return not (
        tables[0] and tables[1] and np.array_equal(tables[0].values.flat[:256], tables[1].values.flat[:256])
    )


def _on_both_sides_of_the_activation(site: Site, layer: IntegerConvolution, mode: Rounding) -> Site | None:
    """A convolution with mish or the like rounds before its activation, and again after it."""
    core, host = layer.before_lookup, site.operation.around
    steps, target = with_rounding(core.steps, mode), site.tensor.encoding
    activation = getattr(host[-1], "activation", None) if host else layer.activation
    if steps == core.steps or layer.linear_encoding is None or activation is None:
        return None
    target = target and replace(target, format=replace(target.format, rounding=mode))
    return site.running(activated(replace(core, steps=steps), layer.linear_encoding, activation, target))


@cause.style("The input and all results are rounded {mode}.", mode=MODES)
def data_mode(site: Site, mode: Rounding) -> Site | None:
    encoding: Encoding | None = site.tensor.encoding
    if site.is_input and encoding and encoding.format.rounding is not mode:
        return site.running(Feed(replace(encoding, format=replace(encoding.format, rounding=mode))))
    return output_mode(site, mode)


@cause.style(
    "Of the roundings after the sum, the {which} is {mode}.", which={-1: "last", 0: "first"}, mode=MODES
)
def one_of_several(site: Site, which: int, mode: Rounding) -> Site | None:
    steps = site.setting("steps") or ()
    places = [
        at
        for at, step in enumerate(steps)
        if with_rounding((step,), Rounding.FLOOR) != with_rounding((step,), Rounding.HALF_UP)
    ]
    if len(places) < 2:
        return None
    at = places[which]
    return _with_steps(site, spliced(steps, at, *with_rounding(steps[at : at + 1], mode), replacing=1))


@cause.style("The result is rounded once, {mode}, where the model rounds twice.", mode=MODES)
def rounded_once(site: Site, mode: Rounding) -> Site | None:
    steps = site.setting("steps") or ()
    for at in rounding_places(steps):
        first, second = steps[at], steps[min(at + 1, len(steps) - 1)]
        if first is not second and isinstance(first, Shift) and isinstance(second, Shift):
            total: Any = sum(
                step.bits.values if isinstance(step.bits, Table) else step.bits for step in (first, second)
            )
            bits = total if isinstance(total, int) else Table("shifts", total)
            return _with_steps(site, spliced(steps, at, Shift(bits, mode), replacing=2))
    return None


@cause.style(
    "Each product or partial sum is rounded {mode}{too}.",
    too={False: "", True: ", and so is the result"},
    mode=MODES,
    by_total=(False, True),
)
def inner_mode(site: Site, mode: Rounding, too: bool, by_total: bool) -> Site | None:
    layer = as_integer_convolution(site.operation.core)
    if layer is None or not (too or mode in _COMMON_MODES):
        return None
    own = layer.accumulation
    other = own.with_steps(lambda step: with_rounding((step,), mode)[0])
    if other == own or (
        by_total and (mode in _ORDER_FREE_MODES or len(own.product) != 1 or own.term != "product")
    ):
        return None
    if by_total:
        # As `acc += x * w` does in C++: the total is rounded, and so its sign and parity decide.
        (shift,) = other.product
        if not (isinstance(shift, Shift) and isinstance(shift.bits, int)):
            return None
        back = Shift(-shift.bits)
        other = replace(other, start=(*own.start, back), product=(), running=(shift, *own.running, back))
        site = site.with_setting("steps", (Shift(shift.bits), *layer.steps))
    site = site.with_setting("accumulation", other)
    return (too and output_mode(site, mode)) or site


@cause.style(
    "Products keep all their bits, and only the result is rounded, {mode} (see --acc-format).", mode=MODES
)
def exact_products(site: Site, mode: Rounding) -> Site | None:
    if (layer := as_integer_convolution(site.operation.core)) is None:
        return None
    own, format = layer.accumulation, layer.output_format
    inner = [step for step in (*own.product, *own.window, *own.tile) if rounding_of(step)]
    if len(inner) > 1 or not all(isinstance(step, Shift) for step in inner):
        return None
    if not inner:
        return _without_rounding_the_total(site, layer, mode)
    bits = operand_bounds(inner[0].operands[0])[1]

    def wider(step: Step) -> Steps:
        word = word_of(step, format)
        return with_overflow(step, format, word.overflow, bits) if word else (step,)

    running = tuple(new for step in own.running for new in wider(step))
    exact = replace(
        own,
        start=(*own.start, Shift(-bits)),
        product=(),
        window=(),
        tile=(),
        tile_channels=0,
        running=running,
    )
    site = site.with_setting("accumulation", exact).with_setting("steps", with_finer_input(layer.steps, bits))
    return output_mode(site, mode) or site


def _without_rounding_the_total(site: Site, layer: IntegerConvolution, mode: Rounding) -> Site | None:
    """For an accumulator that is held at the scale of the products, and rounded after each."""
    first = next(iter(layer.accumulation.running), None)
    if not (isinstance(first, Shift) and isinstance(first.bits, int) and layer.steps[0] == Shift(first.bits)):
        return None
    site = site.with_setting("accumulation", replace(layer.accumulation, running=()))
    site = site.with_setting("steps", with_finer_input(layer.steps[1:], first.bits))
    return output_mode(site, mode) or site


@cause.in_steps("The sum is rounded first, and then again after the activation, {mode}.", mode=MODES)
def activation_after_rounding(steps: SumSteps, mode: Rounding) -> Array | None:
    slope = steps.slope
    if slope is None or not slope.any() or (slope == 1).all():
        return None
    factors = Table("slopes", np.rint(slope * 2**_SLOPE_BITS).astype(np.int64))
    leaky: Steps = (Multiply(factors), Shift(_SLOPE_BITS, mode))
    if np.allclose(slope, float(simple := Fraction(slope[0]).limit_denominator(16)), rtol=1e-4, atol=0):
        leaky = (Multiply(simple.numerator), Divide(simple.denominator, mode))
    return steps.run(spliced(steps.linear[0], steps.rounded_at, IfNegative(leaky)))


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
    if evidence.is_exactly_known:
        return cause.finding(
            "The errors are as small as rounding, and have no pattern. But no rule that was tried gives "
            "them, so a small fault is possible too. `macc9 infer` searches more kinds of arithmetic."
        )
    if evidence.in_codes:
        return cause.finding(
            "That is what another rule or place of rounding does. "
            f"--ulp {np.ceil(evidence.errors.max()):.0f} accepts it in this layer, but it may grow later."
        )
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
