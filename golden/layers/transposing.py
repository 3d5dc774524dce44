"""An operation that is stated in another layout than that of its tensors."""

from dataclasses import dataclass

from ..formats.steps import Bounds
from ..network import Array, Shape
from .wrapping import Wrapped


@dataclass(frozen=True, eq=False)
class Rearranged(Wrapped):
    """The operations ``before`` and ``after`` only transpose or reshape."""

    @property
    def moves_values(self) -> bool:
        return self.inner.moves_values

    def output_shape(self, *shapes: Shape) -> Shape:
        shape = super().output_shape(*shapes)
        for step in self.after:
            shape = step.output_shape(shape)
        return shape

    def result_bounds(self, inputs: list[Bounds], *shapes: Shape) -> Bounds:
        return self.inner.result_bounds(inputs, *self._shapes(shapes))

    def from_core(self, result: Array) -> Array:
        return self._leave(self.inner.from_core(result))

    def stages(self, *inputs: Array) -> dict[str, Array]:
        return {name: self._leave(values) for name, values in super().stages(*inputs).items()}
