"""The formats of a build that suits an integer convolution."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product

from ...golden.errors import Macc9Error
from ...golden.formats import Arithmetic, FixedFormat, Overflow, Rounding
from ...golden.formats.arithmetic import (
    INTEGER_GUARD_BITS,
    INTEGER_MULTIPLIER_BITS,
    INTEGER_WIDTHS,
    MAX_INTEGER_SUM_BITS,
)
from ...golden.formats.numbers import MAX_BITS
from ...golden.formats.steps import bounds_of, operand_bounds, signed_bits
from ..spec.units import Ties, Units
from .matching import Chain
from .rescaling import Declined

Formats = tuple[Arithmetic, FixedFormat]
"""Those of the datapath, and that of its outputs."""


def steps_left(
    chain: Chain, arithmetic: Arithmetic, output: FixedFormat | None = None, units: Units | None = None
) -> int | None:
    """How many steps this build leaves to the host, or None if it cannot run the convolution.

    By default it has the multiplier that the chain cannot do without, and no other unit.
    """
    try:
        return len(chain.on(arithmetic, output, chain.multiplier if units is None else units).host_steps)
    except Declined:
        return None


def stated_formats(chain: Chain) -> Formats | None:
    """The operation's own formats, if a build in them computes all that any build can."""
    arithmetic, output = chain.operation.arithmetic, chain.operation.before_lookup.output_format
    if (
        arithmetic is None
        or not arithmetic.is_signed
        or arithmetic.order_matters
        or signed_bits(*output.limits) > MAX_BITS
    ):
        return None
    return (arithmetic, output) if steps_left(chain, arithmetic, output) == len(chain.host_steps) else None


def suitable_formats(chain: Chain, data_bits: int, weight_bits: int) -> Formats | None:
    """Formats at least this wide that leave the fewest steps to the host, if any can run the convolution."""
    best, fewest = None, None
    for formats in _candidates(chain, data_bits, weight_bits):
        left = steps_left(chain, *formats)
        if left is not None and (fewest is None or left < fewest):
            best, fewest = formats, left
        if left == len(chain.host_steps):
            break
    return best


def _candidates(chain: Chain, data_bits: int, weight_bits: int) -> Iterator[Formats]:
    operation, rescaling = chain.operation, chain.rescaling
    data_bits = max(data_bits, signed_bits(*operation.input_format.limits), INTEGER_WIDTHS[0])
    weight_bits = max(weight_bits, signed_bits(*operation.weight_format.limits), INTEGER_WIDTHS[0])
    roomy = min(data_bits + weight_bits + INTEGER_GUARD_BITS, MAX_INTEGER_SUM_BITS)
    sums = [
        roomy,
        rescaling.sum_wrap.bits if rescaling.sum_wrap else signed_bits(*rescaling.sum_bounds),
        MAX_BITS,
    ]
    (rounding,) = rescaling.roundings or {Rounding.HALF_UP}
    if chain.multiplier and rounding.name in Ties.__members__:
        rounding = Rounding.HALF_UP
    low, high = rescaling.result_bounds
    words = [(data_bits, True), (max(signed_bits(low, high), 2), True), (max(high.bit_length(), 1), False)]
    for (bits, signed), sum_bits, overflow in product(words, dict.fromkeys(sums), Overflow):
        if bits + (not signed) > MAX_BITS:
            continue
        output = FixedFormat(bits, None, rounding, overflow, signed)
        data = FixedFormat(data_bits, None, rounding, overflow)
        for build in (_in_integers, _in_ap_fixed):
            with suppress(Macc9Error):
                arithmetic = build(chain, data, weight_bits, sum_bits)
                yield arithmetic, arithmetic.data if output == data else output


def _in_integers(chain: Chain, data: FixedFormat, weight_bits: int, sum_bits: int) -> Arithmetic:
    return Arithmetic(
        data, FixedFormat(weight_bits), FixedFormat(sum_bits, None, Rounding.FLOOR, Overflow.WRAP)
    )


def _in_ap_fixed(chain: Chain, data: FixedFormat, weight_bits: int, sum_bits: int) -> Arithmetic:
    """Binary points give a build its shift of each product, and the width of its multipliers."""
    rescaling, step = chain.rescaling, chain.product
    shift, rounding = (operand_bounds(step.bits)[0], step.rounding) if step else (0, Rounding.FLOOR)
    multiplier_bits = signed_bits(*(end for each in rescaling.multipliers for end in bounds_of(each)))
    # A multiplier has the weights' fraction bits and two more, and the last shift drops both sets.
    fraction = max(
        multiplier_bits - 2, INTEGER_MULTIPLIER_BITS - 2, (rescaling.shift + shift + 1) // 2, shift
    )
    return Arithmetic(
        replace(data, integer_bits=data.bits),
        FixedFormat(weight_bits, weight_bits - fraction, Rounding.FLOOR, Overflow.WRAP),
        FixedFormat(sum_bits, sum_bits - fraction + shift, rounding, Overflow.WRAP),
    )
