"""The FlatBuffer of a .tflite file, as plain records. Nothing in the file is trusted."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tflite

from ...errors import Macc9Error
from ...files import StrPath
from ...network import Array, Shape, format_shape
from ...network.builder import MAX_LAYERS

SCHEMA_VERSION = 3
MAX_FILE_BYTES = 2 << 30
MAX_TENSORS = 10 * MAX_LAYERS
MAX_AXES = 8
MAX_OPERANDS = 1024
MAX_NAME_BYTES = 1 << 14
# Offsets can point at the same bytes any number of times, so a small file could describe a vast model.
MAX_REUSE = 16

_STORED_TYPES = ("float32", "float16", "int8", "uint8", "int16", "int32", "int64")


def _names(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if isinstance(value, int)}


_TYPES = {value: name.lower() for value, name in _names(tflite.TensorType).items()}
_OPERATORS = _names(tflite.BuiltinOperator)
_OPTIONS = _names(tflite.BuiltinOptions)


@dataclass(frozen=True, eq=False)
class FileTensor:
    """``values`` are those of a constant. ``free_axes`` are the axes whose size the file leaves open."""

    index: int
    name: str
    type: str
    shape: Shape
    scales: Array
    zero_points: Array
    scale_axis: int = 0
    values: Array | None = None
    free_axes: tuple[int, ...] = ()

    @property
    def has_codes(self) -> bool:
        return self.type in ("int8", "uint8")


@dataclass(frozen=True, eq=False)
class FileOperator:
    """An input of None is one that is left out. ``options`` has the schema's names, such as ``StrideW``."""

    index: int
    kind: str
    inputs: tuple[int | None, ...]
    outputs: tuple[int, ...]
    options: dict[str, Any]


