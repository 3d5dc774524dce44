"""The three formats of a datapath, and the widths that follow from them."""

from dataclasses import dataclass, replace

from ..errors import Macc9Error
from .modes import Overflow, Rounding
from .numbers import FLOAT32, MAX_BITS, FixedFormat, Float32, parse_format

__all__ = ["Arithmetic", "parse_arithmetic"]

INTEGER_WIDTHS = range(4, 17)
MAX_AP_FIXED_OPERAND_BITS = 32
INTEGER_MULTIPLIER_BITS = 16
INTEGER_GUARD_BITS = 16
MAX_INTEGER_SUM_BITS = 48

# These round a sum as they would round its last term alone, whatever the running total is.
ORDER_FREE_ROUNDINGS = (Rounding.FLOOR, Rounding.HALF_UP, Rounding.HALF_DOWN)


@dataclass(frozen=True)
class Arithmetic:
    """All that a fixed-point datapath must know when it is built."""

    data: FixedFormat
    weights: FixedFormat
    accumulator: FixedFormat

    def __post_init__(self) -> None:
        if not self.data.is_ap_fixed == self.weights.is_ap_fixed == self.accumulator.is_ap_fixed:
            raise Macc9Error(
                f"intN and ap_fixed cannot be mixed, as in {self}. Make the formats all intN or all ap_fixed"
            )
        if not (self.accumulator.signed and (self.weights.signed or self.is_ap_fixed)):
            raise Macc9Error(f"expected signed weights and a signed accumulator, found {self}")
        if min(self.data.bits, self.weights.bits, self.accumulator.bits) < 2:
            raise Macc9Error(f"expected formats of at least 2 bits, found {self}")
        for role, operand in (("data", self.data), ("weights", self.weights)):
            if self.is_ap_fixed and operand.bits > MAX_AP_FIXED_OPERAND_BITS:
                raise Macc9Error(
                    f"expected {role} of at most {MAX_AP_FIXED_OPERAND_BITS} bits, found {operand}"
                )
            if not self.is_ap_fixed and operand.bits not in INTEGER_WIDTHS:
                raise Macc9Error(f"expected {role} of int4 to int16, found {operand}")
        if not self.is_ap_fixed and not self.product_bits <= self.accumulator.bits <= MAX_INTEGER_SUM_BITS:
            raise Macc9Error(
                f"expected an accumulator of int{self.product_bits} to int{MAX_INTEGER_SUM_BITS}, "
                f"found {self._accumulator_name}"
            )
        if self.multiplier_bits > MAX_BITS:
            raise Macc9Error(
                f"the binary points of {self} are too far apart. Choose formats whose points lie closer "
                "together"
            )

    def __str__(self) -> str:
        return f"{self.data} data, {self.weights} weights, {self._accumulator_name} accumulator"

    @property
    def _accumulator_name(self) -> str:
        return str(self.accumulator).removesuffix("<AP_TRN,AP_WRAP>")

    @property
    def is_ap_fixed(self) -> bool:
        return self.data.is_ap_fixed

    @property
    def is_signed(self) -> bool:
        return self.data.signed and self.weights.signed

    @property
    def product_bits(self) -> int:
        return self.data.bits + self.weights.bits + (not (self.data.signed or self.weights.signed))

    @property
    def product_shift(self) -> int:
        """Bits that each product loses on its way into the accumulator; negative if it gains zeros."""
        return self.data.fraction_bits + self.weights.fraction_bits - self.accumulator.fraction_bits

    @property
    def rounds_by_total(self) -> bool:
        """Whether the running total decides how a product is rounded."""
        return self.product_shift > 0 and self.accumulator.rounding not in ORDER_FREE_ROUNDINGS

    @property
    def order_matters(self) -> bool:
        """Whether an adder tree could give other bits than a running sum."""
        return self.rounds_by_total or self.accumulator.overflow is not Overflow.WRAP

    @property
    def unit_shift(self) -> int:
        """``ap_fixed``: the multiplier that stands for a slope of one is ``1 << unit_shift``."""
        return max(0, self.weights.fraction_bits, self.data.fraction_bits - self.accumulator.fraction_bits)

    @property
    def output_shift(self) -> int:
        """``ap_fixed``: the right shift that ends every convolution."""
        return self.accumulator.fraction_bits + self.unit_shift - self.data.fraction_bits

    @property
    def multiplier_bits(self) -> int:
        """Width of the signed multipliers that requantise."""
        if not self.is_ap_fixed:
            return INTEGER_MULTIPLIER_BITS
        return self.unit_shift + max(
            2, self.weights.bits - self.weights.fraction_bits + (not self.weights.signed)
        )

    @property
    def max_shift(self) -> int:
        """The largest right shift that any layer asks for."""
        if self.is_ap_fixed:
            return max(self.output_shift, self.unit_shift)
        return self.accumulator.bits + self.multiplier_bits - self.data.bits


def with_sign(name: str) -> str:
    """The signed twin of a format: ``int8`` for ``uint8``, and one more bit for ``ap_ufixed``."""
    format = parse_format(name)
    if not isinstance(format, FixedFormat) or format.signed:
        return name
    if format.integer_bits is None:
        return str(replace(format, signed=True))
    return str(replace(format, bits=format.bits + 1, integer_bits=format.integer_bits + 1, signed=True))


def parse_arithmetic(
    data: str, weights: str | None = None, accumulator: str | None = None
) -> Float32 | Arithmetic:
    """Read ``--format``, ``--weight-format`` and ``--acc-format``.

    Weights default to the format of the data with a sign, and so does an ``ap_fixed`` accumulator. An
    ``intN`` accumulator is 16 bits wider than a product, and wraps unless its name gives other modes.
    """
    formats = [
        parse_format(data),
        *(parse_format(with_sign(data) if name is None else name) for name in (weights, accumulator)),
    ]
    fixed = [format for format in formats if isinstance(format, FixedFormat)]
    if not fixed:
        return FLOAT32
    if len(fixed) < len(formats):
        raise Macc9Error(
            "float32 and fixed point cannot be mixed, as in {} data, {} weights, {} accumulator. "
            "Make the formats all float32 or all fixed point".format(*formats)
        )
    data_format, weight_format, sum_format = fixed
    if not sum_format.is_ap_fixed and "<" not in (accumulator or ""):
        roomy = min(data_format.bits + weight_format.bits + INTEGER_GUARD_BITS, MAX_INTEGER_SUM_BITS)
        sum_format = FixedFormat(
            sum_format.bits if accumulator else roomy, None, Rounding.FLOOR, Overflow.WRAP
        )
    return Arithmetic(data_format, weight_format, sum_format)
