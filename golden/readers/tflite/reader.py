"""From the file's graph to a network, with a layer for each operator until they are fused."""

import math
from collections import Counter
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np

from ...errors import Macc9Error, errors_at, shorten
from ...files import StrPath
from ...layers.selecting import Constant
from ...network import (
    Input,
    Layer,
    Network,
    NetworkBuilder,
    Numerics,
    Operation,
    Shape,
    format_shape,
)
from ...network.builder import check_size
from ...network.preprocessing import default_for_imported
from ..fusing import fuse
from .constants import SHAPE_OPERATORS, SHAPE_TYPES, folded
from .dialects import DIALECTS, Dialect, find_dialect
from .file import MAX_AXES, FileOperator, FileTensor, ModelFile, read_model_file
from .node import TO_FILE, Built, Node, Unsupported, encoding_of, our_shape, our_values
from .operators import CHANGE_TYPE, OPERATORS

DATA_TYPES = ("float32", "int8", "uint8")
MAX_CONSTANT_VALUES = 1 << 28
NODES_SHOWN = 5
FIXED_SIZE = ". --input-shape cannot change a size that a RESHAPE, a RESIZE or a connected layer fixes"


def read_tflite(
    path: StrPath, *, dialect: str | None = None, until: str | None = None, input_shape: Shape | None = None
) -> Network:
    """``until`` names the tensors to stop at. ``input_shape`` is laid out as in the file."""
    with errors_at(path), np.errstate(all="ignore"):
        rules, file = find_dialect(dialect), read_model_file(path)
        network = fuse(_Reader(file, rules, input_shape).network(until))
    others = {
        other.name: partial(read_tflite, path, dialect=other.name, until=until, input_shape=input_shape)
        for other in DIALECTS
        if other is not rules and network.is_quantized
    }
    return replace(network, source=str(path), other_dialects=others)


def _unique_names(tensors: tuple[FileTensor, ...]) -> list[str]:
    """The file's names. A tensor that has none of its own is called by its index."""
    counts = Counter(tensor.name for tensor in tensors)
    names = []
    for tensor in tensors:
        name = tensor.name
        if not name or counts[name] > 1:
            name = f"{name or 'tensor'}_{tensor.index}"
            while name in counts:
                name += "_"
            counts[name] = 1
        names.append(name)
    return names


def _aliases(names: list[str], computed: set[int]) -> list[tuple[str, ...]]:
    """The index; and the first of the names that the converter joined with semicolons, if it is unique."""
    firsts = [name.partition(";")[0] if index in computed else name for index, name in enumerate(names)]
    counts = Counter(firsts)
    return [
        (str(index), f"tensor_{index}", *[first] * (first != name and counts[first] == 1))
        for index, (name, first) in enumerate(zip(names, firsts, strict=True))
    ]


