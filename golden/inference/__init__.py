"""``macc9 infer``: from a design's input, weights and dump to its description. See docs/infer.md."""

from .interface import infer
from .result import Inference, InferredLayer

__all__ = ["Inference", "InferredLayer", "infer"]
