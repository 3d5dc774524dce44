"""What is known about each of the graph's tensors while its nodes become layers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...errors import Macc9Error, shorten
from ...formats import Encoding, FixedFormat
from ...layers import Constant, Decode, Dequantize, Identity, Permute, Reshape, in_float
from ...network import Array, Input, Layer, NetworkBuilder, Numerics, Operation, Shape, format_shape
from .file import MAX_AXES, Model, Node
from .layout import for_channels_first

# Constants may be computed from the stored ones, within these bounds on all of them together.
FREE_VALUES = 1 << 25
VALUES_PER_STORED_VALUE = 16
MAX_STORED_VALUES = 1 << 30
# Time is bounded too: sums count as values, by their products and by their passes through NumPy.
MACS_PER_VALUE, VALUES_PER_STEP = 16, 256
MAX_LIST = 10_000


@dataclass(frozen=True)
class Value:
    """One of the graph's tensors that depends on the input. The layer or input ``tensor`` holds it.

    With an ``encoding`` that holds codes: the file's own if ``is_code``, else those of the file's real
    values. ``is_whole`` marks indices, which we hold as floats. ``parts`` are nodes that only renamed
    ``tensor``; the first layer to read them takes them in. ``shape`` is the file's; with ``axes``, the file
    has its channels last and ``tensor`` has them first.
    """

    tensor: str
    shape: Shape
    encoding: Encoding | None = None
    is_code: bool = False
    is_whole: bool = False
    parts: tuple[Layer, ...] = ()
    axes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Coded:
    """A constant that is ``(codes - zero_points) * scales``. All three have its shape."""

    codes: Array
    scales: Array
    zero_points: Array
    format: FixedFormat

    @classmethod
    def of(cls, codes: Array, scales: Array, zero_points: Array, format: FixedFormat) -> "Coded":
        return cls(
            codes, np.broadcast_to(scales, codes.shape), np.broadcast_to(zero_points, codes.shape), format
        )

    @property
    def real(self) -> Array:
        return Dequantize(self.scales, self.zero_points).reference(self.codes)

    def moved(self, move: Callable[[Array], Array]) -> "Coded":
        return Coded(move(self.codes), move(self.scales), move(self.zero_points), self.format)


class Context:
    """Operands and results go by the file's names. ``coded`` has the codes of quantised constants.

    ``operands`` has the quantised constants of each layer, by their role, for the integer rules.
    """

    def __init__(
        self, model: Model, inputs: Sequence[Input], outputs: Sequence[str], source: str, numerics: Numerics
    ) -> None:
        self.model, self.opset, self.outputs, self.source = model, model.opset, outputs, source
        self.numerics = numerics
        self.builder = NetworkBuilder(inputs)
        self.values: dict[str, Value] = {}
        self.constants: dict[str, Array] = {}
        self.coded: dict[str, Coded] = {}
        self.formats: dict[str, FixedFormat] = {}
        self.operands: dict[str, dict[str, Coded]] = {}
        self.input_encodings: dict[str, Encoding] = {}
        self.integer_origins: set[str] = set()
        self.transposed: set[str] = set()
        self.aliases: dict[str, list[str]] = {}
        self.constant_parts: dict[str, tuple[Layer, ...]] = {}
        self.helpers: set[str] = set()
        self.origin = source
        self._names = {
            *model.stored,
            *self.builder.tensors,
            *(name for node in model.nodes for name in node.outputs),
        }
        self.wanted_channels_first: set[str] = set()
        self._transposed_copies: dict[str, str] = {}
        self._taken_in: set[str] = set()
        self._stored_values = self._computed_values = 0

    def helper_name(self, name: str, role: str) -> str:
        """A name for a tensor that the file does not have."""
        name = f"{name}/{role}"
        while name in self._names:
            name += "_"
        self._names.add(name)
        self.helpers.add(name)
        return name

    def is_constant(self, name: str) -> bool:
        return name not in self.values

    def constant(self, name: str, what: str = "input") -> Array:
        if name in self.values:
            raise Macc9Error(f"its {what} {shorten(name, 80)} must be a constant, but depends on the data")
        if not name:
            raise Macc9Error(f"its {what} is missing")
        if name not in self.constants:
            if name not in self.model.stored:
                raise Macc9Error(
                    f"its {what} {shorten(name, 80)} is an optional output that is not supported"
                )
            self.keep_stored(name, self.model.stored[name].read(), self.model.stored[name].code_format)
        return self.constants[name]

    def keep_stored(self, name: str, values: Array, format: FixedFormat | None) -> None:
        self._stored_values += values.size
        if self._stored_values > MAX_STORED_VALUES:
            raise Macc9Error(f"the model has more than {MAX_STORED_VALUES:,} stored values")
        self.constants[name] = values
        if format:
            self.formats[name] = format

    def reserve(self, shape: Sequence[int]) -> None:
        """Call this before computing a constant, so that a small file cannot ask for a huge one."""
        if len(shape) > MAX_AXES or min(shape, default=0) < 0:
            raise Macc9Error(f"{format_shape(shape[:MAX_AXES])} is not a possible shape")
        self._computed_values += math.prod(filter(None, shape))
        if self._computed_values > (limit := FREE_VALUES + VALUES_PER_STORED_VALUE * self._stored_values):
            raise Macc9Error(
                f"a constant of {format_shape(shape)} passes the limit of {limit:,} computed values"
            )

    def new_constant(self, node: Node, role: str, values: Array) -> str:
        name = self.helper_name(node.output, role)
        self.constants[name] = values
        return name

    def real(self, name: str, what: str) -> Array:
        return self.constant(name, what).astype(np.float32, copy=False)

    def number(self, name: str, what: str) -> float:
        if (values := self.constant(name, what)).size != 1:
            raise Macc9Error(f"its {what} must be one number, but has {values.size:,}")
        return values.item()

    def integers(self, node: Node, position: int, attribute: str) -> tuple[int, ...]:
        """A list that newer opsets give as an input, and older ones as an attribute."""
        if not node.input(position):
            return node.integers(attribute)
        values = self.constant(node.input(position), attribute)
        if values.dtype.kind not in "iu" or values.size > MAX_LIST:
            raise Macc9Error(f"its {attribute} must be a short list of whole numbers")
        return tuple(values.ravel().tolist())

    def shape(self, name: str) -> Shape:
        return self.values[name].shape if name in self.values else self.constant(name).shape

    def is_whole(self, name: str) -> bool:
        return self.values[name].is_whole if name in self.values else self.constant(name).dtype.kind != "f"

    def axis(self, axis: int, rank: int) -> int:
        if not -rank <= axis < rank:
            raise Macc9Error(f"a tensor with {rank} axes has no axis {axis}")
        return axis % rank

    def apply(
        self, name: str, operation: Operation, *operands: str, parameters: int = 0, whole: bool | None = None
    ) -> str:
        """Make ``name`` the result of ``operation``: a constant if the operands are, or else a layer.

        An operation that moves values runs on codes if its operands share an encoding.
        """
        if all(map(self.is_constant, operands)):
            self._fold(name, operation, operands, whole)
            return name
        if whole is None:
            whole = all(map(self.is_whole, operands)) and not parameters
        values = [
            self.values.get(operand) or self._constant_layer(name, operand, operands) for operand in operands
        ]
        sources, is_code = tuple(value.encoding for value in values), any(value.is_code for value in values)
        first = sources[0]
        shared = first is not None and len(first.scales) == 1 and len(set(sources)) == 1
        if operation.moves_values and (shared or (is_code and len({s and s.format for s in sources}) == 1)):
            self.add_layer(name, operation, values, encoding=first, is_code=is_code)
        elif is_code:
            raise Macc9Error("it computes on integer codes directly, which is not supported")
        else:
            operation = in_float(operation, sources, None) if any(sources) else operation
            self.add_layer(name, operation, values, parameters=parameters, whole=whole)
        self.take_in(name, operands)
        return name

    def add_layer(
        self,
        name: str,
        operation: Operation,
        values: Sequence[Value],
        *,
        encoding: Encoding | None = None,
        is_code: bool = False,
        whole: bool = False,
        parameters: int = 0,
    ) -> None:
        # Fusing gives each layer its own copy of weights that the file shares.
        self.reserve([parameters])
        held = for_channels_first(operation) if all(value.axes for value in values) else None
        if held is None:
            values = [self.in_file_layout(value) for value in values]
        axes = values[0].axes
        is_real = encoding is not None and not is_code and self.numerics.framework != "QONNX"
        layer = self.builder.add(
            name, held or operation, [value.tensor for value in values], self.origin, parameters
        )
        if len(layer.shape) > MAX_AXES:
            raise Macc9Error(f"its result has {len(layer.shape)} axes, and the limit is {MAX_AXES}")
        parts = self._new_parts([part for value in values for part in value.parts])
        self.builder.layers[-1] = layer = replace(
            layer, encoding=encoding, parts=parts, axes=axes, is_real_in_file=is_real
        )
        self.builder.tensors[name] = layer
        self.values[name] = Value(name, layer.file_shape, encoding, is_code, whole, axes=axes)

    def in_file_layout(self, value: Value) -> Value:
        if not value.axes:
            return value
        if (name := self._transposed_copies.get(value.tensor)) is None:
            name = self._transposed_copies[value.tensor] = self.helper_name(value.tensor, "channels_last")
            self.add_layer(name, Permute(value.axes), [replace(value, axes=())], encoding=value.encoding)
        return replace(value, tensor=name, axes=(), parts=())

    def take_in(self, name: str, operands: Sequence[str]) -> None:
        """Give the newest layer, ``name``, the quantised constants among ``operands`` as inner tensors."""
        layer = self.builder.layers[-1]
        parts = self._new_parts(
            [part for operand in operands for part in self.constant_parts.get(operand, ())]
        )
        parts = tuple(replace(part, inputs=layer.inputs[:1]) for part in parts)
        self.builder.layers[-1] = replace(layer, parts=(*layer.parts, *parts))

    def _new_parts(self, parts: Sequence[Layer]) -> tuple[Layer, ...]:
        new = {part.name: part for part in parts if part.name not in self._taken_in}
        self._taken_in.update(new)
        return tuple(new.values())

    def rename(self, name: str, value: Value) -> None:
        """Make ``name`` another name for ``value``. Only an output of the graph needs a layer for that."""
        decodes = value.encoding is not None and not value.is_code
        operation = Decode(value.encoding) if value.encoding and decodes else Identity()
        encoding, held = None if decodes else value.encoding, self.builder.tensors[value.tensor]
        if name in self.outputs:
            self.add_layer(name, operation, [value], encoding=encoding)
            self.values[name] = replace(value, parts=())
        elif name in self.helpers:
            self.values[name] = value
        else:
            part = Layer(
                name=name,
                shape=held.shape,
                axes=value.axes,
                encoding=encoding,
                index=0,
                operation=operation,
                inputs=(value.tensor,),
            )
            self.values[name] = replace(value, parts=(*value.parts[-8:], part))
            if (held.encoding, held.axes) == (value.encoding, value.axes):
                self.aliases.setdefault(value.tensor, []).append(name)

    def copy(self, name: str, source: str) -> None:
        if self.is_constant(source):
            self._fold(name, Identity(), (source,), None)
        else:
            self.rename(name, self.values[source])

    def reshape(self, name: str, source: str, shape: Shape) -> str:
        """A first axis that stays as it is follows the batch."""
        before = self.shape(source)
        if math.prod(shape) != math.prod(before) or min(shape, default=0) < 0:
            raise Macc9Error(
                f"a tensor of {format_shape(before)} cannot be reshaped to {format_shape(shape)}"
            )
        if 0 in shape:
            self.constants[name] = self.constant(source).reshape(shape)
            return name
        start = int(bool(shape) and shape[:1] == before[:1])
        return self.apply(name, Reshape(shape[start:], start, len(before)), source)

    def _fold(self, name: str, operation: Operation, operands: Sequence[str], whole: bool | None) -> None:
        arrays = [self.constant(operand) for operand in operands]
        shapes, first = [array.shape for array in arrays], operands[0]
        self.reserve(shape := operation.output_shape(*shapes))
        size, window = max(math.prod(shape), 1), getattr(operation, "window", None)
        steps = max(operation.macs(*shapes) // size, math.prod(window.size) if window else 0)
        self.reserve([steps * (size // MACS_PER_VALUE + VALUES_PER_STEP)])
        result = np.asarray(operation.reference(*arrays))
        if whole or (whole is None and all(map(self.is_whole, operands))):
            result = result.astype(np.int64 if whole else np.result_type(*arrays), copy=False)
        self.constants[name] = result
        if operation.moves_values and len(operands) == 1:
            if first in self.coded:
                self.coded[name] = self.coded[first].moved(operation.reference)
            if first in self.formats:
                self.formats[name] = self.formats[first]
            if first in self.constant_parts:
                self.constant_parts[name] = self.constant_parts[first]

    def _constant_layer(self, name: str, operand: str, operands: Sequence[str]) -> Value:
        beside = next(self.values[other] for other in operands if other in self.values)
        values, helper = self.constant(operand), self.helper_name(name, "constant")
        for_each_image = values.ndim == len(beside.shape) and values.shape[:1] == beside.shape[:1] == (1,)
        encoding = beside.encoding if beside.is_code else None
        operation = Constant(values.astype(encoding.format.dtype if encoding else np.float32), for_each_image)
        self.add_layer(
            helper, operation, [beside], encoding=encoding, is_code=beside.is_code, parameters=values.size
        )
        return self.values[helper]


Translate = Callable[[Context, Node], object]