class _Reader:
    def __init__(self, file: ModelFile, dialect: Dialect, input_shape: Shape | None) -> None:
        self.file, self.dialect, self.input_shape = file, dialect, input_shape
        self.names = _unique_names(file.tensors)
        self.aliases = _aliases(self.names, {i for operator in file.operators for i in operator.outputs})
        # The tensors that have values so far, with the shapes that were computed for them.
        self.known = {tensor.index: tensor for tensor in file.tensors if tensor.values is not None}
        self.unsupported: dict[str, list[FileOperator]] = {}
        self.constant_values = 0

    def network(self, until: str | None) -> Network:
        outputs = self.file.outputs if until is None else self.find(until)
        operators, needed = self.needed_for(outputs)
        self.builder = NetworkBuilder(
            self.inputs([i for i in self.file.inputs if i in needed or until is None])
        )
        for operator in operators:
            self.add_or_note(operator)
        self.refuse_unsupported()
        names = tuple(dict.fromkeys(self.names[index] for index in outputs))
        for name in names:
            if not isinstance(self.builder.tensors.get(name), Layer):
                raise Macc9Error(
                    f"{shorten(name)} cannot be an output, since no operator computes it from an input"
                )
        if not names:
            raise Macc9Error("the model has no output")
        formats = Counter(str(layer.encoding.format) for layer in self.builder.layers if layer.encoding)
        return Network(
            inputs=self.builder.inputs,
            layers=tuple(self.builder.layers),
            batched=True,
            output_names=names,
            other_names=frozenset(
                spelling
                for name, aliases in zip(self.names, self.aliases, strict=True)
                if name not in self.builder.tensors
                for spelling in (name, *aliases)
            )
            | {""},  # LiteRT's scratch tensors have no name.
            numerics=Numerics(
                format=formats.most_common(1)[0][0] if formats else "float32",
                framework="TFLite",
                dialect=self.dialect.name if formats else None,
            ),
        )

    def find(self, text: str) -> tuple[int, ...]:
        indices = {alias: index for index, aliases in enumerate(self.aliases) for alias in aliases}
        indices |= {name: index for index, name in enumerate(self.names)}
        items = [text] if text in indices else [item.strip() for item in text.split(",")]
        for item in items:
            if item not in indices:
                computed = [self.names[i][:200] for operator in self.file.operators for i in operator.outputs]
                near = get_close_matches(item[:200], computed[:2000], n=1)
                hint = f"Did you mean {near[0]}?" if near else "Give its name or its index."
                raise Macc9Error(f"--until: there is no tensor {shorten(item, 80)}. {hint}")
        for item in items:
            if not any(indices[item] in operator.outputs for operator in self.file.operators):
                raise Macc9Error(
                    f"--until: {shorten(item, 80)} is a constant or an input, so no operator computes it. "
                    "A number here is a tensor's index, which 'macc9 info' shows"
                )
        return tuple(indices[item] for item in items)

    def needed_for(self, outputs: tuple[int, ...]) -> tuple[list[FileOperator], set[int | None]]:
        needed: set[int | None] = set(outputs)
        operators = []
        for operator in reversed(self.file.operators):
            if needed.intersection(operator.outputs):
                needed.update(operator.inputs)
                operators.append(operator)
        return operators[::-1], needed

    def inputs(self, indices: list[int]) -> list[Input]:
        if not indices or len(set(indices)) < len(indices):
            raise Macc9Error("the model has no input, or lists one twice")
        inputs = []
        for index in indices:
            tensor = replace(self.file.tensors[index], values=None)
            if self.input_shape and index == indices[0]:
                tensor = replace(tensor, shape=self.chosen_shape(tensor, self.input_shape))
            if not tensor.shape:
                raise Macc9Error(f"the input {shorten(self.names[index])} has no shape. Give --input-shape")
            self.known[index] = tensor
            fields = self.description(tensor)
            inputs.append(
                Input(
                    name=self.names[index],
                    shape=our_shape(tensor.shape),
                    preprocessing=default_for_imported(
                        encoding_of(tensor) if len(tensor.shape) == 4 else None
                    ),
                    takes_codes=tensor.has_codes,
                    **fields,
                )
            )
        return inputs

    def chosen_shape(self, tensor: FileTensor, given: Shape) -> Shape:
        shape = (1, *given) if len(given) == len(tensor.shape) - 1 else tuple(given)
        if tensor.shape and (len(shape) != len(tensor.shape) or shape[3:] != tensor.shape[3:]):
            raise Macc9Error(
                f"--input-shape {format_shape(given)} does not fit the file's input of "
                f"{format_shape(tensor.shape)}. Give the axes in that order"
            )
        return shape

    def description(self, tensor: FileTensor) -> dict[str, Any]:
        return {
            "encoding": encoding_of(tensor),
            "axes": TO_FILE * (len(tensor.shape) == 4),
            "aliases": self.aliases[tensor.index],
        }

    def add_or_note(self, operator: FileOperator) -> None:
        """After an unsupported operator, reading goes on with the file's shapes, only to find the others."""
        try:
            self.add(operator)
            return
        except Unsupported as case:
            self.unsupported.setdefault(f"{operator.kind} {case}".strip(), []).append(operator)
        except Macc9Error as error:
            if not self.unsupported:
                hint = FIXED_SIZE if self.input_shape else ""
                raise Macc9Error(f"{operator.kind} at {self.place(operator)}: {error}{hint}") from None
        self.known |= {index: self.file.tensors[index] for index in operator.outputs}

    def place(self, operator: FileOperator) -> str:
        return f"node {operator.index} ({shorten(self.names[operator.outputs[0]], 60)})"

    def add(self, operator: FileOperator) -> None:
        outputs = tuple(self.file.tensors[index] for index in operator.outputs)
        is_on_shapes = operator.kind in SHAPE_OPERATORS and outputs[0].type in SHAPE_TYPES
        if operator.kind not in OPERATORS and not is_on_shapes:
            raise Unsupported
        if any(index in self.known for index in operator.outputs) or len(set(operator.outputs)) < len(
            outputs
        ):
            raise Macc9Error("its output already has a value")
        node = Node(operator, tuple(map(self.source, operator.inputs)), outputs, self.dialect)
        # Each layer takes its own copy of its weights, even if the file shares them.
        self.constant_values += sum(one.values.size for one in node.inputs if one and one.values is not None)
        if self.constant_values > MAX_CONSTANT_VALUES:
            raise Macc9Error(f"the model has more weights than the limit of {MAX_CONSTANT_VALUES:,}")
        if (is_on_shapes or operator.kind == "DEQUANTIZE") and (values := folded(node)) is not None:
            self.known[node.output.index] = replace(
                node.output, type=values.dtype.name, shape=values.shape, values=values
            )
            return
        if other := next((tensor.type for tensor in outputs if tensor.type not in DATA_TYPES), None):
            raise Unsupported(f"on {other}")
        built = OPERATORS[operator.kind](node)
        results = built if isinstance(built, list) else [built]
        if len(results) != len(outputs):
            raise Macc9Error(f"it must have one output, but has {len(outputs)}")
        for result, tensor in zip(results, outputs, strict=True):
            self.add_result(node, result, tensor)

    def source(self, index: int | None) -> FileTensor | None:
        if index is None:
            return None
        if index not in self.known:
            if (kind := self.file.tensors[index].type) not in (*DATA_TYPES, *SHAPE_TYPES):
                raise Unsupported(f"on {kind}")
            raise Macc9Error(f"it reads {shorten(self.names[index])}, which has no value at that point")
        tensor = self.known[index]
        if tensor.values is None:
            check_size("an input", tensor.shape)
        return tensor

    def add_result(self, node: Node, built: Built, tensor: FileTensor) -> None:
        sources = [node.input(place) for place in built.reads]
        for source in sources:
            if source.type not in DATA_TYPES or (
                source.type != tensor.type and node.operator.kind not in CHANGE_TYPE
            ):
                raise Unsupported(f"from {source.type} to {tensor.type}")
        if not sources:
            raise Macc9Error("it has no input")
        shape = built.operation.output_shape(*(our_shape(source.shape) for source in sources))
        check_size("an output", shape)
        if len(shape) > MAX_AXES:
            raise Macc9Error(f"its output has more axes than the limit of {MAX_AXES}")
        computed = replace(tensor, shape=tuple(shape[axis] for axis in TO_FILE) if len(shape) == 4 else shape)
        if computed.shape != tensor.shape and tensor.shape and not (self.input_shape or tensor.free_axes):
            raise Macc9Error(
                f"the file gives its output as {format_shape(tensor.shape)}, "
                f"but it is {format_shape(computed.shape)}"
            )
        if self.input_shape and tensor.shape[:1] == (1,) and shape[0] > self.builder.inputs[0].shape[0]:
            raise Macc9Error(f"it would turn the larger input into a batch of {shape[0]}")
        self.known[tensor.index] = computed
        if self.unsupported:
            return
        origin = f"node {node.operator.index}"
        for source in sources:
            if source.values is not None and self.names[source.index] not in self.builder.tensors:
                check_size("a constant", source.shape)
                fixed = Constant(our_values(source.values), for_each_image=source.shape[:1] == (1,))
                self.add_layer(source, fixed, [self.builder.inputs[0].name], origin)
        stored = (one for one in node.inputs if one and one.values is not None and one not in sources)
        count = sum(math.prod(one.shape) for one in stored if one.type != "int32" or one.scales.size)
        self.add_layer(
            computed, built.operation, [self.names[source.index] for source in sources], origin, count
        )

    def add_layer(
        self, tensor: FileTensor, operation: Operation, inputs: list[str], origin: str, count: int = 0
    ) -> None:
        self.builder.add(
            self.names[tensor.index], operation, inputs, origin, count, **self.description(tensor)
        )

    def refuse_unsupported(self) -> None:
        if not self.unsupported:
            return
        lines = ["the model has operators that macc9 cannot compute:"]
        for what, operators in self.unsupported.items():
            more = f" and {len(operators) - NODES_SHOWN} more" * (len(operators) > NODES_SHOWN)
            lines.append(f"  {what}: {', '.join(map(self.place, operators[:NODES_SHOWN]))}{more}")
        first = next(iter(self.unsupported.values()))[0]
        layers = {layer.name for layer in self.builder.layers}
        if before := [
            f"tensor_{index}" for index in first.inputs if index is not None and self.names[index] in layers
        ]:
            lines.append(f"To run the part before node {first.index}, add --until {','.join(before)}")
        raise Macc9Error("\n".join(lines))
