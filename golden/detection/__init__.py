"""From a network's outputs to objects and classes."""

from .objects import Detection, classify, find_objects, heads

__all__ = ["Detection", "classify", "find_objects", "heads"]
