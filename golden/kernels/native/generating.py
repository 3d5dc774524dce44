"""Functions that run once, at compile time, and leave vector code in the kernel that calls them.

Python's own ``for`` and ``if`` unroll and select that code. ``loop`` and ``branches`` act at run time.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .values import I64, Pointer, Value, alike, builder, emit


def generated(result: Any = types.void) -> Callable[[Callable[..., Any]], Any]:
    """Make a Numba intrinsic. ``result`` is its Numba type, or a function from its arguments' types to that.

    Numbers arrive as :class:`Value`, arrays as :class:`Pointer`, and named tuples hold the same.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        def generate(context: Any, instructions: Any, signature: Any, arguments: Any) -> Any:
            token = builder.set(instructions)
            try:
                given = zip(signature.args, arguments, strict=True)
                value = function(*(_wrap(context, kind, code) for kind, code in given))
            finally:
                builder.reset(token)
            return None if value is None else value.code

        def infer(typing: Any, *kinds: Any) -> Any:
            return (result if isinstance(result, types.Type) else result(*kinds))(*kinds), generate

        names = ("typing", *inspect.signature(function).parameters)
        parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
        vars(infer)["__signature__"] = inspect.Signature(parameters)
        return intrinsic(infer)

    return decorate


def _wrap(context: Any, kind: Any, code: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        fields = zip(kind, cgutils.unpack_tuple(builder.get(), code, len(kind)), strict=True)
        return kind.instance_class(*(_wrap(context, *field) for field in fields))
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder.get(), code)
        return Pointer(array.data, Value(array.nitems))
    return Pointer(code) if isinstance(kind, types.CPointer) else Value(code)


def loop(start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
    """Yield once. The code generated meanwhile runs for each number in that range."""
    with cgutils.for_range_slice(builder.get(), *alike(start, stop, step)) as (index, _):
        yield Value(index)


def branches(condition: Value | bool) -> Iterator[bool]:
    """Yield True, then False. The code generated for each runs when ``condition`` has that value."""
    with builder.get().if_else(*alike(condition)) as blocks:
        for outcome, block in zip((True, False), blocks, strict=True):
            with block:
                yield outcome


class Registers:
    """Variables that outlive a loop or a branch. LLVM keeps them in registers as far as those go."""

    def __init__(self, values: list[Value]) -> None:
        self.slots = [cgutils.alloca_once(builder.get(), value.code.type) for value in values]
        self.write(values)

    def read(self) -> list[Value]:
        return [emit("load", slot) for slot in self.slots]

    def write(self, values: list[Value]) -> None:
        for slot, value in zip(self.slots, values, strict=True):
            emit("store", value.code, slot)

    def add(self, values: list[Value]) -> None:
        self.write([a + b for a, b in zip(self.read(), values, strict=True)])


@generated(lambda array, index: types.CPointer(array.dtype))
def address(array: Pointer, index: Value) -> Pointer:
    """A pointer to ``array[index]``. Indexing a pointer has no test for negatives, so loops vectorise."""
    return array + index


@generated(types.int64)
def take_task(counter: Pointer) -> Value:
    """Count ``counter[0]`` up atomically, and return what it was."""
    return emit("atomic_rmw", "add", counter.code, I64(1), "monotonic")
