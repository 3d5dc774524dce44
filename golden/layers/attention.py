"""Darknet's spatial attention module."""

from dataclasses import dataclass, field

from ..network import Array, Operation, Shape
from ..network.operation import Gradients
from .activation import Activation
from .elementwise import Eltwise

_PRODUCT = Eltwise("prod")


@dataclass(frozen=True, eq=False)
class SpatialAttention(Operation):
    """``activation(first * second)``, for two tensors of one shape."""

    activation: Activation = field(default_factory=Activation)

    @property
    def kind(self) -> str:
        return "sam"

    def output_shape(self, *shapes: Shape) -> Shape:
        return _PRODUCT.output_shape(*shapes)

    def reference(self, *inputs: Array) -> Array:
        return self.activation.reference(_PRODUCT.reference(*inputs))

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        product = _PRODUCT.reference(*inputs)
        return _PRODUCT.backward(self.activation.backward(gradient, output, product).first, product, *inputs)

    def describe(self) -> str:
        return self.activation.name
