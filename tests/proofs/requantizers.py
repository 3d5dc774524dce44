"""Each requantiser against the golden model's own list of steps. The proof is cut at the product."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from amaranth import Shape
from bitwuzla import Kind

from macc9.golden.formats import Overflow, Rounding, parse_arithmetic
from macc9.golden.formats.requantizer import Requantizer as GoldenRequantizer
from macc9.golden.formats.steps import Add, Clamp, Shift, Steps, Table, Wrap
from macc9.golden.readers.tflite import scaling
from macc9.hw.circuits.arithmetic import Requantizer
from macc9.hw.circuits.engine.finish import SETTINGS, make_requantizer
from macc9.hw.circuits.engine.layouts import job_layout
from macc9.hw.compiler.equipping import with_units
from macc9.hw.spec.command import record_layout
from macc9.hw.spec.units import FIRST_SHIFT, Ties, Unit

from .datapath import Claim, ForAllInputs, Identity
from .designs import ALL_UNITS, BUILDS, unit
from .proof import Bug
from .steps import after_steps
from .words import TRUE, Word, choose, join, variable

_ANY = np.zeros(1, np.int64)
"""The values of a table do not matter: a port stands for it."""
_ZERO_POINT = Add(Table("zero_point", _ANY))


class Mode(NamedTuple):
    """With its ports as ``given`` says, a unit computes ``steps``."""

    name: str
    steps: Steps
    tables: dict
    given: Word = TRUE
    cases: tuple[Word, ...] = ()


def _signed(circuit, *names):
    return [circuit[name, 0].as_signed() for name in names]


def own_steps(format, rounding=None):
    """Those of macc9's quantiser, with tables for its two constants."""
    multiply, shift, _, *fit = GoldenRequantizer(_ANY, _ANY, 0, 0, format).steps()
    return multiply, Shift(Table("shifts", _ANY), rounding or shift.rounding), _ZERO_POINT, *fit


def _tables(circuit):
    positive, negative, zero_point = _signed(circuit, "positive", "negative", "zero_point")
    tables = {"multipliers": positive, "negative_multipliers": negative, "zero_point": zero_point}
    return tables | {"shifts": circuit["shift", 0]}


def _own_modes(format, circuit):
    yield Mode("macc9's steps", own_steps(format), _tables(circuit))


def _wide_modes(format, circuit):
    """A mode for each setting of ``ties``, ``twice`` and ``in_float32`` that the compiler can choose."""
    tables, shift = _tables(circuit), circuit["shift", 0]
    twice, in_float32 = (
        circuit[name, 0] if name in circuit.inputs else ~TRUE for name in ("twice", "in_float32")
    )
    for ties in Ties:
        rounding = ties.rounding(format.rounding)
        multiply, once, *rest = own_steps(format, rounding)
        given = (circuit["ties", 0] == ties) & ~in_float32
        yield Mode(f"once, {ties.name}", (multiply, once, *rest), tables, given & ~twice)
        if "twice" in circuit.inputs:
            steps = multiply, *scaling.two_roundings(_ANY, _ANY, "", rounding)[1:], *rest
            second = {"shifts": (shift - FIRST_SHIFT)[: shift.width]}
            yield Mode(f"twice, {ties.name}", steps, tables | second, given & twice & (shift >= FIRST_SHIFT))
    if "in_float32" in circuit.inputs:
        factor = choose(circuit["acc", 0][-1], tables["negative_multipliers"], tables["multipliers"]), shift
        given = (circuit["ties", 0] == Ties.HALF_EVEN) & in_float32 & ~twice
        cases = tuple(shift == each for each in range(1 << shift.width))
        yield Mode("float32", (*scaling.in_float32(1), *rest), tables | {"multipliers": factor}, given, cases)


def _with_its_register(old, new):
    """Where ``old`` is the low bits of a wider word, Yosys lets its readers take their bits from that."""
    if old.term.kind() != Kind.BV_EXTRACT or old.term.indices()[1]:
        return old, new
    wider = Word(old.term.children()[0])
    return wider, join(wider[old.width :], new)


def _claims(modes, circuit):
    o = circuit["o", circuit.latency("acc", "o")].as_signed()
    start = circuit.latency("acc", "multiplier.a")
    a, b = (circuit[f"multiplier.{port}", start].as_signed() for port in "ab")
    product = circuit["multiplier.o", circuit.latency("acc", "multiplier.o")].as_signed()
    free_a, free_b, free = (variable("free", word.width).as_signed() for word in (a, b, product))
    yield Identity("the multiplier multiplies", product.replacing((a, free_a), (b, free_b)), free_a * free_b)

    after_cut = o.replacing(_with_its_register(product, free))
    (acc,) = _signed(circuit, "acc")
    largest = 1 << a.width + b.width - 2
    for mode in modes(circuit):
        factors = []

        def multiply(value, factor, factors=factors):
            factors.append((a == value) & (b == factor))
            return free

        wanted = after_steps(mode.steps, acc, mode.tables, multiply)
        yield Claim(f"{mode.name}: the factors", choose(acc < 0, factors[0], factors[-1]), mode.given)
        given = mode.given & (free <= largest) & (free >= -largest)
        yield Claim(f"{mode.name}: any product", after_cut == wanted, given, mode.cases)


