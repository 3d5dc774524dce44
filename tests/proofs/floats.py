"""The float units against SMT-LIB's IEEE 754, and the float PE against those units."""

from functools import partial, reduce
from operator import or_

from bitwuzla import Kind, RoundingMode

from macc9.hw.circuits.pe import FloatPE
from macc9.hw.spec.engine import TAPS

from .datapath import Claim, ForAllInputs, Identity
from .designs import unit
from .proof import Bug
from .words import TERMS, apply, choose, constant, join, variable

STAGES = 2
BINARY32 = (8, 24)
"""Bits of the exponent and of the significand."""
SMALL_FORMAT = (5, 8)
NEAREST_EVEN = TERMS.mk_rm_value(RoundingMode.RNE)
INFINITY, QUIET_NAN, NEGATIVE_ZERO = 0x7F80_0000, 0x7FC0_0000, 0x8000_0000
PES = {stages: unit(f"float32-pe-{stages}", partial(FloatPE, stages=stages)) for stages in (1, 2, 3)}


def real(bits, format=BINARY32):
    return apply(Kind.FP_TO_FP_FROM_BV, bits, indices=format)


def converted(value, format):
    return apply(Kind.FP_TO_FP_FROM_FP, NEAREST_EVEN, value, indices=format)


def same(left, right):
    """SMT-LIB's ``=``: -0 is not +0, and NaN is NaN."""
    return apply(Kind.EQUAL, left, right)


def _ports(circuit):
    return circuit["a", 0], circuit["b", 0], circuit["o", STAGES]


def _one_nan(o):
    return Claim("the only NaN is 0x7fc00000", o == QUIET_NAN, given=o[:31] > INFINITY)


def _applied(circuit, a, b):
    """The output of a unit for other operands."""
    old_a, old_b, o = _ports(circuit)
    return o.replacing((old_a, a), (old_b, b))


def _leading_ones(word):
    return tuple(word >> place == 1 for place in range(word.width))


def adder_claims(circuit):
    a, b, o = _ports(circuit)
    yield _one_nan(o)

    # So it is enough to take |a| >= |b|.
    ordered = [circuit[name, 0] for name in ("larger", "smaller", "subtract")]
    rest = o.replacing(*((word, variable("ordered", word.width)) for word in ordered))
    both = join(*ordered, rest)
    yield Claim("a + b is b + a", both == both.replacing((a, b), (b, a)))

    # In one piece the solver does not finish. Each case fixes how far its operands or its sum are shifted.
    exponent, subnormal, subtracts = a[23:31], b[23:31] == 0, a[31] ^ b[31]
    gap = exponent - b[23:31]
    cancelled, normalised = _leading_ones(circuit["total", 1]), _leading_ones(b[:23])
    parts = {
        "one far below the other": (gap > 26, ()),
        "exponents apart": (~subnormal & (gap > 1) & (gap <= 26), tuple(gap == n for n in range(2, 27))),
        "exponents near, equal signs": (~subnormal & (gap <= 1) & ~subtracts, (gap == 0,)),
        "exponents equal, opposite signs": (~subnormal & (gap == 0) & subtracts, cancelled),
        "exponents next, opposite signs": (~subnormal & (gap == 1) & subtracts, cancelled),
        **{f"a subnormal and exponent {n}": (subnormal & (exponent == n), normalised) for n in range(1, 27)},
        "two subnormals": (subnormal & (exponent == 0), _leading_ones(a[:23])),
    }
    right = same(real(o), apply(Kind.FP_ADD, NEAREST_EVEN, real(a), real(b)))
    a_is_larger = a[:31] >= b[:31]
    yield Claim("no case is left out", reduce(or_, (given for given, _ in parts.values())), a_is_larger)
    for name, (given, cases) in parts.items():
        yield Claim(f"fp.add: {name}", right, a_is_larger & given, cases)


def _normalised(bits, format):
    """Free words for an operand's significand and exponent, and the condition that makes them right."""
    wide = format[0] + 3, format[1]
    field, fraction = variable("exponent", wide[0]), variable("fraction", wide[1] - 1)
    right = same(real(join(bits[-1], field, fraction), wide), converted(real(bits, format), wide))
    is_number = (field != 0) & (~field != 0)
    return join(constant(1, 1), fraction), field - ((1 << wide[0] - 1) - 1), right & is_number


def _rounded_product(sign, product, exponent, format):
    """SMT-LIB's rounding of ``product * 2**exponent``, where two bits of ``product`` are before the point."""
    exact = format[0] + 3, product.width
    field = (exponent + product[-1] + ((1 << exact[0] - 1) - 1)).resized(exact[0])
    fraction = choose(product[-1], product[:-1], product[:-2] << 1)
    return converted(real(join(sign, field, fraction), exact), format)


