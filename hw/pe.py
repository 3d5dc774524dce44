"""An import path that is kept for users. The code is in ``hw.circuits.pe``."""

from .circuits.pe import FixedPE, FixedPEPair, FloatPE, processing_element

__all__ = ["FixedPE", "FixedPEPair", "FloatPE", "processing_element"]
