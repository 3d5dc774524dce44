"""Where each value of a tensor lies in the beats of a stream."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...golden.dumps import Layout
from ...golden.dumps.storage import container_bits
from ...golden.errors import Macc9Error
from ...golden.network import Array, Shape, Tensor
from ..streams import Stream

MAX_LANE_BITS = 64
UNUSED = -1
_MOST_CHOICES = 4


def value_bits(tensor: Tensor) -> int:
    return tensor.encoding.format.bits if tensor.encoding else 32


def lane_order(shape: Shape, layout: Layout, pack: int, channel: int | None = None) -> Array:
    """For each beat and lane, the place of its value in the flat tensor, or ``UNUSED``."""
    places = np.arange(1, math.prod(shape) + 1).reshape(shape)
    stored = layout.store(places if channel is None else places[:, channel : channel + 1]).ravel()
    return np.pad(stored, (0, -len(stored) % pack)).reshape(-1, pack) - 1


def pack_lanes(lanes: Array, bits: int) -> Array:
    """Rows of integers as rows of little-endian bytes, the first in the lowest ``bits``."""
    if bits in (8, 16, 32, 64):
        return lanes.astype(f"<u{bits // 8}").view(np.uint8)
    raw = lanes.astype("<u8")[..., None].view(np.uint8)
    spread = np.unpackbits(raw, axis=2, count=bits, bitorder="little")
    return np.packbits(spread.reshape(len(lanes), lanes.shape[1] * bits), axis=1, bitorder="little")


def unpack_lanes(rows: Array, pack: int, bits: int) -> Array:
    """Undo :func:`pack_lanes`, in the narrowest unsigned type."""
    size = container_bits(bits) // 8
    if bits == 8 * size:
        return np.ascontiguousarray(rows[:, : pack * size]).view(f"<u{size}")
    spread = np.unpackbits(rows, axis=1, count=pack * bits, bitorder="little").reshape(len(rows), pack, bits)
    raw = np.zeros((len(rows), pack, size), np.uint8)
    raw[..., : -(-bits // 8)] = np.packbits(spread, axis=2, bitorder="little")
    return raw.view(f"<u{size}")[..., 0]


def _extended(patterns: Array, bits: int, signed: bool) -> Array:
    values, spare = (
        patterns.view(f"{'i' if signed else 'u'}{patterns.itemsize}"),
        8 * patterns.itemsize - bits,
    )
    return values << spare >> spare if spare else values


@dataclass(frozen=True, eq=False)
class Packing:
    """``order`` is as :func:`lane_order` gives it. ``row_beats`` is set if ``last`` ends each row."""

    stream: Stream
    order: Array
    lane_bits: int
    description: str = ""
    is_big_endian: bool = False
    row_beats: int | None = None

    @property
    def count(self) -> int:
        return len(self.order)

    @cached_property
    def marks(self) -> dict[str, Array]:
        """What each beat of a frame holds beside its data."""
        used = self.order != UNUSED
        beats, end = np.arange(self.count), int(np.flatnonzero(used.any(axis=1))[-1]) + 1
        keep = np.ones((self.count, -(-self.stream.data_bits // 8)), np.uint8)
        if self.lane_bits % 8 == 0 and not self.is_big_endian and used[0].all():
            keep[end - 1, : used.shape[1] * self.lane_bits // 8] = used[end - 1].repeat(self.lane_bits // 8)
        return {
            "last": ((beats + 1) % (self.row_beats or end) == 0) & (beats < end),
            "first": beats == 0,
            "keep": np.packbits(keep, axis=1, bitorder="little"),
            "address": beats,
        }

    def lanes(self, values: Array) -> Array:
        """Codes, or the bits of floats, by beat and lane."""
        flat = values.ravel()
        flat = flat.astype(np.float32).view(np.uint32) if flat.dtype.kind == "f" else flat
        return np.append(flat, flat.dtype.type(0))[self.order]

    def beats(self, values: Array) -> Array:
        data = pack_lanes(self.lanes(values), self.lane_bits)
        if self.is_big_endian:
            data = np.pad(data, ((0, 0), (0, self.stream.data_bits // 8 - data.shape[1])))[:, ::-1]
        return self.stream.join(self.count, {"data": data, **self.marks})

    def patterns(self, beats: Array) -> Array:
        """The bits in each lane of these beats."""
        data = beats[:, self.stream.places["data"]]
        return unpack_lanes(
            data[:, ::-1] if self.is_big_endian else data, self.order.shape[1], self.lane_bits
        )

    def read(self, beats: Array, tensor: Tensor, expected: Array) -> Array:
        """The inverse of :meth:`lanes`. A wide lane may have zeros or the sign above its value.

        A lane that is narrower than the type needs no sign if no ``expected`` value is negative.
        """
        patterns = self.patterns(beats)
        if tensor.encoding is None:
            return patterns.astype(np.uint32)
        bits, signed = min(value_bits(tensor), self.lane_bits), tensor.encoding.format.lowest < 0
        signed = signed and (bits == value_bits(tensor) or bool(expected.min() < 0))
        whole = _extended(patterns, self.lane_bits, signed)
        if bits == self.lane_bits:
            return whole
        return np.where(patterns >> bits == 0, _extended(patterns, bits, signed), whole)

    def tensor_of(self, lanes: Array, into: Array) -> None:
        """Put the lanes of a frame's first beats at their places in the flat tensor."""
        order = self.order[: len(lanes)]
        into[order[order != UNUSED]] = lanes[order != UNUSED]


