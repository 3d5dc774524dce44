"""SiLU, a vector at a time. ``kernels/sigmoid.py`` states the arithmetic."""

from llvmlite import ir
from numba import types

from ...geometry import Array
from .generating import Registers, generated, loop
from .values import F32, I32, Pointer, Value, alike, call_llvm, choose, emit

FRACTION_BITS, EXPONENT_BIAS = 23, 127


def _silu(x: Value, constants: list[Value]) -> Value:
    lowest, highest, log2_e, ln2_high, ln2_low, series, *coefficients = constants
    v = negated = x * -1
    v = choose(v < lowest, lowest, choose(v > highest, highest, v))
    n = call_llvm(f"llvm.rint.v{x.lanes}f32", x.code.type, (v * log2_e).code)
    r = v + n * ln2_high * -1 + n * ln2_low * -1
    for coefficient in coefficients:
        series = series * r + coefficient
    exponent = (emit("fptosi", n.code, ir.VectorType(I32, x.lanes)) + EXPONENT_BIAS) << FRACTION_BITS
    growth = series * emit("bitcast", exponent.code, ir.VectorType(F32, x.lanes))
    return choose(negated > highest, x * 0, emit("fdiv", *alike(x, growth + 1)))


@generated(types.boolean)
def _each_vector(output: Pointer, x: Pointer, table: Pointer) -> Value:
    constants, lanes = [table[place] for place in range(12)], x.lanes
    nans = Registers([table[0].is_nan().spread(lanes)])
    whole = x.size // lanes * lanes
    for place in loop(0, whole, lanes):
        values = (x + place).load(lanes)
        output[place] = _silu(values, constants)
        nans.write([nans.read()[0] | values.is_nan()])
    for place in loop(whole, x.size):
        values = x[place].spread(lanes)
        output[place] = _silu(values, constants).lane(Value(I32(0)))
        nans.write([nans.read()[0] | values.is_nan()])
    return nans.read()[0].any()


def apply_silu(output: Array, x: Array, constants: Array) -> bool:
    """Returns whether ``x`` holds a NaN."""
    return _each_vector(output, x, constants)
