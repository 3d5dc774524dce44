"""An ``.onnx`` file as plain nodes and arrays. Only this module knows the ``onnx`` package."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, TensorProto

from ...errors import Macc9Error, errors_at, shorten
from ...formats import FixedFormat
from ...network import Array, format_shape
from ...network.builder import MAX_VALUES

Setting = TypeVar("Setting")

MAX_FILE_BYTES = (1 << 31) - 1
MAX_NODES = 100_000
MAX_AXES = 16
QONNX_DOMAINS = ("onnx.brevitas", "qonnx.custom_op.general", "finn.custom_op.general")
DOMAINS = {"": "", "ai.onnx": "", "com.microsoft": "microsoft."} | dict.fromkeys(QONNX_DOMAINS, "qonnx.")

HALF_TYPES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
REAL_TYPES = (TensorProto.FLOAT, TensorProto.DOUBLE, *HALF_TYPES)
CODE_FORMATS: dict[int, FixedFormat] = {
    getattr(TensorProto, f"{'' if signed else 'U'}INT{bits}"): FixedFormat(bits, signed=signed)
    for bits in (4, 8, 16, 32)
    for signed in (True, False)
}
NUMPY_TYPES: dict[int, np.dtype[Any]] = {
    **dict.fromkeys(REAL_TYPES, np.dtype(np.float32)),
    **{number: format.dtype for number, format in CODE_FORMATS.items()},
    TensorProto.INT64: np.dtype(np.int64),
    TensorProto.UINT64: np.dtype(np.int64),
    TensorProto.BOOL: np.dtype(bool),
}


def numpy_type(number: int) -> np.dtype[Any]:
    """The type that we hold one of ONNX's in. Every float type is float32."""
    if number not in NUMPY_TYPES:
        name = TensorProto.DataType.Name(number) if number in TensorProto.DataType.values() else number
        raise Macc9Error(f"the data type {name} is not supported")
    return NUMPY_TYPES[number]


@dataclass(frozen=True)
class Stored:
    """A tensor in the file or beside it. It is read only when it is needed."""

    proto: TensorProto
    folder: Path

    @property
    def code_format(self) -> FixedFormat | None:
        return CODE_FORMATS.get(self.proto.data_type)

    def read(self) -> Array:
        proto, shape = self.proto, tuple(self.proto.dims)
        with errors_at(f"tensor {shorten(str(proto.name), 80)}"):
            dtype = numpy_type(proto.data_type)
            if (
                len(shape) > MAX_AXES
                or min(shape, default=0) < 0
                or math.prod(filter(None, shape)) > MAX_VALUES
            ):
                raise Macc9Error(
                    f"its shape is {format_shape(shape[:MAX_AXES])}; the limits are {MAX_AXES} axes and "
                    f"{MAX_VALUES:,} values"
                )
            if proto.data_location == TensorProto.EXTERNAL:
                proto = TensorProto(dims=shape, data_type=proto.data_type, raw_data=self._external_bytes())
            try:
                return onnx.numpy_helper.to_array(proto).astype(dtype, copy=False)
            except (ValueError, TypeError):
                raise Macc9Error(f"its data do not fill its shape {format_shape(shape)}") from None

    def _external_bytes(self) -> bytes:
        entries = {entry.key: _text(entry.value) for entry in self.proto.external_data}
        location, offset = entries.get("location", ""), entries.get("offset", "0")
        if "\0" in location or not (offset.isascii() and offset.isdigit() and len(offset) < 20):
            raise Macc9Error("the place of its external data is damaged")
        path = (self.folder / location.replace("\\", "/")).resolve()
        if not path.is_relative_to(self.folder):
            raise Macc9Error(
                f"its data are in {shorten(location, 80)}, which is outside the model's folder. "
                "Only files inside that folder are read"
            )
        if not path.is_file():
            raise Macc9Error(f"its data file {shorten(location, 80)} is missing. Put it beside the model")
        format = self.code_format
        bits = (
            format.bits if format else 8 * onnx.helper.tensor_dtype_to_np_dtype(self.proto.data_type).itemsize
        )
        length = -(-math.prod(self.proto.dims) * bits // 8)
        if int(offset) + length > (size := path.stat().st_size):
            raise Macc9Error(f"{location} has {size:,} bytes, but {int(offset) + length:,} are needed")
        with path.open("rb") as file:
            file.seek(int(offset))
            return file.read(length)


@dataclass(frozen=True, eq=False)
class Node:
    """``operator`` has its domain in front, as in ``microsoft.QGemm``. An absent input is ``""``."""

    number: int
    name: str
    operator: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]

    @property
    def output(self) -> str:
        return self.outputs[0]

    @property
    def label(self) -> str:
        return f"node {self.number} {shorten(self.name or self.output, 80)}"

    def input(self, position: int) -> str:
        return self.inputs[position] if position < len(self.inputs) else ""

    def get(self, name: str, default: Setting) -> Setting:
        """An attribute, which must have the type of its ``default``."""
        value = self.attributes.get(name, default)
        if type(value) is not type(default):
            raise Macc9Error(f"the attribute {name} has the wrong type")
        return value

    def integers(self, name: str, default: tuple[int, ...] = ()) -> tuple[int, ...]:
        values = self.get(name, default)
        if not all(isinstance(value, int) for value in values):
            raise Macc9Error(f"the attribute {name} must hold whole numbers")
        return values

    def choice(self, name: str, *choices: str) -> Any:
        """A text attribute. The first choice is its default."""
        if (value := self.get(name, choices[0])) not in choices:
            raise Macc9Error(f"{name}={shorten(value)} is not supported, only {', '.join(choices)}")
        return value


