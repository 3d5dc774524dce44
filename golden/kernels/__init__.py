"""Tuned kernels that give the bits of the plain NumPy definitions.

``floating``, ``integer`` and ``pooling`` are the entry points. Each returns None for work that it
leaves to NumPy, and imports ``native``, and with it Numba, only for work that it takes. ``pieces``
speeds up what stays in NumPy.
"""
