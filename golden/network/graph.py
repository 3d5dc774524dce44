"""A network: named tensors, each an input or the result of one operation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ..formats import Encoding
from .numerics import Numerics
from .operation import Array, Operation, Shape
from .preprocessing import Preprocessing


@dataclass(frozen=True, eq=False, kw_only=True)
class Tensor:
    """``name`` is unique, and is the key in dumps. ``shape`` has the batch axis first.

    With no ``encoding`` the tensor holds float32 values. Images are computed as NCHW. Where the model's
    file has another layout, ``axes`` gives our axes in its order: (0, 2, 3, 1) for NHWC. ``aliases``
    are other names that a dump may use.
    """

    name: str
    shape: Shape
    encoding: Encoding | None = None
    axes: tuple[int, ...] = ()
    aliases: tuple[str, ...] = ()

    @property
    def file_shape(self) -> Shape:
        return tuple(self.shape[axis] for axis in self.axes) or self.shape

    def to_file_layout(self, values: Array) -> Array:
        return values.transpose(self.axes) if self.axes else values

    def from_file_layout(self, values: Array) -> Array:
        return values.transpose([*map(self.axes.index, range(values.ndim))]) if self.axes else values

    def encode(self, values: Array) -> Array:
        return values if self.encoding is None else self.encoding.encode(values)

    def decode(self, codes: Array) -> Array:
        return codes if self.encoding is None else self.encoding.decode(codes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Input(Tensor):
    """With ``takes_codes``, an array of integers holds this input's codes, and not real values.

    ``file_options`` say how a text or binary file of them is read, as the options of a dump do.
    """

    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    takes_codes: bool = False
    file_options: tuple[tuple[str, str | int], ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Layer(Tensor):
    """One operation on the tensors named by ``inputs``. ``origin`` is its file and line.

    ``hidden`` has a (name, stage) pair for each Caffe blob that was fused into this layer.
    ``parts`` are the operators of an imported model that were fused into it, but for the last. Each reads
    this layer's inputs or earlier parts. They run only if their results are asked for.
    A layer that ``is_real_in_file`` holds as codes what its model's file has as floats.
    ``parameter_count`` is the number of values that the model's weights file holds for it.
    """

    index: int
    operation: Operation
    inputs: tuple[str, ...]
    origin: str = ""
    hidden: tuple[tuple[str, str], ...] = ()
    parameter_count: int = 0
    parts: tuple["Layer", ...] = ()
    is_real_in_file: bool = False

    @property
    def kind(self) -> str:
        return self.operation.kind

    @property
    def inner_names(self) -> tuple[str, ...]:
        """Those of the model's tensors that were fused into this layer."""
        return *(name for name, _ in self.hidden), *(part.name for part in self.parts)

    @property
    def label(self) -> int | str:
        """What users call the layer: its number in a Darknet network, else its name."""
        return self.index if self.name == f"layer_{self.index:02d}" else self.name


class _Generated(str):
    """Text that was made from other fields, so that a changed copy makes it again."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Network:
    """Layers in running order.

    ``source`` is the model's file name. ``arithmetic`` says in words how it computes: it is only shown,
    and is made from ``numerics`` unless it is given. ``output_names`` declares the outputs.
    ``other_names`` are those of the file's tensors that no layer computes, such as its weights.
    ``other_dialects`` reads the same model as each other runtime computes it. Neither is stored.
    ``output_layout`` says how an output holds boxes, where its shape does not tell.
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
    numerics: Numerics = field(default_factory=Numerics)
    output_names: tuple[str, ...] = ()
    output_layout: str = ""
    other_names: frozenset[str] = field(default=frozenset(), repr=False)
    other_dialects: Mapping[str, Callable[[], "Network"]] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not self.arithmetic or isinstance(self.arithmetic, _Generated):
            object.__setattr__(self, "arithmetic", _Generated(self.numerics))

    @property
    def is_quantized(self) -> bool:
        has_codes = any(tensor.encoding for tensor in self.tensors.values())
        return has_codes or self.numerics.format not in ("", "float32")

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        """Inputs and layers by name."""
        return {tensor.name: tensor for tensor in (*self.inputs, *self.layers)}

    @cached_property
    def aliases(self) -> dict[str, str]:
        """The name of the input, layer or part that each alias stands for."""
        return {alias: one.name for one in (self.tensors | self.parts).values() for alias in one.aliases}

    @cached_property
    def parts(self) -> dict[str, Layer]:
        """The parts of all layers, by name."""
        return {part.name: part for layer in self.layers for part in layer.parts}

    @property
    def outputs(self) -> tuple[Layer, ...]:
        """The declared outputs or, as in Darknet and Caffe, the layers that no other layer reads."""
        declared = (self.tensors.get(name) for name in self.output_names)
        if layers := tuple(tensor for tensor in declared if isinstance(tensor, Layer)):
            return layers
        read = {name for layer in self.layers for name in layer.inputs}
        return tuple(layer for layer in self.layers if layer.name not in read)

    def input_shapes(self, layer: Layer) -> tuple[Shape, ...]:
        return tuple(self.tensors[name].shape for name in layer.inputs)

    def dump_shape(self, tensor: Tensor) -> Shape:
        return tensor.file_shape if self.batched else tensor.file_shape[1:]

    def macs(self, layer: Layer) -> int:
        return layer.operation.macs(*self.input_shapes(layer))
