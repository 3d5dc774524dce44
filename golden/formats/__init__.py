"""Number formats, defined once for the golden model and the hardware. See docs/fixed-point.md."""

from .arithmetic import Arithmetic, parse_arithmetic
from .encoding import Encoding
from .modes import Codes, Overflow, Rounding, round_real, shift_right, widen, wrap
from .numbers import FLOAT32, FixedFormat, Float32, parse_format
from .requantizer import Requantizer

__all__ = [
    "FLOAT32",
    "Arithmetic",
    "Codes",
    "Encoding",
    "FixedFormat",
    "Float32",
    "Overflow",
    "Requantizer",
    "Rounding",
    "parse_arithmetic",
    "parse_format",
    "round_real",
    "shift_right",
    "widen",
    "wrap",
]
