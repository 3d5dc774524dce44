"""Descriptors: the 64-bit words in memory that tell the core what to do. See docs/accelerator.md."""

from dataclasses import dataclass
from enum import IntEnum

from ...golden.formats import Arithmetic
from .accelerator import MAX_UPSAMPLE_STRIDE, MAX_UPSAMPLE_WIDTH, AcceleratorConfig
from .command import Transfer, command_bits, pack_fields

__all__ = ["NOTHING", "Descriptor", "Kind", "descriptor_words", "mover_fields"]

ADDRESS_BITS = 28
"""Of every field of a transfer. They count beats, so an image holds less than 2 GiB."""
HEADER_FIELDS = {"kind": 8, "barrier": 8, "layer": 16, "signature": 32}
TRANSFER_WORDS = 2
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


def mover_fields(config: AcceleratorConfig) -> dict[str, int]:
    """The widths of the fields in a command for the mover, from bit 0."""
    fields = {
        "last_column": (MAX_UPSAMPLE_WIDTH - 1).bit_length(),
        "last_row": 16,
        "last_copy": (MAX_UPSAMPLE_STRIDE - 1).bit_length(),
    }
    arithmetic = config.engine.arithmetic
    if not isinstance(arithmetic, Arithmetic):
        return fields | {"leaky": 1}
    multipliers = dict.fromkeys(("positive", "negative"), arithmetic.multiplier_bits)
    return fields | {"shift": 8, "zero_point": arithmetic.data.bits} | multipliers


def descriptor_words(config: AcceleratorConfig) -> int:
    bits = max(command_bits(config.engine), sum(mover_fields(config).values()))
    return FIRST_COMMAND_WORD + -(-bits // 64) + 1


@dataclass(frozen=True)
class Descriptor:
    """One job: a command, and the transfers of its three streams, in beats from the image's start.

    With ``barrier`` the job starts only when everything before it is in memory.
    """

    kind: int
    layer: int
    barrier: bool
    command: int
    input: Transfer
    weights: Transfer
    output: Transfer

    def encode(self, config: AcceleratorConfig) -> bytes:
        header = {"kind": self.kind, "barrier": self.barrier, "layer": self.layer}
        words = [pack_fields(HEADER_FIELDS, header | {"signature": config.signature})]
        for transfer in (self.input, self.weights, self.output):
            words += [transfer.start | transfer.beats << 32, transfer.count | transfer.pitch << 32]
        words += [self.command >> 64 * n & _WORD for n in range(descriptor_words(config) - 1 - len(words))]
        checksum = CHECKSUM_SEED
        for word in words:
            mixed = checksum ^ word
            checksum = (mixed << 1 | mixed >> 63) & _WORD
        return b"".join(word.to_bytes(8, "little") for word in (*words, checksum))
