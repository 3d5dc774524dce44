"""How values become the words of a memory, and back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import Macc9Error
from ..network import Array, Shape, Tensor
from .contents import Contents
from .layout import Layout
from .options import FLOAT_BITS, MAX_WIDTH, MAX_WORD_BITS, ByteOrder, DumpOptions, LaneOrder

FLOAT32_CODE_BITS = 25

_LANES_AT_A_TIME = 1 << 18


def container_bits(width: int) -> int:
    """The narrowest of 8, 16, 32 and 64 bits that holds ``width``."""
    return max(8, 1 << (width - 1).bit_length())


def code_bits(tensor: Tensor | None) -> int | None:
    return None if tensor is None or tensor.encoding is None else tensor.encoding.format.bits


def has_sign(tensor: Tensor | None) -> bool:
    return tensor is None or tensor.encoding is None or tensor.encoding.format.signed


@dataclass(frozen=True, kw_only=True)
class Storage:
    """:class:`DumpOptions` for one tensor, with nothing left open."""

    type: str = "float32"
    width: int = 32
    signed: bool = True
    fraction_bits: int | None = None
    pack: int = 1
    word_bits: int = 32
    byte_order: ByteOrder = "little"
    lane_order: LaneOrder = "lsb"
    layout: Layout = field(default_factory=Layout)

    def __post_init__(self) -> None:
        if not self.pack * self.width <= self.word_bits <= MAX_WORD_BITS:
            raise Macc9Error(
                f"expected words of at most {MAX_WORD_BITS} bits that hold {self.pack} x {self.width} bits, "
                f"found words of {self.word_bits} bits"
            )
        if self.byte_order == "big" and self.word_bits % 8:
            raise Macc9Error(
                f"expected words of whole bytes to reverse, found words of {self.word_bits} bits"
            )

    @classmethod
    def of(cls, options: DumpOptions, bits: int | None, *, binary: bool, signed: bool = True) -> "Storage":
        """For a tensor of ``bits``-wide codes that are ``signed`` or not, or of floats if that is ``None``.

        With no type in ``options`` the tensor keeps its own. ``binary`` words are whole bytes.
        """
        integers = bits is not None or options.fraction_bits is not None
        type = options.type or ("int" if integers else "float32")
        width = FLOAT_BITS.get(type) or options.width or bits or 32
        pack = options.pack or max(1, (options.word_bits or 0) // width)
        word_bits = options.word_bits or pack * width
        if binary:
            alone = pack == 1 and options.word_bits is None
            word_bits = container_bits(width) if alone else -(-word_bits // 8) * 8
        return cls(
            type=type,
            width=width,
            signed=(signed or options.fraction_bits is not None)
            if options.signed is None
            else options.signed,
            fraction_bits=options.fraction_bits,
            pack=pack,
            word_bits=word_bits,
            byte_order=options.byte_order or "little",
            lane_order=options.lane_order or "lsb",
            layout=options.layout or Layout(),
        )

    @classmethod
    def for_tensor(cls, options: DumpOptions, tensor: Tensor | None, *, binary: bool) -> "Storage":
        return cls.of(options, code_bits(tensor), binary=binary, signed=has_sign(tensor))

    @property
    def is_integer(self) -> bool:
        return self.type == "int"

    @property
    def is_plain(self) -> bool:
        """Whether a word is one number of a NumPy type."""
        return self.pack == 1 and self.type != "bfloat16"

    @property
    def word_bytes(self) -> int:
        return -(-self.word_bits // 8)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type of one value."""
        if self.is_integer:
            return np.dtype(f"<{'i' if self.signed else 'u'}{container_bits(self.width) // 8}")
        return np.dtype("float32" if self.type == "bfloat16" else self.type)

    @property
    def type_name(self) -> str:
        return f"{'' if self.signed else 'u'}int{self.width}" if self.is_integer else self.type

    def words(self, shape: Shape) -> int:
        return -(-self.layout.size(shape) // self.pack)

    def length(self, shape: Shape, kind: str) -> int:
        """The length of :class:`Contents` of that kind which hold a tensor of ``shape``."""
        return self.words(shape) * (self.word_bytes if kind == "bytes" else 1)

    def to_words(self, values: Array) -> Array:
        """Flat values as one row of bytes for each word. An integer alone in its word is sign-extended."""
        return self._little_endian_words(values)[:, :: -1 if self.byte_order == "big" else 1]

    def to_numbers(self, values: Array) -> Array:
        """Flat values for a form that holds numbers: themselves, or whole words as unsigned integers."""
        return np.asarray(values, self.dtype) if self.is_plain else self.to_unsigned(values)

    def to_unsigned(self, values: Array) -> Array:
        """Each word as an unsigned number, which has no byte order."""
        if self.word_bits > MAX_WIDTH:
            raise Macc9Error(
                f"expected words of at most {MAX_WIDTH} bits in decimal, C and NumPy files, "
                f"found {self.word_bits}. hex, coe, mif and bin take wider ones"
            )
        size = container_bits(self.word_bits) // 8
        words = np.pad(self._little_endian_words(values), ((0, 0), (0, size - self.word_bytes)))
        return np.ascontiguousarray(words).view(f"<u{size}").reshape(-1)

    def _little_endian_words(self, values: Array) -> Array:
        values = np.ascontiguousarray(values, self.dtype)
        if self.type == "bfloat16":
            values = _round_to_bfloat16(values)
        values = np.pad(values, (0, -len(values) % self.pack)) if len(values) % self.pack else values
        lanes = values.view(np.uint8).reshape(-1, self.pack, values.itemsize)
        if self.lane_order == "msb":
            lanes = lanes[:, ::-1]
        if self.width == 8 * values.itemsize and self.word_bits == self.pack * self.width:
            return lanes.reshape(-1, self.word_bytes)
        bits = np.unpackbits(lanes, axis=2, count=self.width, bitorder="little")
        extends = self.is_integer and self.signed and self.pack == 1
        spare = ((0, 0), (0, self.word_bits - self.pack * self.width))
        bits = np.pad(bits.reshape(-1, self.pack * self.width), spare, "edge" if extends else "constant")
        return np.packbits(bits, axis=1, bitorder="little")

    def from_contents(self, contents: Contents) -> tuple[Array, Array | None]:
        """Every value in file order, and which of them have an X bit."""
        if contents.kind == "numbers" and (contents.holds_reals or (self.is_integer and self.pack == 1)):
            return self._from_numbers(contents.data), contents.unknown
        words, unknown = contents.data, contents.unknown
        if contents.kind == "bytes":
            whole = len(words) - len(words) % self.word_bytes
            words = words[:whole].reshape(-1, self.word_bytes)
            unknown = None if unknown is None else unknown[:whole].reshape(words.shape)
        elif contents.kind == "numbers":
            words = words.astype("<i8").view(np.uint8).reshape(-1, MAX_WIDTH // 8)[:, : self.word_bytes]
            unknown = None if unknown is None else np.repeat(unknown[:, None] * np.uint8(255), 8, axis=1)
        swap = self.byte_order == "big" and contents.kind != "numbers"
        lanes = self._lanes(words, swap=swap)
        flags = None if unknown is None else self._lanes(unknown, swap=swap) != 0
        if self.type == "bfloat16":
            return (lanes.astype(np.uint32) << 16).view(np.float32), flags
        values, spare = lanes.view(self.dtype), 8 * lanes.itemsize - self.width
        return (values << spare >> spare if spare else values), flags

    def _from_numbers(self, numbers: Array) -> Array:
        """Printed integers that fit the width as a bit pattern take the sign that the type gives them."""
        if numbers.dtype.kind == "f" or not numbers.size:
            return numbers
        low, high = int(numbers.min()), int(numbers.max())
        for bits in (self.width, min(self.word_bits, MAX_WIDTH)):
            half = 1 << (bits - 1)
            has_other_sign = low >= 0 and high >= half if self.signed else -half <= low < 0
            if has_other_sign and high < 2 * half:
                size = container_bits(bits)
                return numbers.astype(f"{self.dtype.kind}{size // 8}") << (size - bits) >> (size - bits)
        return numbers

    def _lanes(self, words: Array, *, swap: bool) -> Array:
        """The bit pattern of each value, as unsigned integers."""
        if words.shape[1] < self.word_bytes:
            words = np.pad(words, ((0, 0), (0, self.word_bytes - words.shape[1])))
        words = words[:, : self.word_bytes][:, :: -1 if swap else 1]
        size = container_bits(self.width) // 8
        if self.width == 8 * size:
            lanes = np.ascontiguousarray(words[:, : self.pack * size]).view(f"<u{size}")
        else:
            lanes = np.empty((len(words), self.pack), f"<u{size}")
            step = max(1, _LANES_AT_A_TIME // self.pack)
            for start in range(0, len(words), step):
                rows = words[start : start + step]
                bits = np.unpackbits(rows, axis=1, count=self.pack * self.width, bitorder="little")
                padded = np.zeros((len(rows), self.pack, 8 * size), np.uint8)
                padded[..., : self.width] = bits.reshape(len(rows), self.pack, self.width)
                packed = np.packbits(padded, bitorder="little")
                lanes[start : start + step] = packed.view(lanes.dtype).reshape(len(rows), self.pack)
        return (lanes[:, ::-1] if self.lane_order == "msb" else lanes).reshape(-1)


def _round_to_bfloat16(values: Array) -> Array:
    bits = values.view(np.uint32)
    rounded = (bits + np.uint32(0x7FFF) + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(values), np.uint32(0x7FC0), rounded).astype(np.uint16)
