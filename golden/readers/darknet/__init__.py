"""Darknet's cfg and weights files, read into a network."""

from .dialect import DIALECTS
from .reader import read_darknet
from .weights import write_weights

__all__ = ["DIALECTS", "read_darknet", "write_weights"]
