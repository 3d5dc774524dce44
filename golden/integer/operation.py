"""What all integer operations share: a list of steps that ends in the output's format."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self, cast

import numpy as np

from ..errors import Macc9Error
from ..formats import Codes, FixedFormat
from ..formats.steps import Bounds, Shift, Step, Steps, Table, run_steps, tables_in
from ..layers import Activation
from ..network import Operation, Shape, format_shape
from ..network.operation import Constants


@dataclass(frozen=True, eq=False, kw_only=True)
class IntegerOperation(Operation):
    """``rescale(accumulate(inputs))``. The ``steps`` must leave values that ``output_format`` holds.

    ``activation`` only informs: it names what the steps already do.
    """

    steps: Steps
    output_format: FixedFormat
    activation: Activation = field(default_factory=Activation)

    @property
    def is_integer(self) -> bool:
        return True

    @abstractmethod
    def accumulate(self, *inputs: Codes) -> Codes:
        """The values that ``steps`` act on, with their channels on axis 1."""

    @property
    @abstractmethod
    def input_formats(self) -> tuple[FixedFormat, ...]: ...

    @property
    @abstractmethod
    def places(self) -> dict[str, Steps]:
        """Every list of steps, in the order in which they act. The last is ``sum``, which is ``steps``."""

    @abstractmethod
    def with_steps(self, change: Callable[[Step], Step]) -> Self:
        """The same operation with ``change`` applied to the steps of every place."""

    @abstractmethod
    def sum_bounds(self, *shapes: Shape) -> Bounds:
        """Bounds on what :meth:`accumulate` gives for any inputs of these shapes."""

    @abstractmethod
    def place_shapes(self, *shapes: Shape) -> list[Shape]:
        """The shape that each of :attr:`places` acts on, for inputs of these shapes."""

    def check_tables(self, *shapes: Shape) -> None:
        for (place, steps), shape in zip(self.places.items(), self.place_shapes(*shapes), strict=True):
            probe = np.zeros((1, *shape[1:2], *[1] * (len(shape) - 2)), np.int64)
            with suppress(ValueError):
                if np.broadcast_shapes(run_steps(steps, probe).shape, shape) == shape:
                    continue
            raise Macc9Error(
                f"{place}: a table does not fit the shape {format_shape(shape[1:])}. "
                "Give one value for each channel"
            )

    def rescale(self, sums: Codes) -> Codes:
        return run_steps(self.steps, sums).astype(self.output_format.dtype)

    def tables(self) -> dict[str, Table]:
        return tables_in(tuple(step for steps in self.places.values() for step in steps))

    def with_table(self, name: str, values: Codes) -> Self:
        """The same operation with other values in the table of that name."""

        def change(table: Table) -> Table:
            return replace(table, values=values) if table.name == name else table

        return self.with_steps(lambda step: step.with_tables(change))

    def constants(self) -> Constants:
        found: Constants = {}
        for step in self.steps:
            if isinstance(step, Shift):
                found |= {"shift": step.bits} if isinstance(step.bits, int) else {}
                found["rounding"] = str(step.rounding)
        return found | {"overflow": str(self.output_format.overflow), "activation": self.activation.name}


def as_integer(operation: Operation) -> IntegerOperation | None:
    return cast(IntegerOperation, operation) if operation.is_integer else None
