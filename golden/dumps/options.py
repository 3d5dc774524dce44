"""What a user can say about a dump that the file itself does not record."""

import re
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from ..errors import Macc9Error
from ..formats import FixedFormat, parse_format
from .layout import Layout

ByteOrder = Literal["little", "big"]
LaneOrder = Literal["lsb", "msb"]

FLOAT_BITS = {"float16": 16, "bfloat16": 16, "float32": 32, "float64": 64}
MAX_WIDTH = 64
MAX_WORD_BITS = 4096
MAX_FRACTION_BITS = 128
MAX_COLUMNS = 1 << 20

_ALIASES = {"half": "float16", "float": "float32", "double": "float64", "bf16": "bfloat16"}
_CHOICES: dict[str, tuple[Any, ...]] = {
    "type": ("int", *FLOAT_BITS),
    "signed": (True, False),
    "byte_order": ("little", "big"),
    "lane_order": ("lsb", "msb"),
    "radix": (2, 8, 10, 16),
}
_RANGES = {
    "width": (1, MAX_WIDTH),
    "fraction_bits": (-MAX_FRACTION_BITS, MAX_FRACTION_BITS),
    "pack": (1, MAX_WORD_BITS),
    "word_bits": (1, MAX_WORD_BITS),
}
_COLUMNS = ("column", "index_column")


@dataclass(frozen=True, kw_only=True)
class DumpOptions:
    """How values are stored. Whatever is ``None`` is worked out when reading, or left at its default.

    ``type`` is ``int`` or a float type. Integers are ``width`` bits wide; they are the layer's codes, or
    with ``fraction_bits`` have that many bits below the binary point. ``pack`` values share a word of
    ``word_bits``, the first in the least (``lsb``) or most (``msb``) significant lane. ``layers`` is a
    list such as ``0,2,4-8``, ``conv`` or ``all``. ``deep`` says that zeros and X after the last layer
    are unused memory.

    ``line`` is the shape of a log's lines that hold values, such as ``t={} got={value}``. Of a table,
    ``column`` holds the values and ``index_column`` their places. Each is a header's name or a number from 1,
    and ``column`` may be ``all``. ``where`` keeps only the rows that meet conditions such as ``valid=1``.

    Of a waveform, ``signal`` is the data. It is taken on the edges of ``clock`` when ``valid`` and ``ready``
    are high, after the last ``reset`` and within ``time``, such as ``200ns:1.5us``.
    """

    form: str | None = None
    type: str | None = None
    width: int | None = None
    signed: bool | None = None
    fraction_bits: int | None = None
    byte_order: ByteOrder | None = None
    layout: Layout | None = None
    pack: int | None = None
    word_bits: int | None = None
    lane_order: LaneOrder | None = None
    radix: int | None = None
    column: int | str | None = None
    index_column: int | str | None = None
    where: str | None = None
    line: str | None = None
    signal: str | None = None
    clock: str | None = None
    valid: str | None = None
    ready: str | None = None
    reset: str | None = None
    time: str | None = None
    layers: str | None = None
    deep: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                expected = ", ".join(map(str, choices))
                raise Macc9Error(f"{name.replace('_', ' ')}: expected one of {expected}, found {value!r:.40}")
        numbered = {name: (1, MAX_COLUMNS) for name in _COLUMNS if not isinstance(getattr(self, name), str)}
        for name, (least, most) in (_RANGES | numbered).items():
            value = getattr(self, name)
            if value is not None and not (type(value) is int and least <= value <= most):
                raise Macc9Error(f"{name.replace('_', ' ')}: expected {least} to {most}, found {value!r:.40}")
        if self.line is not None and self.names_columns:
            raise Macc9Error(
                "--line gives each field its role, so --column, --index-column and --where cannot be used"
            )
        if self.type in FLOAT_BITS and self.fraction_bits is not None:
            raise Macc9Error(f"expected an integer type to go with fraction bits, found {self.type}")
        if self.type in FLOAT_BITS and self.width not in (None, FLOAT_BITS[self.type]):
            raise Macc9Error(
                f"expected a width of {FLOAT_BITS[self.type]} for {self.type}, found {self.width}"
            )

    @classmethod
    def parse(
        cls,
        *,
        type: str | None = None,
        layout: str | None = None,
        row_length: int | None = None,
        **others: Any,
    ) -> "DumpOptions":
        """Options from the words users type: ``type="uint8"`` or ``"ap_fixed<16,6>"``, ``layout="hwc"``."""
        named = _parse_type(type) if type else cls()
        order = Layout.parse(layout) if layout else None
        if row_length is not None:
            order = replace(order or Layout(), row=row_length)
        for name in _COLUMNS:
            if re.fullmatch(r"\s*[-+]?[0-9]{1,18}\s*", str(others.get(name))):
                others[name] = int(others[name])
        return cls(layout=order, **others).over(named)

    @property
    def names_columns(self) -> bool:
        return (self.column, self.index_column, self.where) != (None,) * 3

    @property
    def names_a_type(self) -> bool:
        return (self.type, self.width, self.signed, self.fraction_bits) != (None,) * 4

    def over(self, defaults: "DumpOptions") -> "DumpOptions":
        """These options, with ``defaults`` for those that are not set."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(defaults, **{name: value for name, value in given.items() if value is not None})


def _parse_type(text: str) -> DumpOptions:
    name = "".join(text.split()).lower().replace("fp", "float")
    if (name := _ALIASES.get(name, name)) in FLOAT_BITS:
        return DumpOptions(type=name)
    if found := re.fullmatch(r"(u?)int(\d{0,4})(?:_t)?", name):
        return DumpOptions(type="int", signed=not found[1], width=int(found[2]) if found[2] else None)
    if name.startswith(("ap_fixed", "ap_ufixed")):
        format = parse_format(name.replace("ap_ufixed", "ap_fixed"))
        assert isinstance(format, FixedFormat)
        signed = name.startswith("ap_fixed")
        return DumpOptions(type="int", signed=signed, width=format.bits, fraction_bits=format.fraction_bits)
    raise Macc9Error(
        f"expected a type such as float32, float16, int8, uint16 or 'ap_fixed<16,6>', found {text!r:.40}"
    )