def multiplier_claims(circuit):
    a, b, o = _ports(circuit)
    yield _one_nan(o)

    a_significand, a_exponent, a_is_number = _normalised(a, BINARY32)
    b_significand, b_exponent, b_is_number = _normalised(b, BINARY32)
    special = reduce(or_, ((each[:31] == 0) | (each[:31] >= INFINITY) for each in (a, b)))
    tiny = (a[23:31] == 0) & (b[23:31] == 0)
    direct = same(real(o), apply(Kind.FP_MUL, NEAREST_EVEN, real(a), real(b)))
    yield Claim("fp.mul: zeros, infinities, NaN, two subnormals", direct, special | tiny)

    ordinary = a_is_number & b_is_number & ~tiny
    x, y, product = circuit["x", 0], circuit["y", 0], circuit["product", 1]
    in_order, swapped = (
        join(x, y) == join(*pair) for pair in [(a_significand, b_significand), (b_significand, a_significand)]
    )
    yield Claim("the factors are the significands", in_order | swapped, ordinary, (a[:31] < b[:31],))
    free_x, free_y = variable("x", x.width), variable("y", y.width)
    yield Identity("the product is theirs", product.replacing((x, free_x), (y, free_y)), free_x * free_y)
    free = variable("product", product.width)
    wanted = _rounded_product(a[31] ^ b[31], free, a_exponent + b_exponent, BINARY32)
    rounds = same(real(o.replacing((product, free))), wanted)
    yield Claim("any product is rounded right", rounds, ordinary & (free[-2:] != 0))

    a, b = variable("a", sum(SMALL_FORMAT)), variable("b", sum(SMALL_FORMAT))
    x, a_exponent, a_is_number = _normalised(a, SMALL_FORMAT)
    y, b_exponent, b_is_number = _normalised(b, SMALL_FORMAT)
    joined = _rounded_product(a[-1] ^ b[-1], (x * y)[: 2 * x.width], a_exponent + b_exponent, SMALL_FORMAT)
    whole = apply(Kind.FP_MUL, NEAREST_EVEN, real(a, SMALL_FORMAT), real(b, SMALL_FORMAT))
    yield Claim("in a small format, these parts make fp.mul", same(joined, whole), a_is_number & b_is_number)


def pe_claims(stages, circuit, multiplier, adder):
    """Each link of the chain, at the clock at which one window reaches it."""
    total = circuit["carry", 0]
    for tap in range(TAPS):
        product = circuit[f"multiplier_{tap}.o", stages]
        wanted = _applied(multiplier, circuit[f"x_{tap}", 0], circuit[f"w_{tap}", 0])
        yield Claim(f"product {tap}", product == wanted)
        clock = (tap + 1) * stages
        a, b, o = (
            circuit[f"adder_{tap}.{port}", at]
            for port, at in zip("abo", (clock, clock, clock + stages), strict=True)
        )
        addend = choose(circuit["skip", 0][tap], NEGATIVE_ZERO, product)
        free = [(word, variable("free", 32)) for word in (total, product)]
        yield Claim(f"operands {tap}", ((a == total) & (b == addend)).replacing(*free))
        free = [(word, variable("free", 32)) for word in (a, b)]
        yield Claim(f"sum {tap}", (o == _applied(adder, a, b)).replacing(*free))
        total = o
    yield Claim("output", circuit["o", (TAPS + 1) * stages] == total)


def _is_subnormal(bits):
    return (bits[23:31] == 0) & (bits[:23] != 0)


def _normal_operands_give_a_subnormal(circuit):
    a, b, o = _ports(circuit)
    return _is_subnormal(o) & (a[23:31] != 0) & (b[23:31] != 0)


PROOFS = [
    ForAllInputs(
        name="float32 adder",
        design=PES[STAGES],
        path="adder_0",
        claims=adder_claims,
        cover=_normal_operands_give_a_subnormal,
        bugs=(Bug("fp.add: exponents apart", "|wide[23:0]", "|wide[22:0]"),),
    ),
    ForAllInputs(
        name="float32 multiplier",
        design=PES[STAGES],
        path="multiplier_0",
        claims=multiplier_claims,
        cover=_normal_operands_give_a_subnormal,
        bugs=(
            Bug("any product is rounded right", "|product[21:0]", "|product[21:1]"),
            Bug("the product is theirs", "x * y", "x * y[23:1]"),
        ),
    ),
    *(
        ForAllInputs(
            name=f"float32 PE, stages {stages}",
            design=PES[stages],
            references=((PES[STAGES], "multiplier_0"), (PES[STAGES], "adder_0")),
            claims=partial(pe_claims, stages),
            cover=lambda circuit, stages=stages: _is_subnormal(circuit["adder_0.o", 2 * stages]),
            bugs=(Bug("operands 1", f"skip_d{stages}[1]", f"skip_d{stages}[2]"),),
        )
        for stages in PES
    ),
]
