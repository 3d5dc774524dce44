"""A network: named tensors, each an input or the result of one operation."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from ..formats import Encoding
from .operation import Array, Operation, Shape


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """How a picture becomes an input: ``(resize(byte / divisor) - mean) * scale``.

    ``mean`` broadcasts against (C, H, W), in the network's channel order.
    """

    resize: Literal["stretch", "letterbox"] = "stretch"
    divisor: float = 255.0
    mean: Array | None = None
    scale: float = 1.0
    channel_order: Literal["rgb", "bgr"] = "rgb"


@dataclass(frozen=True, eq=False, kw_only=True)
class Tensor:
    """``name`` is unique, and is the key in dumps. ``shape`` has the batch axis first.

    With no ``encoding`` the tensor holds float32 values.
    """

    name: str
    shape: Shape
    encoding: Encoding | None = None

    def encode(self, values: Array) -> Array:
        return values if self.encoding is None else self.encoding.encode(values)

    def decode(self, codes: Array) -> Array:
        return codes if self.encoding is None else self.encoding.decode(codes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Input(Tensor):
    preprocessing: Preprocessing = field(default_factory=Preprocessing)


@dataclass(frozen=True, eq=False, kw_only=True)
class Layer(Tensor):
    """One operation on the tensors named by ``inputs``. ``origin`` is its file and line.

    ``hidden`` has a (name, stage) pair for each Caffe blob that was fused into this layer.
    ``parameter_count`` is the number of values that the model's weights file holds for it.
    """

    index: int
    operation: Operation
    inputs: tuple[str, ...]
    origin: str = ""
    hidden: tuple[tuple[str, str], ...] = ()
    parameter_count: int = 0

    @property
    def kind(self) -> str:
        return self.operation.kind

    @property
    def label(self) -> int | str:
        """What users call the layer: its number in a Darknet network, else its name."""
        return self.index if self.name == f"layer_{self.index:02d}" else self.name


@dataclass(frozen=True, eq=False, kw_only=True)
class Network:
    """Layers in running order.

    ``source`` is the model's file name and ``arithmetic`` says in words how it computes.
    ``batched`` tells whether dumps keep the batch axis, as Caffe's blobs do.
    ``input_calibration`` holds the multipliers that a cfg gives for yolo2_light's INT8.
    """

    inputs: tuple[Input, ...]
    layers: tuple[Layer, ...]
    source: str = ""
    arithmetic: str = ""
    batched: bool = False
    has_weights: bool = True
    class_names: tuple[str, ...] = ()
    input_calibration: tuple[float, ...] = ()

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        """Inputs and layers by name."""
        return {tensor.name: tensor for tensor in (*self.inputs, *self.layers)}

    @property
    def outputs(self) -> tuple[Layer, ...]:
        """The layers that no other layer reads."""
        read = {name for layer in self.layers for name in layer.inputs}
        return tuple(layer for layer in self.layers if layer.name not in read)

    def input_shapes(self, layer: Layer) -> tuple[Shape, ...]:
        return tuple(self.tensors[name].shape for name in layer.inputs)

    def dump_shape(self, tensor: Tensor) -> Shape:
        return tensor.shape if self.batched else tensor.shape[1:]

    def macs(self, layer: Layer) -> int:
        return layer.operation.macs(*self.input_shapes(layer))
