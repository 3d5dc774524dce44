"""Growing a network one layer at a time, with shapes and limits checked on the way."""

import math
from collections.abc import Sequence
from typing import Any

from ..errors import Macc9Error
from .graph import Input, Layer, Tensor
from .operation import Operation, Shape, format_shape

MAX_LAYERS = 10_000
MAX_VALUES = 1 << 29


def check_size(what: str, shape: Shape) -> None:
    """Refuse an empty tensor, or one too large to be meant."""
    if min(shape, default=1) < 1:
        raise Macc9Error(f"expected {what} of at least one value, found {format_shape(shape)}")
    if math.prod(shape) > MAX_VALUES:
        raise Macc9Error(f"expected {what} of at most {MAX_VALUES:,} values, found {format_shape(shape)}")


class NetworkBuilder:
    """Collects ``inputs`` and ``layers``. The reader that calls it adds the place to its errors."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        for tensor in inputs:
            check_size("an input", tensor.shape)
        self.inputs = tuple(inputs)
        self.layers: list[Layer] = []
        self.tensors: dict[str, Tensor] = {tensor.name: tensor for tensor in inputs}

    def add(
        self,
        name: str,
        operation: Operation,
        inputs: Sequence[str],
        origin: str = "",
        parameter_count: int = 0,
        **more: Any,
    ) -> Layer:
        """``more`` are further fields of the layer, such as its ``encoding``."""
        if len(self.layers) == MAX_LAYERS:
            raise Macc9Error(f"there are too many layers. A network may have at most {MAX_LAYERS:,} layers")
        shape = operation.output_shape(*(self.tensors[source].shape for source in inputs))
        check_size("an output", shape)
        layer = Layer(
            name=name,
            shape=shape,
            index=len(self.layers),
            operation=operation,
            inputs=tuple(inputs),
            origin=origin,
            parameter_count=parameter_count,
            **more,
        )
        self.layers.append(layer)
        self.tensors[name] = layer
        return layer