@dataclass(frozen=True, eq=False)
class ModelFile:
    """The first subgraph, which is the one that the runtimes run."""

    tensors: tuple[FileTensor, ...]
    operators: tuple[FileOperator, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


def read_model_file(path: StrPath) -> ModelFile:
    with Path(path).open("rb") as file:
        if file.read(8)[4:] != b"TFL3":
            raise Macc9Error("this is not a TFLite model: it lacks the mark TFL3 at byte 4")
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise Macc9Error(f"the file is larger than the limit of {MAX_FILE_BYTES >> 30} GB")
    with _as_damage():
        return _Decoder(Path(path).read_bytes()).model()


@contextmanager
def _as_damage() -> Iterator[None]:
    """FlatBuffers checks nothing: a wrong offset shows as an error of any of these kinds."""
    try:
        yield
    except (struct.error, TypeError, ValueError, IndexError, OverflowError):
        raise Macc9Error("the file is damaged or cut short: it points to data that is not there") from None


def _limit(count: int, most: int, what: str) -> int:
    if count > most:
        raise Macc9Error(f"the file has {count:,} {what}, and the limit is {most:,}; it may be damaged")
    return count


class _Decoder:
    def __init__(self, data: bytes) -> None:
        self.data, self.root = data, tflite.Model.GetRootAs(data, 0)
        self.budget = MAX_REUSE * len(data)

    def spend(self, count: int) -> None:
        self.budget -= count
        if self.budget < 0:
            raise Macc9Error(f"the file describes over {MAX_REUSE} times its own size; it may be damaged")

    def vector(self, table: Any, field: str, most: int = MAX_FILE_BYTES) -> Array:
        if not _limit(getattr(table, f"{field}Length")(), most, f"entries in one list ({field})"):
            return np.empty(0, np.int64)
        values = getattr(table, f"{field}AsNumpy")()
        self.spend(values.nbytes)
        return values

    def text(self, raw: bytes | None) -> str:
        self.spend(_limit(len(raw or b""), MAX_NAME_BYTES, "bytes in one name"))
        return "".join(filter(str.isprintable, (raw or b"").decode(errors="replace")))

    def model(self) -> ModelFile:
        if self.root.Version() != SCHEMA_VERSION:
            raise Macc9Error(f"the file has schema version {self.root.Version()}, and only 3 can be read")
        if not self.root.SubgraphsLength():
            raise Macc9Error("the file holds no graph")
        graph = self.root.Subgraphs(0)
        self.tensor_count = _limit(graph.TensorsLength(), MAX_TENSORS, "tensors")
        operators = range(_limit(graph.OperatorsLength(), MAX_LAYERS, "operators"))
        return ModelFile(
            tuple(self.tensor(index, graph.Tensors(index)) for index in range(self.tensor_count)),
            tuple(self.operator(index, graph.Operators(index)) for index in operators),
            self.indices(graph, "Inputs"),
            self.indices(graph, "Outputs"),
        )

    def indices(self, table: Any, field: str, least: int = 0) -> tuple[int, ...]:
        indices = tuple(self.vector(table, field, MAX_OPERANDS).tolist())
        for index in indices:
            if not least <= index < self.tensor_count:
                raise Macc9Error(f"the file is damaged: it uses tensor {index}, but has {self.tensor_count}")
        return indices

    def tensor(self, index: int, table: Any) -> FileTensor:
        shape = tuple(self.vector(table, "Shape", MAX_AXES).tolist())
        signature = self.vector(table, "ShapeSignature", MAX_AXES)
        kind = _TYPES.get(table.Type(), f"type {table.Type()}")
        kind = f"sparse {kind}" if table.Sparsity() else kind
        scales = zero_points = np.empty(0)
        if quantization := table.Quantization():
            scales, zero_points = (self.vector(quantization, field) for field in ("Scale", "ZeroPoint"))
        return FileTensor(
            index,
            self.text(table.Name()),
            kind,
            shape,
            scales,
            zero_points,
            quantization.QuantizedDimension() if quantization else 0,
            self.values(index, table.Buffer(), kind, shape),
            tuple(np.flatnonzero(signature < 0).tolist()),
        )

    def values(self, index: int, number: int, kind: str, shape: Shape) -> Array | None:
        if not number:
            return None
        if number >= self.root.BuffersLength():
            raise IndexError
        buffer = self.root.Buffers(number)
        if buffer.Offset() > 1:  # Large models keep their weights after the FlatBuffer.
            raw = np.frombuffer(self.data, np.uint8, buffer.Size(), buffer.Offset())
        else:
            raw = buffer.DataAsNumpy() if buffer.DataLength() else np.empty(0, np.uint8)
        if kind not in _STORED_TYPES or not (raw.size or 0 in shape):
            return None
        dtype = np.dtype(kind).newbyteorder("<")
        if min(shape, default=0) < 0 or raw.size != math.prod(shape) * dtype.itemsize:
            raise Macc9Error(
                f"the file is damaged: tensor {index} is {format_shape(shape)} of {kind}, "
                f"but has {raw.size:,} bytes"
            )
        return raw.view(dtype).reshape(shape)

    def operator(self, index: int, table: Any) -> FileOperator:
        if table.OpcodeIndex() >= self.root.OperatorCodesLength():
            raise IndexError
        code = self.root.OperatorCodes(table.OpcodeIndex())
        kind = _OPERATORS.get(code.BuiltinCode(), f"operator {code.BuiltinCode()}")
        if kind == "CUSTOM":
            kind = f"{self.text(code.CustomCode())[:80]} (custom)"
        inputs = tuple(None if one < 0 else one for one in self.indices(table, "Inputs", -1))
        return FileOperator(index, kind, inputs, self.indices(table, "Outputs"), self.options(table))

    def options(self, operator: Any) -> dict[str, Any]:
        kind = getattr(tflite, _OPTIONS.get(operator.BuiltinOptionsType(), ""), None)
        if kind is None or (stored := operator.BuiltinOptions()) is None:
            return {}
        table = kind()
        table.Init(stored.Bytes, stored.Pos)
        # The generated class has a method for each field. Those of single numbers take no argument.
        found = {}
        for name, method in vars(kind).items():
            if name.endswith("AsNumpy"):
                found[name.removesuffix("AsNumpy")] = self.vector(
                    table, name.removesuffix("AsNumpy"), MAX_AXES
                )
            elif callable(method) and method.__code__.co_argcount == 1:
                found[name] = method(table)
        return found
