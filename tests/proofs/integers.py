"""The integer PE and the packed pair against the plain sum."""

from functools import partial

from macc9.golden.formats import parse_arithmetic
from macc9.golden.formats.steps import Shift
from macc9.hw.circuits.pe import FixedPE, FixedPEPair
from macc9.hw.spec.engine import TAPS

from .datapath import ForAllInputs, Identity
from .designs import unit
from .proof import Bug
from .steps import after_steps


def _outputs(kind):
    return {"o": "w"} if kind is FixedPE else {"o_0": "w_0", "o_1": "w_1"}


def claims(kind, arithmetic, circuit):
    for output, weights in _outputs(kind).items():
        total = 0
        for tap in range(TAPS):
            product = circuit[f"x_{tap}", 0].as_signed() * circuit[f"{weights}_{tap}", 0].as_signed()
            total += after_steps(
                [Shift(arithmetic.product_shift, arithmetic.accumulator.rounding)], product, {}
            )
        o = circuit[output, kind.latency].as_signed()
        bits = arithmetic.accumulator.bits
        yield Identity(f"{output} is the sum", o.resized(bits), total.resized(bits))


def _proof(name, kind, formats, bug, *, design=None, path=""):
    arithmetic = parse_arithmetic(*formats)
    last = list(_outputs(kind))[-1]
    return ForAllInputs(
        name=name,
        design=design or unit(name, partial(kind, arithmetic)),
        path=path,
        claims=partial(claims, kind, arithmetic),
        cover=lambda circuit: circuit[last, kind.latency].as_signed() == -1,
        bugs=(bug,),
    )


_UNSIGNED_PIXEL = Bug("o is the sum", "pixel_4 * weight_4", "$unsigned(pixel_4) * weight_4")
_NO_BORROW = Bug("o_1 is the sum", "product[31:0] + 32'h8000", "product[31:0]", path="multiplier_4")
_AP_FIXED = "ap_fixed<16,6>"
_PE = "engine.array.pe_0_0"

PROOFS = [
    _proof("int8 PE of ecp5-85f", FixedPE, ["int8"], _UNSIGNED_PIXEL, design="ecp5-85f", path=_PE),
    _proof("int8 pair of zynq-7020", FixedPEPair, ["int8"], _NO_BORROW, design="zynq-7020", path=_PE),
    _proof("int4 PE", FixedPE, ["int4"], _UNSIGNED_PIXEL),
    _proof("int16 PE", FixedPE, ["int16"], _UNSIGNED_PIXEL),
    _proof("ap_fixed PE that floors", FixedPE, [_AP_FIXED], _UNSIGNED_PIXEL),
    _proof("ap_fixed PE that rounds", FixedPE, [_AP_FIXED, None, "ap_fixed<24,12,AP_RND>"], _UNSIGNED_PIXEL),
]
