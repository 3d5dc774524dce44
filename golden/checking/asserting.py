"""Assertions for a user's own cocotb or pytest bench."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import Macc9Error
from ..network import Array, Inputs, Network, Tensor, format_shape
from .comparison import Outputs, check, find_layer
from .coverage import with_precision
from .diagnosis.tracing import Step
from .inquiry import Inquiry
from .measuring.reading import Observed, in_our_order
from .measuring.tolerance import Tolerance
from .result import Label, Result

_CHANNELS_IN_MESSAGE = 3


class Mismatch(AssertionError):
    """The outputs differ from the golden model's. The message is the diagnosis; ``result`` has the rest."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        trace = self.result.trace
        return "\n".join([str(self.result), *(trace.lines(_CHANNELS_IN_MESSAGE) if trace else ())])


def _passed(result: Result) -> Result:
    __tracebackhide__ = True
    if not result.match:
        raise Mismatch(result)
    return result


def assert_matches(
    network: Network,
    inputs: Inputs,
    actual: Outputs,
    *,
    atol: float = 0,
    rtol: float = 0,
    ulp: int = 0,
    layers: str | None = None,
) -> Result:
    """As :func:`check`, but raise :class:`Mismatch` unless every layer matches."""
    __tracebackhide__ = True
    return _passed(check(network, inputs, actual, atol=atol, rtol=rtol, ulp=ulp, layers=layers))


def assert_layer_matches(
    network: Network,
    layer: Label,
    layer_input: ArrayLike | Sequence[ArrayLike],
    actual: ArrayLike,
    *,
    atol: float = 0,
    rtol: float = 0,
    ulp: int = 0,
) -> Result:
    """Check one layer, by number or name, on a stimulus of the bench's own. Raises :class:`Mismatch`.

    ``layer_input`` has the size of the layer's input, in CHW order; for a layer with several inputs it
    is a list of them. In a quantised network, integers are codes and floats are real values.
    """
    __tracebackhide__ = True
    one, inquiry = find_layer(network, layer), Inquiry(Tolerance(atol, rtol, ulp))
    if not network.has_weights:
        raise Macc9Error(f"{network.source}: expected a weights file too, found none")
    given: Any = (
        layer_input if len(one.inputs) > 1 and isinstance(layer_input, list | tuple) else [layer_input]
    )
    if len(given) != len(one.inputs):
        raise Macc9Error(
            f"layer {one.label}: expected a list of {len(one.inputs)} inputs, found {len(given)}"
        )
    known = {
        name: _stimulus(network.tensors[name], values) for name, values in zip(one.inputs, given, strict=True)
    }
    with np.errstate(all="ignore"):
        expected = one.operation.forward(*(known[name] for name in one.inputs))
    step = with_precision(
        Step.measured(one, expected, Observed.given(actual, one), inquiry.tolerance), expected
    )
    return _passed(inquiry.answer([step], network, given_tensors=known))


def _stimulus(tensor: Tensor, given: ArrayLike) -> Array:
    values, shape = in_our_order(np.asarray(given), tensor), tensor.shape[1:]
    is_other_shape = values.ndim >= len(shape) > 1 and values.shape[-len(shape) :] != shape
    if (
        values.dtype.kind not in "fiub"
        or values.size == 0
        or values.size % math.prod(shape)
        or is_other_shape
    ):
        raise Macc9Error(
            f"expected numbers of shape {format_shape(shape)} for {tensor.name}, "
            f"found {values.dtype} of {format_shape(values.shape)}"
        )
    values = values.reshape(-1, *shape)
    if tensor.encoding is None or values.dtype.kind == "f":
        return tensor.encode(values.astype(np.float32 if tensor.encoding is None else np.float64))
    format = tensor.encoding.format
    if not -format.highest - 1 <= values.min() <= values.max() <= format.highest:
        raise Macc9Error(
            f"expected signed codes of {format} for {tensor.name}, found {values.min()} to {values.max()}"
        )
    return values.astype(format.dtype)
