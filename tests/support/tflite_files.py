"""Small .tflite files written in a test, and the real runtimes that judge them."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime

from macc9.golden.network.running import forward, run_layers, run_parts

RESOLVERS = {
    "ref": OpResolverType.BUILTIN_REF,
    "opt": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "xnn": OpResolverType.AUTO,
}
RUNTIMES = ("micro", *RESOLVERS)


class Graph:
    """Tensors are their indices. Options are named as in the schema's classes: ``strideW``."""

    def __init__(self):
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators, self.graph.inputs, self.graph.outputs = [], [], [], []
        self.types = []

    def tensor(self, shape, dtype="float32", scale=None, zero=0, *, axis=0, name=None):
        tensor = schema.TensorT()
        tensor.shape, tensor.type = list(map(int, shape)), getattr(schema.TensorType, dtype.upper())
        tensor.name = f"t{len(self.types)}" if name is None else name
        if scale is not None and not dtype.startswith("float"):
            tensor.quantization = quantization = schema.QuantizationParametersT()
            quantization.scale = np.atleast_1d(np.float32(scale))
            quantization.zeroPoint = np.full(np.size(scale), zero, np.int64)
            quantization.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        self.types.append(dtype)
        return len(self.types) - 1

    def input(self, *arguments, **keywords):
        self.graph.inputs.append(self.tensor(*arguments, **keywords))
        return self.graph.inputs[-1]

    def constant(self, values, *arguments, **keywords):
        values = values if isinstance(values, np.ndarray) else np.array(values, np.int32)
        index, buffer = self.tensor(values.shape, values.dtype.name, *arguments, **keywords), schema.BufferT()
        buffer.data = np.frombuffer(values.tobytes(), np.uint8)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(buffer)
        return index

    def shape(self, index):
        return tuple(self.graph.tensors[index].shape)

    def codes(self, index):
        """(scale, zero point), or (None, 0) for floats."""
        quantization = self.graph.tensors[index].quantization
        return (quantization.scale[0], int(quantization.zeroPoint[0])) if quantization else (None, 0)

    def like(self, index, shape=None):
        return self.tensor(
            self.shape(index) if shape is None else shape, self.types[index], *self.codes(index)
        )

    def add(self, kind, inputs, outputs, table=None, **options):
        """The graph's outputs are those of the operator that was added last."""
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.customCode = kind if code.builtinCode == schema.BuiltinOperator.CUSTOM else None
        operator.opcodeIndex, operator.inputs = len(self.model.operatorCodes), list(inputs)
        operator.outputs = self.graph.outputs = list(np.atleast_1d(outputs).tolist())
        if table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            operator.builtinOptions = getattr(schema, f"{table}OptionsT")()
            assert set(options) <= set(vars(operator.builtinOptions))
            vars(operator.builtinOptions).update(options)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return outputs

    def save(self, path):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return path


def run_in(name, path, inputs):
    """The model's outputs, as one of ``RUNTIMES`` computes them."""
    content = path.read_bytes()
    if name == "micro":
        interpreter = runtime.Interpreter.from_bytes(content, arena_size=1 << 24)
        for place, values in enumerate(inputs):
            interpreter.set_input(values, place)
        interpreter.invoke()
        count = schema.Model.GetRootAs(content).Subgraphs(0).OutputsLength()
        return [interpreter.get_output(place).copy() for place in range(count)]
    interpreter = Interpreter(
        model_content=content, experimental_op_resolver_type=RESOLVERS[name], num_threads=1
    )
    interpreter.allocate_tensors()
    for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], values)
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def file_codes(network, inputs, compute=forward):
    """What each tensor holds here, by name and laid out as in the file."""
    given = {tensor.name: values for tensor, values in zip(network.inputs, inputs, strict=True)}
    found = dict(given)

    def compute_with_parts(layer, arguments):
        found.update({part.name: part.to_file_layout(codes) for part, codes in run_parts(layer, arguments)})
        return compute(layer, arguments)

    for layer, codes in run_layers(network, given, compute_with_parts):
        found[layer.name] = layer.to_file_layout(codes)
    return found
