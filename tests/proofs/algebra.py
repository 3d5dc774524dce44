"""Proves that two words are equal by writing both as polynomials in the bits of the inputs.

A SAT solver cannot tell that an adder tree over partial products multiplies. Multiplying out can.

A polynomial maps each monomial, a set of variables that are 0 or 1, to its coefficient. Every bit of every
term becomes a polynomial that has exactly that bit's value. A bit of a sum is no simple polynomial, so it
gets a new variable; these cancel when the whole sum is used again. Equal polynomials prove equal words.
"""

from collections import Counter

from bitwuzla import Kind

from .verdicts import NotProved

ONE = frozenset()


def difference(left, right):
    """The polynomial of ``left - right``, which is empty if that is zero for all inputs."""
    width = left.width
    if (right.width, right.signed) != (width, left.signed):
        width = max(left.signed_width, right.signed_width)
    expansion = _Expansion()
    left, right = (_value(expansion.bits(word.resized(width).term)) for word in (left, right))
    return _reduced(_sum((1, left), (-1, right)), width)


def suspect(polynomial):
    """Bits, as (term, place), that may show the difference when they alone are 1."""
    return [variable for variable in min(polynomial, key=len) if not isinstance(variable[0], frozenset)]


def _sum(*scaled):
    total = Counter()
    for factor, polynomial in scaled:
        for monomial, coefficient in polynomial.items():
            total[monomial] += factor * coefficient
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def _product(left, right):
    total = Counter()
    for these, factor in left.items():
        for those, coefficient in right.items():
            total[these | those] += factor * coefficient
    return _sum((1, total))


def _value(bits):
    return _sum(*((1 << place, bit) for place, bit in enumerate(bits)))


def _reduced(polynomial, width):
    """The same modulo ``2**width``, with the smallest coefficients."""
    unit, reduced = 1 << width, {}
    for monomial, coefficient in polynomial.items():
        rest = coefficient % unit
        if rest:
            reduced[monomial] = rest - unit if 2 * rest > unit - (coefficient < 0) else rest
    return reduced


def _bounds(polynomial):
    offset = polynomial.get(ONE, 0)
    varying = [coefficient for monomial, coefficient in polynomial.items() if monomial]
    return offset + sum(min(each, 0) for each in varying), offset + sum(max(each, 0) for each in varying)


def _bits_of(polynomial, width):
    """The low bits of its two's complement."""
    polynomial = _reduced(polynomial, width)
    if polynomial.keys() <= {ONE}:
        return [{ONE: 1} if polynomial.get(ONE, 0) >> place & 1 else {} for place in range(width)]
    for place in range(1, width):
        lower = _reduced(polynomial, place)
        least, most = _bounds(lower)
        if least >= 0 and most < 1 << place and lower != polynomial:  # Two fields side by side.
            upper = {key: each >> place for key, each in _sum((1, polynomial), (-1, lower)).items()}
            return _bits_of(lower, place) + _bits_of(upper, width - place)

    least, most = _bounds(polynomial)
    count = max(most, ~least).bit_length() + (least < 0)
    name = frozenset(polynomial.items())
    bits = [{frozenset([(name, place)]): 1} for place in range(count)]
    weights = [1 << place for place in range(count)]
    weights[-1] *= -1 if least < 0 else 1
    others = _sum(*zip(weights[1:], bits[1:], strict=True))
    bits[0] = _sum((weights[0], polynomial), (-weights[0], others))  # Whatever the others leave.
    return (bits + [bits[-1] if least < 0 else {}] * width)[:width]


class _Expansion:
    def __init__(self):
        self._known = {}

    def bits(self, term):
        """From the lowest up."""
        if term not in self._known:
            self._known[term] = self._expand(term)
        return self._known[term]

    def _expand(self, term):
        width = 1 if term.sort().is_bool() else term.sort().bv_size()
        if term.is_value():
            return _bits_of({ONE: int(term.value(2), 2)}, width)
        if term.is_const():
            return [{frozenset([(term, place)]): 1} for place in range(width)]
        operands = [self.bits(child) for child in term.children()]
        match term.kind(), *operands:
            case Kind.BV_CONCAT, *parts:
                return [bit for part in reversed(parts) for bit in part]
            case Kind.BV_EXTRACT, word:
                return word[term.indices()[1] :][:width]
            case Kind.BV_ZERO_EXTEND, word:
                return word + [{}] * (width - len(word))
            case Kind.BV_SIGN_EXTEND, word:
                return word + word[-1:] * (width - len(word))
            case Kind.BV_NOT, word:
                return [_sum((1, {ONE: 1}), (-1, bit)) for bit in word]
            case Kind.BV_AND, left, right:
                return [_product(*pair) for pair in zip(left, right, strict=True)]
            case Kind.BV_NEG, word:
                return _bits_of(_sum((-1, _value(word))), width)
            case Kind.BV_ADD | Kind.BV_SUB as kind, left, right:
                sign = 1 if kind == Kind.BV_ADD else -1
                return _bits_of(_sum((1, _value(left)), (sign, _value(right))), width)
            case Kind.BV_MUL, left, right:
                return _bits_of(_product(*(_reduced(_value(each), width) for each in (left, right))), width)
        raise NotProved(f"algebra has no rule for {term.kind().name}")
