"""The register map and the error codes: one table for the RTL, the C header and the manual."""

from enum import IntEnum, IntFlag

__all__ = ["IDENTITY", "VERSION", "Control", "ErrorCode", "Register", "Status"]

IDENTITY = int.from_bytes(b"mac9", "big")
VERSION = 1
"""Of the registers, the descriptors and the memory image together."""
DEFAULT_TIMEOUT = 1 << 20


class Register(IntEnum):
    """Byte offsets of the 32-bit registers."""

    IDENTITY = 0x00
    VERSION = 0x04
    BUILD = 0x08
    CONTROL = 0x0C
    STATUS = 0x10
    ERROR = 0x14
    IRQ_ENABLE = 0x18
    TIMEOUT = 0x1C
    BASE = 0x20
    SIZE = 0x24
    WRITABLE = 0x28
    PROGRAM = 0x2C
    COUNT = 0x30
    POSITION = 0x34
    LAYER = 0x38
    CYCLES = 0x3C
    READ_CYCLES = 0x40
    WRITE_CYCLES = 0x44


class Control(IntFlag):
    START = 1
    ABORT = 2


class Status(IntFlag):
    BUSY = 1
    DONE = 2
    ERROR = 4


class ErrorCode(IntEnum):
    """Why a run stopped. Of two causes on one clock, the lower code is kept."""

    NONE = 0
    SETUP = 1
    READ_RESPONSE = 2
    WRITE_RESPONSE = 3
    CHECKSUM = 4
    WRONG_BUILD = 5
    KIND = 6
    READ_RANGE = 7
    WRITE_RANGE = 8
    NO_RESPONSE = 9
    STALLED = 10
    ABORTED = 11

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    ErrorCode.NONE: "no error",
    ErrorCode.SETUP: "an address or size in the registers is misaligned or too large",
    ErrorCode.READ_RESPONSE: "the bus answered a read with SLVERR or DECERR",
    ErrorCode.WRITE_RESPONSE: "the bus answered a write with SLVERR or DECERR",
    ErrorCode.CHECKSUM: "a descriptor is damaged",
    ErrorCode.WRONG_BUILD: "a descriptor was compiled for another build of the core",
    ErrorCode.KIND: "a descriptor has an unknown kind",
    ErrorCode.READ_RANGE: "a read would leave the image",
    ErrorCode.WRITE_RANGE: "a write would leave the writable part of the image",
    ErrorCode.NO_RESPONSE: "the bus did not answer within the timeout",
    ErrorCode.STALLED: "the transfers of a descriptor do not match its command",
    ErrorCode.ABORTED: "software aborted the run",
}
