"""Compiling a kernel once for each set of argument types, and keeping it on disk."""

import hashlib
import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from types import FunctionType
from typing import Any

import numba

from ...geometry import Array
from .target import CPU

Kernel = Callable[..., Any]

# Kernels allocate nothing, so they need no reference counts.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

helper = numba.njit(no_cpython_wrapper=True, **_OPTIONS)
"""Decorates a function that only kernels call."""

_kernels: dict[tuple[Any, ...], Kernel] = {}
compiling = threading.Lock()

if hasattr(os, "register_at_fork"):
    # A child forked in mid-compilation would inherit Numba's locks, held for ever.
    os.register_at_fork(
        before=compiling.acquire, after_in_parent=compiling.release, after_in_child=compiling.release
    )


def read_only(array: Array) -> Array:
    """``array`` in the one form that kernels are compiled to read, whatever its flags and strides."""
    view = (array if array.flags.aligned else array.copy()).ravel()
    view.flags.writeable = False
    return view


def call(function: Kernel, *arguments: Any) -> Any:
    """Call the compiled form of ``function``."""
    return compiled(function, arguments)(*arguments)


def compiled(function: Kernel, arguments: Sequence[Any]) -> Kernel:
    """The form of ``function`` for arguments of these types."""
    key = (function, *(getattr(argument, "dtype", type(argument)) for argument in arguments))
    if key not in _kernels:
        with compiling:
            if key not in _kernels:
                _kernels[key] = _compile(function, arguments)
    return _kernels[key]


def _compile(function: Kernel, arguments: Sequence[Any]) -> Kernel:
    signature = tuple(numba.typeof(argument) for argument in arguments)
    # Numba names a cache file after the function, and watches only the function's own source file.
    # A name for each variant also keeps processes from racing to number the entries of one index.
    variant = hashlib.sha256(repr((_sources(), CPU, signature)).encode()).hexdigest()[:16]
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = f"{function.__name__}_{variant}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(copy).compile(signature)
    except (RuntimeError, OSError, EOFError, UnpicklingError):
        # No folder is writable, the disk is full, or the cached file is damaged.
        return numba.njit(**_OPTIONS)(copy).compile(signature)


@cache
def _sources() -> list[bytes]:
    here = Path(__file__).parent
    shared = (here.parent / name for name in ("plan.py", "sigmoid.py"))
    return [path.read_bytes() for path in (*sorted(here.glob("*.py")), *shared)]
