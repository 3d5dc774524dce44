"""Weights and test vectors for a design of the user's own. See docs/export.md."""

from .vectors import EXPORT_FORMS, Export, export_vectors

__all__ = ["EXPORT_FORMS", "Export", "export_vectors"]
