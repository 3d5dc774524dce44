"""Bitwuzla's bit-vectors with Python's operators, and the one place that asks it a question."""

import bitwuzla
from bitwuzla import Kind, Option, Result

from .verdicts import SECONDS, NotProved

TERMS = bitwuzla.TermManager()


def apply(kind, *operands, indices=()):
    """An operator of SMT-LIB. A result that is a truth value or a bit-vector comes back as a `Word`."""
    term = TERMS.mk_term(kind, [getattr(each, "term", each) for each in operands], list(indices))
    if term.sort().is_bool():
        return Word(TERMS.mk_term(Kind.ITE, [term, constant(1, 1).term, constant(0, 1).term]))
    return Word(term) if term.sort().is_bv() else term


def constant(value, width):
    return Word(TERMS.mk_bv_value(TERMS.mk_bv_sort(width), format(value % (1 << width), f"0{width}b"), 2))


def variable(name, width):
    return Word(TERMS.mk_const(TERMS.mk_bv_sort(width), name))


class Word:
    """An integer. Sums, products and comparisons are exact: they widen as far as they must.

    A truth value is an unsigned word of one bit.
    """

    def __init__(self, term, *, signed=False):
        self.term, self.signed, self.width = term, signed, term.sort().bv_size()

    @staticmethod
    def of(value):
        if isinstance(value, Word):
            return value
        value = int(value)
        if value < 0:
            return constant(value, (~value).bit_length() + 1).as_signed()
        return constant(value, max(value.bit_length(), 1))

    @property
    def signed_width(self):
        return self.width + (not self.signed)

    @property
    def is_true(self):
        """As SMT-LIB's Bool."""
        return TERMS.mk_term(Kind.EQUAL, [self.term, constant(1, 1).term])

    def as_signed(self):
        return Word(self.term, signed=True)

    def resized(self, width):
        """The low ``width`` bits of its two's complement, unsigned."""
        if width <= self.width:
            return self[:width]
        extend = Kind.BV_SIGN_EXTEND if self.signed else Kind.BV_ZERO_EXTEND
        return apply(extend, self, indices=[width - self.width])

    def replacing(self, *pairs):
        """With the second of each pair for the first, all at once. With a new variable, this is a cut."""
        known = {old.term: new.term for old, new in pairs}

        def rebuilt(term):
            if term not in known and term.num_children():
                children = [rebuilt(child) for child in term.children()]
                known[term] = TERMS.mk_term(term.kind(), children, term.indices())
            return known.get(term, term)

        return Word(rebuilt(self.term), signed=self.signed)

    def __getitem__(self, bits):
        places = range(self.width)[bits]
        low, high = (places[0], places[-1]) if isinstance(places, range) else (places, places)
        if high - low + 1 == self.width:
            return Word(self.term)
        return apply(Kind.BV_EXTRACT, self, indices=[high, low])

    def _exact(self, kind, other, spare_bits=0):
        other = Word.of(other)
        width = max(self.signed_width, other.signed_width) + spare_bits
        return apply(kind, self.resized(width), other.resized(width))

    def __add__(self, other):
        return self._exact(Kind.BV_ADD, other, 1).as_signed()

    __radd__ = __add__

    def __sub__(self, other):
        return self._exact(Kind.BV_SUB, other, 1).as_signed()

    def __neg__(self):
        return Word.of(0) - self

    def __mul__(self, other):
        spare_bits = min(self.signed_width, Word.of(other).signed_width)
        return self._exact(Kind.BV_MUL, other, spare_bits).as_signed()

    def __lshift__(self, count):
        """``count`` is not negative."""
        if isinstance(count, int):
            return Word(join(self, constant(0, count)).term, signed=self.signed) if count else self
        most = (1 << count.width - count.signed) - 1
        return self._exact(Kind.BV_SHL, count, most).as_signed()

    def __rshift__(self, count):
        """Rounds down. ``count`` is not negative."""
        if isinstance(count, int):
            return self.resized(max(self.signed_width, count + 1))[count:].as_signed()
        return self._exact(Kind.BV_ASHR, count).as_signed()

    def __eq__(self, other):
        return self._exact(Kind.EQUAL, other)

    def __ne__(self, other):
        return ~(self == other)

    def __lt__(self, other):
        return self._exact(Kind.BV_SLT, other)

    def __gt__(self, other):
        return self._exact(Kind.BV_SGT, other)

    def __le__(self, other):
        return ~(self > other)

    def __ge__(self, other):
        return ~(self < other)

    def __and__(self, other):
        return apply(Kind.BV_AND, self, other)

    def __or__(self, other):
        return apply(Kind.BV_OR, self, other)

    def __xor__(self, other):
        return apply(Kind.BV_XOR, self, other)

    def __invert__(self):
        return apply(Kind.BV_NOT, self)

    __hash__ = object.__hash__

    def __bool__(self):
        raise TypeError("a Word has no truth value until it is solved: use &, | and choose")


TRUE = constant(1, 1)


def join(*words):
    """The first is the most significant, as in Verilog."""
    return apply(Kind.BV_CONCAT, *words)


def choose(condition, yes, no):
    yes, no = Word.of(yes), Word.of(no)
    if (yes.term, yes.signed) == (no.term, no.signed):
        return yes
    signed = yes.signed or no.signed
    width = max(each.signed_width if signed else each.width for each in (yes, no))
    return Word(apply(Kind.ITE, condition.is_true, yes.resized(width), no.resized(width)).term, signed=signed)


def solve(*conditions, show=(), cases=(), seconds=SECONDS):
    """The values of the words ``show`` where all conditions hold, or None if they never do.

    ``cases`` only guide the search: it takes each in turn, and then whatever they leave out.
    """
    return solve_cases(conditions, [*cases, TRUE], show, seconds)


def solve_cases(conditions, cases, show, seconds=SECONDS):
    """As `solve`, where one of the ``cases`` must hold too."""
    options = bitwuzla.Options()
    options.set(Option.PRODUCE_MODELS, True)
    options.set(Option.ABSTRACTION, False)
    options.set(Option.TIME_LIMIT_PER, round(1000 * seconds))
    solver = bitwuzla.Bitwuzla(TERMS, options)
    solver.assert_formula(*(condition.is_true for condition in conditions))
    for case in cases:
        result = solver.check_sat(case.is_true)
        if result == Result.SAT:
            return [_value(solver, word) for word in show]
        if result != Result.UNSAT:
            raise NotProved(f"Bitwuzla gave no answer in {seconds} s")
        solver.assert_formula((~case).is_true)
    return None


def _value(solver, word):
    bits = int(solver.get_value(word.term).value(2), 2)
    return bits - (word.signed * (bits >> word.width - 1) << word.width)
