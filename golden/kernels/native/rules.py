"""The arithmetic of each kind of convolution: a *rule* adds the products, and an *ending* makes the output.

The class selects the code that is generated. Its fields are integers, given at run time. Methods run
during code generation, when each field is a 64-bit :class:`Value`.
"""

from typing import Any, NamedTuple

from llvmlite import ir

from .. import sigmoid
from .values import F32, F64, I32, Value, call_llvm, choose, emit

Setting = Any
FRACTION_BITS, EXPONENT_BIAS = 23, 127


class FloatSum(NamedTuple):
    """One rounding for the product, and one for the sum."""

    def add(self, total: Value, x: Value, w: Value) -> Value:
        return total + x * w


class PairSum(NamedTuple):
    """Two channels of 16-bit codes in each lane, summed in 32 bits. Codes are read less the one that pads.

    ``mask`` keeps the bits of an unsigned code, and is -1 for signed ones.
    """

    mask: Setting

    def add(self, total: Value, x: Value, w: Value) -> Value:
        return total + x.dot_pairs(w)


class LinkedSum(NamedTuple):
    """The tiles are summed by the function at ``address``, from ``accumulating``."""

    mask: Setting
    address: Setting


class Rectify(NamedTuple):
    """A filter's two operands are its bias and its float64 slope. A slope of 1 is given as None."""

    def finish(self, total: Value, bias: Value, slope: Value | None) -> Value:
        v = total + bias.to(F32)
        return v if slope is None else choose(v < 0, (v.to(F64) * slope).to(F32), v)


class Silu(NamedTuple):
    """The bias, and then the bits of ``kernels.sigmoid.silu``. The second operand is not used."""

    def finish(self, total: Value, bias: Value, slope: Value | None) -> Value:
        x = total + bias.to(F32)
        lowest, highest, log2_e, ln2_high, ln2_low, series, *coefficients = (
            Value(F32(float(constant))) for constant in sigmoid.CONSTANTS
        )
        negated = x * -1
        v = choose(negated < lowest, lowest, negated)
        v = choose(v > highest, highest, v)
        n = call_llvm(f"llvm.rint.v{x.lanes}f32", x.code.type, (v * log2_e).code)
        r = v + n * (ln2_high * -1) + n * (ln2_low * -1)
        for coefficient in coefficients:
            series = series * r + coefficient
        exponent = emit("fptosi", n.code, ir.VectorType(I32, x.lanes)) + EXPONENT_BIAS
        growth = series * emit("bitcast", (exponent << FRACTION_BITS).code, x.code.type)
        return choose(negated > highest, x * 0, emit("fdiv", x.code, (growth + 1).code))


class LinkedEnding(NamedTuple):
    """The function at ``address``, from ``instructions``, has so many ``columns`` of operands a filter.

    The output is passed as bytes, ``itemsize`` to a code.
    """

    address: Setting
    columns: Setting
    itemsize: Setting


Rule = FloatSum | PairSum | LinkedSum
Ending = Rectify | Silu | LinkedEnding
