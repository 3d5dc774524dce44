"""Small functions that LLVM compiles on the spot, for kernels and Python to call by their address.

Numba takes seconds for each variant of a kernel. These take tens of milliseconds, so each list of steps
can have code of its own.
"""

import ctypes
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from .compiling import compiling
from .values import I64, Pointer, Value, alike, builder, emit

_libraries: list[Any] = []
_numbers = itertools.count()


def link(body: Callable[..., None], pointers: Sequence[Any], numbers: int) -> int:
    """The address of ``body``, whose arguments are pointers to these types and then so many integers."""
    name = f"macc9_linked_{next(_numbers)}"
    with compiling, global_compiler_lock:
        library = cpu_target.target_context.codegen().create_library(name)
        module = library.create_ir_module(name)
        function = ir.Function(
            module, ir.FunctionType(ir.VoidType(), [I64] * (len(pointers) + numbers)), name
        )
        token = builder.set(ir.IRBuilder(function.append_basic_block()))
        try:
            arguments = [Value(argument) for argument in function.args]
            body(*map(pointer_at, arguments, pointers), *arguments[len(pointers) :])
            builder.get().ret_void()
        finally:
            builder.reset(token)
        library.add_ir_module(module)
        _libraries.append(library)
        return library.get_pointer_to_function(name)


def pointer_at(address: Value, element: Any) -> Pointer:
    return Pointer(emit("inttoptr", address.code, element.as_pointer()).code)


def call_linked(address: Value, *arguments: Pointer | Value | int) -> None:
    """From generated code."""
    codes = [
        emit("ptrtoint", argument.code, I64).code if isinstance(argument, Pointer) else alike(argument)[0]
        for argument in arguments
    ]
    signature = ir.FunctionType(ir.VoidType(), [I64] * len(codes))
    emit("call", emit("inttoptr", address.code, signature.as_pointer()).code, codes)


def from_python(address: int, arguments: int) -> Callable[..., None]:
    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * arguments)(address)
