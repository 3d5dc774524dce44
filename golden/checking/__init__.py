"""Comparing layer outputs with the golden model, and naming the fault. See docs/checking.md."""

from .comparison import check
from .result import Result, Row

__all__ = ["Result", "Row", "check"]
