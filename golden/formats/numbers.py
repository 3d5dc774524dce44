"""Number formats and their names: ``float32``, ``int8``, ``ap_fixed<16,6,AP_RND,AP_SAT>``."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeVar

import numpy as np

from ..errors import Macc9Error, shorten
from .modes import Codes, Overflow, Rounding, shift_right, widen, wrap

__all__ = ["FLOAT32", "FixedFormat", "Float32", "parse_format"]

MAX_BITS = 64
MAX_POINT_DISTANCE = 64
_EXPECTED = "float32, or a type such as int8, uint8, Q8.8, ap_fixed<8,3,AP_RND,AP_SAT> or ap_ufixed<8,0>"
_NAME = re.compile(
    r"(?:u?int(?P<bits>\d{1,4})|ap_u?fixed(?=<))"
    r"(?:<(?P<sizes>(?P<width>\d{1,4}),(?P<integer_bits>[-+]?\d{1,4}))?(?(sizes),?)(?P<modes>[\w,]*)>)?"
)

Mode = TypeVar("Mode", Rounding, Overflow)


@dataclass(frozen=True)
class Float32:
    """IEEE 754 binary32, rounding to nearest even after every operation."""

    bits = 32

    def __str__(self) -> str:
        return "float32"


FLOAT32 = Float32()


@dataclass(frozen=True)
class FixedFormat:
    """A two's complement or unsigned word, and what happens when a value is cast to it.

    ``integer_bits`` is the I of ``ap_fixed<W,I>``, sign included. It is ``None`` for ``intN``,
    where calibration gives each tensor a scale of its own.
    """

    bits: int
    integer_bits: int | None = None
    rounding: Rounding = Rounding.HALF_UP
    overflow: Overflow = Overflow.SATURATE
    signed: bool = True

    def __post_init__(self) -> None:
        if not 1 <= self.bits <= MAX_BITS:
            raise Macc9Error(f"format {self}: expected a width of 1 to {MAX_BITS} bits, found {self.bits}")
        if abs(self.integer_bits or 0) > MAX_POINT_DISTANCE:
            raise Macc9Error(
                f"format {self}: expected -{MAX_POINT_DISTANCE} to {MAX_POINT_DISTANCE} integer bits, "
                f"found {self.integer_bits}"
            )

    def __str__(self) -> str:
        modes, u = f"{self.rounding},{self.overflow}", "" if self.signed else "u"
        if self.integer_bits is None:
            return f"{u}int{self.bits}" + ("" if modes == "AP_RND,AP_SAT" else f"<{modes}>")
        return f"ap_{u}fixed<{self.bits},{self.integer_bits}" + (
            ">" if modes == "AP_TRN,AP_WRAP" else f",{modes}>"
        )

    @property
    def is_ap_fixed(self) -> bool:
        return self.integer_bits is not None

    @property
    def fraction_bits(self) -> int:
        """Bits below the binary point; 0 for ``intN``."""
        return 0 if self.integer_bits is None else self.bits - self.integer_bits

    @property
    def highest(self) -> int:
        return (1 << (self.bits - self.signed)) - 1

    @property
    def lowest(self) -> int:
        """The smallest code that a cast can give."""
        return -self.highest - (self.overflow is not Overflow.SYMMETRIC) if self.signed else 0

    @property
    def limits(self) -> tuple[int, int]:
        """The smallest and the largest code that the word can hold."""
        return -self.highest - 1 if self.signed else 0, self.highest

    @property
    def dtype(self) -> np.dtype[Any]:
        """The narrowest NumPy type that holds a code."""
        return np.min_scalar_type(-self.highest - 1 if self.signed else self.highest)

    def dtype_with_room(self, bits: int) -> np.dtype[Any]:
        """The narrowest signed NumPy type, up to int64, that holds ``bits`` more than a code."""
        return np.min_scalar_type(-1 << min(self.highest.bit_length() + 1 + bits, MAX_BITS) - 1)

    def fit(self, values: Codes) -> Codes:
        """Apply the overflow mode to integers of any size."""
        if np.uint64 in (values.dtype, self.dtype):
            values = values.astype(object)
        elif values.dtype != object and (
            values.dtype.kind != "i" or not np.can_cast(self.dtype, values.dtype)
        ):
            values = values.astype(np.int64)
        if self.overflow is Overflow.WRAP:
            values = wrap(values, self.bits, self.signed)
        elif self.overflow is Overflow.ZERO:
            values = np.where((values < self.lowest) | (values > self.highest), 0, values)
        else:
            values = np.clip(values, self.lowest, self.highest)
        return values.astype(self.dtype)

    def cast(self, codes: Codes, source: "FixedFormat") -> Codes:
        """Move codes of format ``source`` to this format's binary point: round, then overflow."""
        shift = source.fraction_bits - self.fraction_bits
        return self.fit(
            shift_right(widen(codes, source.bits + abs(shift) + 2 - source.signed), shift, self.rounding)
        )


def parse_format(text: str) -> Float32 | FixedFormat:
    """Read a format's name. Spaces and letter case do not matter."""
    name = "".join(text.split()).lower()
    if name in ("float32", "float", "fp32"):
        return FLOAT32
    found = _NAME.fullmatch(_spelled_out(name))
    if found is None or bool(found["bits"]) == bool(found["sizes"]):
        raise Macc9Error(f"unknown format {shorten(text, 60)}: expected {_EXPECTED}{_hint(name)}")
    modes = found["modes"].upper().split(",") if found["modes"] else []
    if modes[2:] not in ([], ["0"]):
        raise Macc9Error(
            f"format {shorten(text, 60)}: expected at most two modes; saturation bits (N) are not supported"
        )
    rounding = _mode(Rounding, modes[0], text) if modes else None
    overflow = _mode(Overflow, modes[1], text) if modes[1:] else None
    signed = not found[0].startswith(("u", "ap_u"))
    if found["bits"]:
        return FixedFormat(
            int(found["bits"]), None, rounding or Rounding.HALF_UP, overflow or Overflow.SATURATE, signed
        )
    width, integer_bits = int(found["width"]), int(found["integer_bits"])
    return FixedFormat(width, integer_bits, rounding or Rounding.FLOOR, overflow or Overflow.WRAP, signed)


def _spelled_out(name: str) -> str:
    """``Q8.8``, whose integer bits include the sign, and ``ap_int<8>`` are short for ``ap_fixed`` types."""
    if q := re.fullmatch(r"(u?)q(\d\d?)\.(\d\d?)(?:<([\w,]+)>)?", name):
        return f"ap_{q[1]}fixed<{int(q[2]) + int(q[3])},{q[2]}{',' + q[4] if q[4] else ''}>"
    return re.sub(r"^ap_(u?)int<(\d+)>$", r"ap_\1fixed<\2,\2>", name).removesuffix("_t")


def _mode(kind: type[Mode], word: str, text: str) -> Mode:
    try:
        return kind(word)
    except ValueError:
        raise Macc9Error(
            f"format {shorten(text, 60)}: expected the {kind.__name__.lower()} mode ({', '.join(kind)}), "
            f"found {shorten(word)}"
        ) from None


def _hint(name: str) -> str:
    if name in ("ap_fixed", "ap_ufixed"):
        return ". Quote the name, since the shell takes < and > for itself"
    if name.startswith("yolo"):
        return ". yolo2_light-int8 is a --format for a model's golden run alone"
    near = get_close_matches(name[:40], ["float32", "int4", "int8", "int16"], n=1)
    return f". Did you mean {near[0]}?" if near else ""
