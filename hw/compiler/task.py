"""A layer as the engine sees it: one image, a window, and what happens to each sum."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ...golden.formats import Arithmetic, FixedFormat
from ...golden.formats.steps import Lookup, Steps, run_steps
from ...golden.geometry import Window
from ...golden.integer import IntegerConvolution
from ...golden.layers import Activation, Convolution
from ...golden.layers.activation import LEAKY_SLOPE
from ...golden.network import Array, Operation, Shape
from ..spec.command import LOWEST_FLOAT, FloatActivation
from ..spec.engine import TAPS, EngineConfig
from .finishing import Finishing

__all__ = ["FloatTask", "IntegerTask", "PoolTask", "Task"]


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """``operation`` on one image of ``input_shape`` (channels, rows, columns).

    For a connected layer, ``window`` covers the whole image. If ``pooled``, the output is the largest
    of each 2x2 pixels.
    """

    operation: Operation
    input_shape: Shape
    window: Window
    filters: int
    groups: int
    pooled: bool = field(default=False, kw_only=True)

    is_pool = False

    @property
    def is_pointwise(self) -> bool:
        """Whether the nine taps are nine channels."""
        return not self.is_pool and self.window.size == (1, 1)

    @property
    def output_shape(self) -> Shape:
        rows, columns = self.window.output_size((1, *self.input_shape))
        return self.filters, rows >> self.pooled, columns >> self.pooled

    @property
    def kernel_passes(self) -> int:
        """Passes that cover the window once."""
        return -(-math.prod(self.window.size) // TAPS)

    @property
    def tables(self) -> Array | None:
        """The bytes of one table for all filters, or of one for each."""
        return None

    def table_count(self, filters: int) -> int:
        """The tables of a job with so many filters."""
        return 0 if self.tables is None else min(len(self.tables), filters)

    @property
    @abstractmethod
    def host_part(self) -> str:
        """What the engine leaves undone, in words; empty if nothing."""

    @abstractmethod
    def finish_on_host(self, values: Array) -> Array:
        """Apply :attr:`host_part` to the engine's output, (N, all channels, rows, columns)."""

    @abstractmethod
    def settings(self, config: EngineConfig) -> dict[str, int]:
        """The fields of a command that say how to compute, rather than where."""

    def parameters(self) -> tuple[Array, dict[str, Array]]:
        """The weights, and the fields of the filters' records."""
        raise NotImplementedError


def _as_codes(stored: Array, settings: Mapping[str, int]) -> Array:
    return stored.astype(f"u{stored.itemsize}") if settings.get("unsigned_output") else stored


def _listed(steps: Steps) -> str:
    return f"step{'s' * (len(steps) > 1)} " + ", ".join(f"'{step}'" for step in steps) if steps else ""


@dataclass(frozen=True, eq=False)
class PoolTask(Task):
    """``output`` is the format of the result, after any ``host_steps``, or None in float."""

    output: FixedFormat | None = None
    host_steps: Steps = ()
    more_settings: Mapping[str, int] = field(default_factory=dict)

    is_pool = True

    @property
    def host_part(self) -> str:
        return _listed(self.host_steps)

    def finish_on_host(self, values: Array) -> Array:
        codes = _as_codes(values, self.more_settings)
        return run_steps(self.host_steps, codes).astype(self.output.dtype) if self.output else values

    def settings(self, config: EngineConfig) -> dict[str, int]:
        formats = config.arithmetic
        lowest = formats.data.limits[0] if isinstance(formats, Arithmetic) else LOWEST_FLOAT
        return {"pool": 1, "pad_value": lowest, **self.more_settings}


@dataclass(frozen=True, eq=False)
class IntegerTask(Task):
    operation: IntegerConvolution
    finishing: Finishing

    @property
    def host_part(self) -> str:
        name = self.operation.activation.name
        match self.finishing.host_steps:
            case (Lookup(),) if name != "linear":
                return f"activation ({name})"
        return _listed(self.finishing.host_steps)

    def finish_on_host(self, values: Array) -> Array:
        codes = _as_codes(values, self.finishing.more_settings)
        return run_steps(self.finishing.host_steps, codes).astype(self.operation.output_format.dtype)

    def settings(self, config: EngineConfig) -> dict[str, int]:
        return self.finishing.settings

    @property
    def tables(self) -> Array | None:
        return self.finishing.tables

    def parameters(self) -> tuple[Array, dict[str, Array]]:
        return self.operation.weights, self.finishing.records


def float_activation(activation: Activation) -> FloatActivation | None:
    """The finisher's setting that gives the activation's bits, if there is one."""
    if activation.slope is None:
        return {"linear": FloatActivation.LINEAR, "relu6": FloatActivation.RELU6}.get(activation.name)
    slope = np.asarray(activation.slope, np.float64)
    if np.all(slope == LEAKY_SLOPE):
        return FloatActivation.LEAKY
    return FloatActivation.SLOPE if np.all(slope == slope.astype(np.float32)) else None


@dataclass(frozen=True, eq=False)
class FloatTask(Task):
    operation: Convolution

    @property
    def host_part(self) -> str:
        if self.operation.separate_norm is not None:
            return "unfused batch norm, bias and activation"
        activation = self.operation.activation
        return f"activation ({activation.name})" if float_activation(activation) is None else ""

    def finish_on_host(self, values: Array) -> Array:
        if not self.host_part:
            return values
        with np.errstate(all="ignore"):
            if self.operation.separate_norm is not None:
                values = self.operation.add_bias(values)
            return self.operation.activation.reference(values)

    def settings(self, config: EngineConfig) -> dict[str, int]:
        operation = self.operation
        # A sum of one product adds nothing to it, so for 1x1 both orders are one chain.
        chained = operation.order == "gemm" or math.prod(operation.window.size) == 1
        activation = None if self.host_part else float_activation(operation.activation)
        return {"chained": chained, "activation": activation or FloatActivation.LINEAR}

    def parameters(self) -> tuple[Array, dict[str, Array]]:
        (weights, bias), slope = self.operation.fused, self.operation.activation.slope
        values = {
            "bias": bias if self.operation.separate_norm is None else 0,
            "slope": 0 if slope is None else slope,
        }
        return weights, {
            name: np.broadcast_to(np.asarray(value, np.float32).ravel(), len(weights)).view(np.uint32)
            for name, value in values.items()
        }