@dataclass(frozen=True)
class Port:
    """An input of the graph. A size that the file leaves open is a name, and ``sizes`` may be unknown."""

    name: str
    type: int
    sizes: tuple[int | str, ...] | None


@dataclass(frozen=True)
class Model:
    opset: int
    nodes: tuple[Node, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[str, ...]
    stored: Mapping[str, Stored]
    metadata: Mapping[str, str]


def _text(value: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def _attribute(proto: AttributeProto, folder: Path) -> Any:
    match proto.type:
        case AttributeProto.INT:
            return proto.i
        case AttributeProto.FLOAT:
            return proto.f
        case AttributeProto.STRING:
            return _text(proto.s)
        case AttributeProto.INTS:
            return tuple(proto.ints)
        case AttributeProto.FLOATS:
            return tuple(proto.floats)
        case AttributeProto.TENSOR:
            return Stored(proto.t, folder)
    return None


def _node(number: int, proto: onnx.NodeProto, folder: Path) -> Node:
    domain = _text(proto.domain)
    return Node(
        number,
        _text(proto.name),
        DOMAINS.get(domain, domain + ".") + _text(proto.op_type),
        tuple(map(_text, proto.input)),
        tuple(map(_text, proto.output)) or ("",),
        {_text(attribute.name): _attribute(attribute, folder) for attribute in proto.attribute},
    )


def _port(proto: onnx.ValueInfoProto) -> Port:
    tensor = proto.type.tensor_type
    sizes = tuple(
        axis.dim_value if axis.dim_value > 0 else _text(axis.dim_param) for axis in tensor.shape.dim
    )
    return Port(_text(proto.name), tensor.elem_type, sizes if tensor.HasField("shape") else None)


def _parse(path: Path) -> onnx.ModelProto:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise Macc9Error(f"it has {size:,} bytes, and an ONNX file has at most {MAX_FILE_BYTES:,}")
    with path.open("rb") as file:
        data = file.read(size)
    if data.startswith(b"version https://git-lfs"):
        raise Macc9Error("this is a Git LFS pointer, not the model. Run git lfs pull")
    try:
        proto = onnx.ModelProto.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        raise Macc9Error("this is not an ONNX model, or it is damaged or cut short") from None
    if not proto.graph.node:
        raise Macc9Error("this is not an ONNX model, or it has no nodes")
    if len(proto.graph.node) > MAX_NODES:
        raise Macc9Error(f"it has {len(proto.graph.node):,} nodes, and the limit is {MAX_NODES:,}")
    return proto


def read_model(path: Path) -> Model:
    proto, folder = _parse(path), path.parent.resolve()
    graph = proto.graph
    opsets = [entry.version for entry in proto.opset_import if DOMAINS.get(entry.domain) == ""]
    if not opsets:
        raise Macc9Error("it does not state its ONNX opset, so it is damaged or cut short")
    stored = {_text(tensor.name): Stored(tensor, folder) for tensor in graph.initializer}
    return Model(
        opset=opsets[0],
        nodes=tuple(_node(number, node, folder) for number, node in enumerate(graph.node)),
        inputs=tuple(port for port in map(_port, graph.input) if port.name not in stored),
        outputs=tuple(_text(output.name) for output in graph.output),
        stored=stored,
        metadata={_text(entry.key): _text(entry.value) for entry in proto.metadata_props},
    )
