"""Descriptors: the 64-bit words in memory that tell the core what to do. See docs/accelerator.md."""

from dataclasses import dataclass
from enum import IntEnum

from amaranth import signed
from amaranth.lib import data

from ...golden.formats import Arithmetic
from .accelerator import MAX_UPSAMPLE_STRIDE, MAX_UPSAMPLE_WIDTH, AcceleratorConfig
from .command import Transfer, command_bits, pack
from .units import TABLE_BITS, Unit

__all__ = ["NOTHING", "Descriptor", "Kind", "built_kinds", "descriptor_words", "mover_layout"]

ADDRESS_BITS = 28
"""Of every field of a transfer. They count beats, so an image holds less than 2 GiB."""
HEADER = data.StructLayout({"kind": 8, "barrier": 1, "slack": 7, "layer": 16, "signature": 32})
MAX_SLACK = (1 << HEADER["slack"].width) - 1
STORED_TRANSFER = data.FlexibleLayout(
    128, {name: data.Field(ADDRESS_BITS, 32 * place) for place, name in enumerate(Transfer._fields)}
)
TRANSFER_WORDS = STORED_TRANSFER.size // 64
FIRST_COMMAND_WORD = 1 + 3 * TRANSFER_WORDS
CHECKSUM_SEED = 0x6D61_6339
NOTHING = Transfer(0, 0, 0, 0)

_WORD = (1 << 64) - 1


class Kind(IntEnum):
    """Which unit takes the streams. All but the first belong to the mover."""

    ENGINE = 1
    COPY = 2
    UPSAMPLE = 3
    ADD = 4
    ADD_ACTIVATE = 5
    LOAD_TABLES = 6
    TABLE_SUM = 7
    PLANE_AVERAGE = 8


KIND_BITS = max(Kind).bit_length()
PLANE_BEAT_BITS = 20
_UNIT_OF = {
    Kind.LOAD_TABLES: Unit.TABLE_SUM,
    Kind.TABLE_SUM: Unit.TABLE_SUM,
    Kind.PLANE_AVERAGE: Unit.PLANE_AVERAGE,
}


def built_kinds(config: AcceleratorConfig) -> list[Kind]:
    return [kind for kind in Kind if kind not in _UNIT_OF or _UNIT_OF[kind] in config.engine.units]


def mover_layout(config: AcceleratorConfig) -> data.StructLayout:
    """A command for the mover."""
    fields = {
        "last_column": (MAX_UPSAMPLE_WIDTH - 1).bit_length(),
        "last_row": 16,
        "last_copy": (MAX_UPSAMPLE_STRIDE - 1).bit_length(),
    }
    arithmetic = config.engine.arithmetic
    if not isinstance(arithmetic, Arithmetic):
        return data.StructLayout(fields | {"leaky": 1})
    multipliers = dict.fromkeys(("positive", "negative"), signed(arithmetic.multiplier_bits))
    fields |= {"shift": 8, "zero_point": signed(arithmetic.data.bits)} | multipliers
    units = config.engine.units
    if Unit.TABLE_SUM in units:
        fields |= {"alone": 1, "ties": 2} | dict.fromkeys(("offset", "low", "high"), signed(TABLE_BITS + 1))
    if Unit.PLANE_AVERAGE in units:
        fields |= {"last_beat": PLANE_BEAT_BITS, "last_values": config.engine.beat_values}
        fields |= {"unsigned_input": 1, "unsigned_output": 1} if Unit.UNSIGNED in units else {}
    return data.StructLayout(fields)


def descriptor_words(config: AcceleratorConfig) -> int:
    bits = max(command_bits(config.engine), mover_layout(config).size)
    return FIRST_COMMAND_WORD + -(-bits // 64) + 1


def _words(number: int, count: int) -> list[int]:
    return [number >> 64 * n & _WORD for n in range(count)]


@dataclass(frozen=True)
class Descriptor:
    """One job: a command, and the transfers of its three streams, in beats from the image's start.

    With ``barrier`` the job starts only when everything before it is in memory, but for the
    latest ``slack`` jobs. A core that ignores ``slack`` gives the same results.
    """

    kind: int
    layer: int
    barrier: bool
    command: int
    input: Transfer
    weights: Transfer
    output: Transfer
    slack: int = 0

    def encode(self, config: AcceleratorConfig) -> bytes:
        header = {"kind": self.kind, "barrier": self.barrier, "slack": self.slack, "layer": self.layer}
        words = [pack(HEADER, header | {"signature": config.signature})]
        for transfer in (self.input, self.weights, self.output):
            words += _words(pack(STORED_TRANSFER, transfer._asdict()), TRANSFER_WORDS)
        words += _words(self.command, descriptor_words(config) - 1 - len(words))
        checksum = CHECKSUM_SEED
        for word in words:
            mixed = checksum ^ word
            checksum = (mixed << 1 | mixed >> 63) & _WORD
        return b"".join(word.to_bytes(8, "little") for word in (*words, checksum))
