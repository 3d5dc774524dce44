"""The golden model: networks, number formats, dumps and their comparison.

``__init__.pyi`` lists the public API, and docs/api.md explains it. Everything else may change.
"""

import lazy_loader

# Each name is imported on first use: a simulator starts Python anew, and needs almost none of them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
