"""A bench for any design that takes and gives streams: it moves beats, and judges no value."""

from .bench import StreamBench
from .rtl import Module, Port, Rtl, read_module
from .traffic import CLOCK_NS, NEVER, Pauses, Record, Segment, Traffic, Transfers
from .wiring import Access, Stream, Wiring

__all__ = [
    "CLOCK_NS",
    "NEVER",
    "Access",
    "Module",
    "Pauses",
    "Port",
    "Record",
    "Rtl",
    "Segment",
    "Stream",
    "StreamBench",
    "Traffic",
    "Transfers",
    "Wiring",
    "read_module",
]