def _negative_sum_gives_one(circuit):
    acc, zero_point = _signed(circuit, "acc", "zero_point")
    return (acc < -2) & (zero_point == 0) & (circuit["o", circuit.latency("acc", "o")] == 1)


def _proof(name, modes, bugs, design, path=""):
    claims = partial(_claims, modes)
    return ForAllInputs(
        name=name, design=design, path=path, claims=claims, cover=_negative_sum_gives_one, bugs=bugs
    )


_INT8 = parse_arithmetic("int8")
_SHIFTS_IN_ZEROS = Bug("macc9's steps: any product", "doubled >>>", "doubled >>")
_SWAPPED_SLOPES = Bug("macc9's steps: the factors", "? negative : positive", "? positive : negative")
_TOP_BIT_ADDS = Bug("the multiplier multiplies", "= -$signed(a", "= $signed(a", "multiplier")
_SIGNED_LOW_HALF = Bug("the multiplier multiplies", "{1'h0, a[16:0]}", "a[16:0]", "multiplier")


def _in_preset(name, preset, path, bug):
    return _proof(name, partial(_own_modes, _INT8.data), (_SHIFTS_IN_ZEROS, bug), preset, path)


def _alone(name, format, build):
    design = unit(name, build)
    return _proof(name, partial(_own_modes, format), (_SWAPPED_SLOPES,), design)


def _in_format(format):
    arithmetic = parse_arithmetic(format, "ap_fixed<8,2>", "ap_fixed<20,8>")
    return _alone(f"requantiser to {format}", arithmetic.data, partial(Requantizer, arithmetic))


def _wide(units, use_dsp, *bugs):
    name = f"requantiser with {' and '.join(units)}, in {'DSPs' if use_dsp else 'LUTs'}"
    config = with_units(BUILDS["ecp5-85f"].engine, units)
    design = unit(name, partial(make_requantizer, config, use_dsp=use_dsp))
    return _proof(name, partial(_wide_modes, _INT8.data), bugs, design)


def _finisher_claims(circuit):
    """What stands around a requantiser: the bias before it, and the clamp after it."""
    config = BUILDS[ALL_UNITS].engine
    record = _fields(circuit["record", 0], record_layout(config))
    settings = _fields(circuit["settings", 0], job_layout(config, *SETTINGS))
    tables = settings | record
    bias, low, high = (Table(name, _ANY) for name in ("bias", "low", "high"))

    acc = circuit["requantizer_0.acc", 1].as_signed()
    yield Claim(
        "the bias", acc == after_steps((Add(bias), Wrap(acc.width)), *_signed(circuit, "i_0"), tables)
    )
    for port in ("positive", "negative", "shift", "ties", "twice", "in_float32", "zero_point"):
        given = circuit[f"requantizer_0.{port}", 1]
        yield Claim(f"the port {port}", given == tables[port].resized(given.width))

    code = circuit["requantizer_0.o", circuit.latency("record", "requantizer_0.o")].as_signed()
    o = circuit["o_0", circuit.latency("record", "o_0")].as_signed()
    clamps = (o == after_steps((Clamp(low, high),), code, tables)).replacing(
        (code, variable("code", code.width))
    )
    yield Claim("the clamp", clamps, ~settings["pool"] & (settings["low"] <= settings["high"]))


def _fields(word, layout):
    return {
        name: Word(word[field.offset :][: field.width].term, signed=Shape.cast(field.shape).signed)
        for name, field in layout
    }


_FIRST = "engine.drain.finisher.requantizer_0"
_WIDE, _FLOAT = Unit.WIDE_MULTIPLIER, Unit.FLOAT_MULTIPLIER
_ROUNDS_AT_29 = Bug("twice, HALF_AWAY: any product", "multiplier__o[30])", "multiplier__o[29])")
_MISSES_AN_EDGE = Bug("float32: any product", "& !rest_d1 &", "&")
_UINT8, _INT16 = replace(_INT8.data, signed=False), parse_arithmetic("int16")

PROOFS = [
    _wide([_WIDE, _FLOAT], True, _ROUNDS_AT_29),
    _wide([_FLOAT], False, _MISSES_AN_EDGE),
    _wide([_WIDE], False, _ROUNDS_AT_29, _TOP_BIT_ADDS),
    _in_preset("requantiser of ecp5-85f, in LUTs", "ecp5-85f", _FIRST, _TOP_BIT_ADDS),
    _in_preset("requantiser of zynq-7020, in DSPs", "zynq-7020", _FIRST, _SIGNED_LOW_HALF),
    _alone("requantiser of a shortcut", _INT8.data, partial(Requantizer, _INT8, use_dsp=False, acc_bits=10)),
    _alone("requantiser to uint8", _UINT8, partial(Requantizer, _INT8, output=_UINT8)),
    _alone("requantiser to int16", _INT16.data, partial(Requantizer, _INT16)),
    *(
        _in_format(f"ap_fixed<8,3,{rounding},{list(Overflow)[number % len(Overflow)]}>")
        for number, rounding in enumerate(Rounding)
    ),
    ForAllInputs(
        name="bias and clamp",
        design=ALL_UNITS,
        path="drain.finisher",
        claims=_finisher_claims,
        cover=lambda circuit: circuit["o_0", circuit.latency("record", "o_0")] == 1,
        bugs=(Bug("the clamp", "output_0 > high", "output_0 > low"),),
    ),
]
