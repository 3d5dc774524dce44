"""Reading and writing the files in which hardware engineers keep layers. See docs/dumps.md."""

from .contents import Precision
from .layout import Layout
from .naming import convolutions, pick_layers
from .options import DumpOptions
from .reading.reader import read_dump, read_pair
from .result import Dump, DumpLayer, LengthFault
from .writing.writer import DumpWriter, write_dump

__all__ = [
    "Dump",
    "DumpLayer",
    "DumpOptions",
    "DumpWriter",
    "Layout",
    "LengthFault",
    "Precision",
    "convolutions",
    "pick_layers",
    "read_dump",
    "read_pair",
    "write_dump",
]
