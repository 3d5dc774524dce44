"""Small ONNX graphs, and ONNX Runtime as their oracle."""

import platform
from functools import partial

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from macc9.golden import load, run

onnxruntime.set_default_logger_severity(4)

on_x86 = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="the rules are those of x86"
)

DOMAINS = {"microsoft": "com.microsoft", "qonnx": "qonnx.custom_op.general"}


class Graph:
    """``graph.Conv(x, weights, pads=[1] * 4)`` adds a node and gives its output's name.

    Arrays and numbers become initializers, and None an absent input. ``graph.microsoft_QGemm`` has a domain.
    """

    def __init__(self, *shape, opset=17, seed=0, dtype=np.float32):
        self.opset, self.random = opset, np.random.default_rng(seed)
        self.nodes, self.initializers, self.inputs, self.feeds = [], [], [], {}
        self.x = self.input("x", shape, dtype)

    def input(self, name, shape, dtype=np.float32):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        sizes = [size if isinstance(size, int) else 1 for size in shape]
        self.feeds[name] = (
            2 * self.normal(*sizes) if np.dtype(dtype).kind == "f" else self.codes(dtype, *sizes)
        )
        return name

    def normal(self, *shape):
        return self.random.standard_normal(shape, np.float32)

    def positive(self, *shape):
        return self.random.uniform(0.5, 2, shape).astype(np.float32)

    def codes(self, dtype, *shape):
        return self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def _name(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        if not isinstance(value, TensorProto):
            is_plain = not isinstance(value, np.ndarray | np.generic)
            array = np.asarray(value)
            value = numpy_helper.from_array(
                array.astype(np.float32) if is_plain and array.dtype == float else array
            )
        self.initializers.append(TensorProto())
        self.initializers[-1].CopyFrom(value)
        self.initializers[-1].name = f"c{len(self.initializers)}"
        return self.initializers[-1].name

    def add(self, operator, *inputs, outputs=1, name=None, **attributes):
        domain, _, operator = operator.rpartition("_")
        stem = name or f"{operator.lower()}_t{len(self.nodes)}"
        names = [stem] if outputs == 1 else [f"{stem}_{number}" for number in range(outputs)]
        inputs = [self._name(value) for value in inputs]
        self.nodes.append(
            helper.make_node(
                operator, inputs, names, f"/{stem}", domain=DOMAINS.get(domain, domain), **attributes
            )
        )
        return names[0] if outputs == 1 else names

    def __getattr__(self, operator):
        return partial(self.add, operator)

    def model(self):
        read = {name for node in self.nodes for name in node.input}
        ends = [
            onnx.ValueInfoProto(name=name) for node in self.nodes for name in node.output if name not in read
        ]
        graph = helper.make_graph(self.nodes, "test", self.inputs, ends, self.initializers)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def save(self, folder):
        onnx.save(self.model(), folder / "model.onnx")
        return folder / "model.onnx"

    def load(self, folder, **options):
        return load(self.save(folder), **options)


def runtime(model, feeds, exposed=(), *, optimize=False):
    """The outputs and the ``exposed`` tensors, by name."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    known = {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in exposed if name not in known)
    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.intra_op_num_threads = 1
    options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED if optimize else levels.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feeds), strict=True))


def node_outputs(model, *operators):
    nodes = (node for node in model.graph.node if not operators or node.op_type in operators)
    return [name for node in nodes for name in node.output]


def assert_close(graph, folder, **options):
    """Every tensor that we have is the runtime's, within 1e-5 of its largest value. Gives the network."""
    network, model = graph.load(folder, **options), graph.model()
    ours = run(network, graph.feeds)
    for name, expected in runtime(model, graph.feeds, set(node_outputs(model)) & set(ours)).items():
        assert ours[name].shape == expected.shape, name
        np.testing.assert_allclose(
            ours[name], expected, 0, 1e-5 * np.abs(expected).max() + 1e-7, err_msg=name
        )
    return network


def as_unsigned(model):
    """The same model with every int8 constant moved up by 128, so that no kernel of the runtime saturates."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.INT8:
            tensor.CopyFrom(
                numpy_helper.from_array(
                    numpy_helper.to_array(tensor).view(np.uint8) ^ np.uint8(128), tensor.name
                )
            )
    for port in model.graph.input:
        if port.type.tensor_type.elem_type == TensorProto.INT8:
            port.type.tensor_type.elem_type = TensorProto.UINT8
    del model.graph.value_info[:]
    return model


def exact_oracle(model, feeds):
    """Every tensor of codes, and the outputs, with the runtime's integer kernels."""
    is_qdq = not any(node.op_type.startswith(("QLinear", "QGemm")) for node in model.graph.node)
    exposed = node_outputs(model, "QuantizeLinear") if is_qdq else node_outputs(model)
    feeds = {name: x.view(np.uint8) ^ np.uint8(128) if x.dtype == np.int8 else x for name, x in feeds.items()}
    return runtime(as_unsigned(model), feeds, exposed, optimize=is_qdq)


def as_stored(network, name, values, dtype):
    """Real ``values`` of ``run`` as the runtime holds them. Signed codes move up if ``dtype`` is unsigned."""
    if dtype.kind == "f":
        return values
    encoding = (network.parts.get(name) or network.tensors[name]).encoding
    return encoding.nearest_codes(values) + (128 if encoding.format.signed and dtype == np.uint8 else 0)


def assert_exact(network, feeds, expected):
    ours = run(network, feeds)
    for name, values in expected.items():
        np.testing.assert_array_equal(
            as_stored(network, name, ours[name], values.dtype), values, err_msg=name
        )
        assert ours[name].shape == values.shape, name
    return ours


def _convolution(g, x, channels, size):
    filters, groups = g.pick((8, 1), (12, 1), (channels, channels), (8, 2), (2 * channels, channels))
    kernel, stride, dilation = g.pick(1, 3, 3, 5), g.pick(1, 1, 2) if size > 6 else 1, g.pick(1, 1, 1, 2)
    weights = g.normal(filters, channels // groups, kernel, kernel) / np.float32(
        kernel * (channels // groups) ** 0.5
    )
    pad = kernel // 2 * dilation
    if g.pick(True, False, False):
        x, pad = g.Pad(x, [0, 0, pad, pad] * 2), 0
    bias = g.pick([], [g.normal(filters)])
    y = g.Conv(
        x, weights, *bias, group=groups, strides=[stride] * 2, pads=[pad] * 4, dilations=[dilation] * 2
    )
    return y, filters, (size - 1) // stride + 1


def random_cnn(seed, *, opset=17, blocks=5):
    """Blocks that detectors and classifiers are made of, in a seeded order."""
    channels, size = 4, 14
    g = Graph(1, channels, size, size, seed=seed, opset=opset)
    x = g.x
    for _ in range(blocks):
        x, channels, size = _convolution(g, x, channels, size)
        x = g.pick(
            lambda x: x,
            g.Relu,
            lambda x: g.Clip(x, 0.0, 6.0),
            lambda x: g.LeakyRelu(x, alpha=0.1),
            lambda x: g.Mul(x, g.Sigmoid(x)),
            lambda x: g.Mul(x, g.HardSigmoid(x, alpha=1 / 6)),
        )(x)
        mix = partial(
            lambda n, x: g.Conv(x, g.normal(n, n, 1, 1) / np.float32(n**0.5), g.normal(n)), channels
        )
        match g.pick("add", "gate", "shuffle", "max", "average", "resize", "constant"):
            case "add":
                x = g.Add(x, mix(x))
            case "gate":
                x = g.Mul(x, g.Sigmoid(mix(g.GlobalAveragePool(x))))
            case "shuffle":
                halves = g.Reshape(g.Concat(x, mix(x), axis=1), [1, 2, channels, size, size])
                shuffled = g.Reshape(g.Transpose(halves, perm=[0, 2, 1, 3, 4]), [1, -1, size, size])
                x = g.Add(
                    *g.Split(shuffled, axis=1, outputs=2, **({"num_outputs": 2} if opset >= 18 else {}))
                )
            case "max":
                x = g.MaxPool(x, kernel_shape=[5, 5], pads=[2] * 4)
            case "average":
                x = g.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=g.pick(0, 1))
            case "resize" if size < 10:
                x, size = g.Resize(x, np.float32([]), [1.0, 1.0, 2.0, 2.0]), 2 * size
            case "constant":
                x = g.pick(g.Add, g.Mul)(x, g.normal(channels, 1, 1))
    scores = g.Gemm(g.Flatten(g.GlobalAveragePool(x)), g.normal(10, channels), g.normal(10), transB=1)
    g.Softmax(scores, axis=1)
    return g
