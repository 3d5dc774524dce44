"""The golden model: networks, number formats, dumps and their comparison.

The names in ``__all__`` are the public API; see docs/api.md. Everything else may change.
"""

from .errors import Macc9Error, Macc9Warning
from .forward import run
from .images import read_input
from .loading import load
from .network import Layer, Network

__all__ = ["Layer", "Macc9Error", "Macc9Warning", "Network", "load", "read_input", "run"]
