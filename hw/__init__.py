"""The hardware, in Amaranth: the PE, the engine and the accelerator, their Verilog and their synthesis.

``__init__.pyi`` lists the public API, and docs/api.md explains it. Everything else may change.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