def lane_choices(
    stream: Stream, shape: Shape, bits: int, pack: int | None, width: int | None
) -> list[tuple[int, int, int]]:
    """The ways in which values can fill the data, the likeliest first.

    Each is the values in a beat, the bits of a lane, and the multiple to which a pixel is padded.
    """
    word, ports = stream.data_bits, stream.fields["data"]
    total = math.prod(shape)
    channels = shape[1] if len(shape) == 4 else total
    element = ports[0].lane_bits or (ports[0].width if len(ports) > 1 else None)
    if (
        width is None
        and element
        and bits <= element <= MAX_LANE_BITS
        and (element < 2 * bits or word // element == channels)
    ):
        width = element
    lanes = [width] if width else list(dict.fromkeys((bits, -(-bits // 8) * 8, container_bits(bits))))
    if pack:
        exact = [
            lane
            for lane in (*lanes, *([] if width else [word // pack]))
            if lane * pack == word and lane >= min(lanes)
        ]
        choices = [(pack, lane, 1) for lane in (*exact, *lanes)]
    elif channels * lanes[0] == word or total * lanes[0] == word:
        choices = [(word // lanes[0], lanes[0], 1)]
    else:
        choices = list(_likely(word, lanes, channels, total, is_fixed=bool(width)))
    fitting = [
        one for one in dict.fromkeys(choices) if 0 < one[0] * one[1] <= word and one[1] <= MAX_LANE_BITS
    ]
    if not fitting and not stream.is_input and not width:
        # An output after a ReLU, for one, needs fewer bits than the model's type has.
        fitting = [
            (count, word // count, 1)
            for count in (channels, 1)
            if word % count == 0 and 2 * word >= count * bits
        ]
        fitting = [one for one in fitting if one[1] <= bits and pack in (None, one[0])]
    if not fitting:
        raise Macc9Error(
            f"{stream.name} has {word} bits, which does not fit {pack or 'any number of'} values of "
            f"{lanes[0]} bits. "
            f"A pixel with its {channels} channels needs {channels * lanes[0]}. "
            "Check the model's number format and "
            "the design's parameters, or give --pack and --width"
        )
    return fitting[:_MOST_CHOICES]


def _likely(
    word: int, lanes: list[int], channels: int, total: int, *, is_fixed: bool
) -> Iterator[tuple[int, int, int]]:
    whole = [(word // lane, lane) for lane in lanes if word % lane == 0]
    yield from ((channels, lane, 1) for lane in lanes if -(-channels * lane // 8) * 8 == word)
    for pack, lane in whole:
        if channels % pack == 0 or (pack % channels == 0 and total % pack == 0):
            yield pack, lane, 1
    if not is_fixed and word % channels == 0 and word // channels >= lanes[0]:
        yield channels, word // channels, 1
    yield from ((channels, lane, 1) for lane in lanes)
    for pack, lane in whole:
        yield pack, lane, 1
        if channels % pack and pack < channels < total:
            yield pack, lane, pack
    if not is_fixed and word >= lanes[0]:
        yield 1, word, 1
