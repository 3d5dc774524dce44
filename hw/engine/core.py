"""An import path that is kept for users. The code is in ``hw.circuits.engine.core``."""

from ..circuits.engine.core import Engine

__all__ = ["Engine"]
