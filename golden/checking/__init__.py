"""Comparing layer outputs with the golden model, and naming the fault. See docs/checking.md."""

from .asserting import Mismatch, assert_layer_matches, assert_matches
from .comparison import check
from .result import Result, Row
from .two_dumps import compare

__all__ = ["Mismatch", "Result", "Row", "assert_layer_matches", "assert_matches", "check", "compare"]
