"""Weights and test vectors for a design of the user's own. See docs/export.md."""

from .vectors import Export, export

__all__ = ["Export", "export"]
