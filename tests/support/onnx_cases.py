"""One small graph for each way of using an ONNX operator."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from support.onnx_graphs import Graph

END = 2**63 - 1
NOTHING = np.float32([])
UNARY = (
    "Abs Ceil Cos Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity LeakyRelu Mish Neg Reciprocal Relu"
)
UNARY += " Round Selu Sigmoid Sign Sin Softplus Softsign Tanh Dropout GlobalAveragePool GlobalMaxPool Flatten"


def norm_terms(g, channels):
    return g.normal(channels), g.normal(channels), g.normal(channels), g.positive(channels)


def best_rows(g):
    """The end of YOLOv10."""
    rows = g.Reshape(g.x, [2, 42, 6])
    _, places = g.TopK(g.ReduceMax(rows, [-1], keepdims=0), [5], outputs=2)
    best = g.GatherElements(rows, g.Tile(g.Unsqueeze(places, [-1]), [1, 1, 6]), axis=1)
    scores, places = g.TopK(g.Flatten(best), [5], outputs=2)
    classes, boxes = (g.Cast(one, to=TensorProto.FLOAT) for one in (g.Mod(places, 6), g.Div(places, 6)))
    g.Concat(scores, classes, boxes, axis=1)


def grid(g):
    shape = g.Shape(g.x)
    columns = g.Cast(g.Range(0, g.Gather(shape, 3), 1), to=TensorProto.FLOAT)
    ones = g.ConstantOfShape([2], value=numpy_helper.from_array(np.int64([1])))
    sizes = g.Concat(g.Slice(shape, [2], [3]), g.Constant(value_ints=[-1]), axis=0)
    g.Add(g.x, g.Expand(columns, g.Where(g.Equal(sizes, g.Mul(ones, -1)), ones, sizes)))


def attention(g):
    rows = g.Reshape(g.x, [2, 2, 3, 42])
    weights = g.Softmax(g.Mul(g.MatMul(g.Transpose(rows, perm=[0, 1, 3, 2]), rows), 0.2), axis=-1)
    g.MatMul(rows, weights)


def on_rows(build):
    return lambda g: build(g, g.Reshape(g.x, [2, 6, 42]))


def on_matrix(build):
    return lambda g: build(g, g.Reshape(g.x, [12, 42]))


# Each adds its nodes to a graph whose input is 2x6x7x6.
CASES = {
    **{name: lambda g, name=name: g.add(name, g.x) for name in UNARY.split()},
    **{name: lambda g, name=name: g.add(name, g.Abs(g.x)) for name in ("Log", "Sqrt")},
    **{
        f"{name} of two": lambda g, name=name: g.add(name, g.x, g.Exp(g.GlobalAveragePool(g.x)))
        for name in ("Add", "Sub", "Mul", "Div", "Max", "Min")
    },
    **{
        f"{name} from a constant": lambda g, name=name: g.add(name, g.positive(7, 1), g.x)
        for name in ("Sub", "Div", "Pow")
    },
    **{
        name: lambda g, name=name: g.add(name, g.x, [1, -1], keepdims=0)
        for name in (
            "ReduceL1",
            "ReduceL2",
            "ReduceMax",
            "ReduceMean",
            "ReduceMin",
            "ReduceProd",
            "ReduceSum",
            "ReduceSumSquare",
        )
    },
    **{
        name: lambda g, name=name: g.add(name, g.x, axis=1)
        for name in ("ArgMax", "ArgMin", "Softmax", "LogSoftmax")
    },
    "mean of a plane": lambda g: g.ReduceMean(g.x, [2, 3]),
    "sum of three": lambda g: g.Sum(g.x, g.normal(6), g.Relu(g.x)),
    "fmod": lambda g: g.Mod(g.x, 1.5, fmod=1),
    "tanh gelu": lambda g: g.Gelu(g.x, approximate="tanh"),
    "clip": lambda g: g.Clip(g.x, -1.0, 0.5),
    "clip above": lambda g: g.Clip(g.x, None, 0.5),
    "prelu": lambda g: g.PRelu(g.x, g.normal(6, 1, 1)),
    "prelu on the last axis": lambda g: g.PRelu(g.x, g.normal(6)),
    "cast to whole": lambda g: g.Cast(g.Cast(g.x, to=TensorProto.INT64), to=TensorProto.FLOAT),
    "cast like": lambda g: g.Add(g.x, g.CastLike(3, g.x)),
    "batch norm": lambda g: g.BatchNormalization(g.x, *norm_terms(g, 6), epsilon=0.01),
    "instance norm": lambda g: g.InstanceNormalization(g.x, g.normal(6), g.normal(6)),
    "group norm": lambda g: g.GroupNormalization(g.x, g.normal(6), g.normal(6), num_groups=2),
    "layer norm": lambda g: g.LayerNormalization(g.x, g.normal(7, 6), g.normal(7, 6), axis=2),
    "lrn": lambda g: g.LRN(g.x, size=3, alpha=0.5),
    "strided slices": lambda g: g.Slice(g.x, [1, 0], [END, END], [2, 3], [2, 2]),
    "slice backwards": lambda g: g.Slice(g.x, [-1, -99], [-END, -END], [3, 2], [-2, -1]),
    "slice of channels": lambda g: g.Slice(g.x, [2], [4], [1]),
    "whole slice": lambda g: g.Slice(g.x, [0], [END], [1]),
    "uneven split": lambda g: g.Split(g.x, [1, 2, 3], axis=1, outputs=3),
    "split with a short end": lambda g: g.Split(g.x, axis=2, num_outputs=3, outputs=3),
    "gather": lambda g: g.Gather(g.x, [[0, -1], [3, 3]], axis=1),
    "assign to a slice": lambda g: g.ScatterND(
        g.x, np.moveaxis(np.indices((2, 2)), 0, -1), g.Exp(g.Slice(g.x, [0], [2], [1]))
    ),
    "gather one": lambda g: g.Gather(g.x, 2, axis=-1),
    "gather computed": lambda g: g.Gather(g.normal(6, 3), g.ArgMax(g.x, axis=1)),
    "concat with a constant": lambda g: g.Concat(g.x, g.normal(2, 1, 7, 6), axis=1),
    "squeeze": lambda g: g.Squeeze(g.Unsqueeze(g.GlobalMaxPool(g.x), [0, -1])),
    "reshape copying": lambda g: g.Reshape(g.x, [0, -1, 0]),
    "transpose": lambda g: g.Transpose(g.x),
    "expand": lambda g: g.Expand(g.GlobalMaxPool(g.x), [3, 1, 1, 2, 2]),
    "tile": lambda g: g.Tile(g.x, [1, 2, 1, 3]),
    **{
        f"pad {mode}": lambda g, mode=mode: g.Pad(g.x, [0, 0, 2, 1, 0, 0, 0, 3], mode=mode)
        for mode in ("constant", "reflect", "edge", "wrap")
    },
    "pad and crop": lambda g: g.Pad(g.x, [1, -2, -1, 2], 1.5, [1, -1]),
    "space to depth": lambda g: g.SpaceToDepth(g.Slice(g.x, [1], [7], [2]), blocksize=3),
    **{
        f"depth to space {mode}": lambda g, mode=mode: g.DepthToSpace(
            g.Concat(g.x, g.Neg(g.x), axis=1), blocksize=2, mode=mode
        )
        for mode in ("DCR", "CRD")
    },
    **{
        f"conv {mode}": lambda g, mode=mode: g.Conv(
            g.x, g.normal(4, 3, 4, 3), group=2, strides=[2, 2], auto_pad=mode
        )
        for mode in ("SAME_UPPER", "SAME_LOWER", "VALID")
    },
    "conv uneven": lambda g: g.Conv(
        g.x, g.normal(4, 6, 2, 3), g.normal(4), pads=[0, 2, 1, 0], dilations=[2, 1], strides=[1, 3]
    ),
    "conv 1-D": on_rows(
        lambda g, x: g.Relu(g.Conv(x, g.normal(4, 6, 5), g.normal(4), pads=[1, 3], strides=[2]))
    ),
    "pools 1-D": on_rows(
        lambda g, x: g.GlobalAveragePool(
            g.AveragePool(g.MaxPool(x, kernel_shape=[3]), kernel_shape=[3], pads=[1, 1])
        )
    ),
    "deconv": lambda g: g.ConvTranspose(
        g.x,
        g.normal(6, 2, 3, 3),
        g.normal(4),
        group=2,
        strides=[2, 3],
        pads=[1, 0, 1, 2],
        output_padding=[1, 0],
    ),
    "deconv same": lambda g: g.ConvTranspose(
        g.x, g.normal(6, 2, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"
    ),
    "deconv to a shape": lambda g: g.ConvTranspose(
        g.x, g.normal(6, 2, 3, 3), strides=[2, 2], output_shape=[14, 12]
    ),
    "gemm": on_matrix(lambda g, x: g.Gemm(x, g.normal(5, 42), g.normal(1, 5), transB=1, alpha=0.5, beta=2.0)),
    "gemm transposed": on_matrix(
        lambda g, x: g.Gemm(x, g.normal(12, 5), g.normal(42, 1), transA=1, beta=2.0)
    ),
    "gemm of two": on_matrix(lambda g, x: g.Gemm(x, x, transB=1, alpha=0.5)),
    "matmul on the last axis": lambda g: g.Relu(g.Add(g.MatMul(g.x, g.normal(6, 6)), g.normal(6))),
    "matmul, then by channel": lambda g: g.Add(g.MatMul(g.x, g.normal(6, 6)), g.normal(6, 1, 1)),
    "matmul from a constant": lambda g: g.MatMul(g.normal(3, 7), g.x),
    "resize keeping proportions": lambda g: g.Resize(
        g.x, None, None, [10, 20], axes=[2, 3], keep_aspect_ratio_policy="not_larger"
    ),
    "cubic inside": lambda g: g.Resize(
        g.x, None, [1.0, 1.0, 2.0, 1.5], mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5
    ),
    "attention": attention,
    "top k": best_rows,
    "grid": grid,
}
OLD_CASES = {
    (7, "upsample"): lambda g: g.Upsample(g.x, scales=[1.0, 1.0, 2.0, 3.0]),
    (9, "upsample"): lambda g: g.Upsample(g.x, [1.0, 1.0, 2.0, 2.0], mode="linear"),
    (9, "slice"): lambda g: g.Slice(g.x, starts=[1], ends=[-1], axes=[2]),
    (10, "resize"): lambda g: g.Resize(g.x, [1.0, 1.0, 1.5, 2.0]),
    (10, "shrink"): lambda g: g.Resize(g.x, [1.0, 1.0, 0.6, 0.5]),
    (10, "clip and pad"): lambda g: g.Pad(g.Clip(g.x, min=0.0, max=6.0), pads=[0, 0, 1, 1] * 2, value=2.0),
    (11, "softmax"): lambda g: g.Softmax(g.x),
    (11, "resize"): lambda g: g.Resize(
        g.x,
        NOTHING,
        NOTHING,
        [2, 6, 14, 12],
        coordinate_transformation_mode="tf_half_pixel_for_nn",
        nearest_mode="floor",
    ),
    (12, "axes"): lambda g: g.Squeeze(g.Unsqueeze(g.ReduceSum(g.x, axes=[1]), axes=[0]), axes=[2]),
    (12, "split"): lambda g: g.Split(g.x, split=[4, 2], axis=1, outputs=2),
    (24, "swish"): lambda g: g.Swish(g.x),
}


def terms(g, dtype, size=1.0):
    return np.float32(size * g.random.uniform(0.02, 0.04)), g.codes(dtype)[()] // dtype(4) + dtype(
        96 * (dtype is np.uint8)
    )


def coded(g, dtype, *shape):
    return g.codes(dtype, *shape), *terms(g, dtype)


def _pool(g, x, t, **window):
    return g.microsoft_QLinearAveragePool(*x, *terms(g, t, 0.5), **window)


QOPERATORS = {
    "weights with zero points": lambda g, x, t: g.QLinearConv(
        *x, g.codes(t, 4, 6, 3, 3), g.positive(4) / 50, np.full(4, 9, t), *terms(g, t, 30), pads=[1, 0, 2, 1]
    ),
    "1-D convolution": lambda g, x, t: g.QLinearConv(
        g.Reshape(x[0], [2, 6, 64]),
        *x[1:],
        *coded(g, t, 4, 6, 3),
        *terms(g, t, 30),
        np.int32([5, -900, 0, 77]),
    ),
    "matmul": lambda g, x, t: g.QLinearMatMul(*x, *coded(g, t, 8, 5), *terms(g, t, 20)),
    "matmul of two": lambda g, x, t: g.QLinearMatMul(*x, *x, *terms(g, t, 20)),
    "gemm": lambda g, x, t: g.microsoft_QGemm(
        g.Flatten(x[0]),
        *x[1:],
        g.codes(t, 5, 384),
        g.positive(5) / 50,
        np.zeros(5, t),
        np.int32([1, 2, 3, 4, 5000]),
        *terms(g, t, 400),
        transB=1,
    ),
    "gemm to floats": lambda g, x, t: g.microsoft_QGemm(
        g.Flatten(x[0]), *x[1:], *coded(g, t, 384, 5), np.int32([1, 2, 3, 4, 5000])
    ),
    "average": lambda g, x, t: _pool(g, x, t, kernel_shape=[2, 2], strides=[2, 2]),
    "average with ties": lambda g, x, t: g.microsoft_QLinearAveragePool(*x, x[1], t(3), kernel_shape=[2, 2]),
    "average of all": lambda g, x, t: _pool(g, x, t, kernel_shape=[8, 8]),
    "average with padding": lambda g, x, t: _pool(g, x, t, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2]),
    "softmax": lambda g, x, t: g.microsoft_QLinearSoftmax(
        *x, np.float32(1 / 255), t(np.iinfo(t).min), axis=1, opset=13
    ),
    "old softmax": lambda g, x, t: g.microsoft_QLinearSoftmax(
        *x, np.float32(1 / 256), t(np.iinfo(t).min), axis=2, opset=11
    ),
    "concat with a constant": lambda g, x, t: g.microsoft_QLinearConcat(
        *terms(g, t), *x, *coded(g, t, 2, 1, 8, 8), axis=1
    ),
    "clip": lambda g, x, t: g.Identity(g.MaxPool(g.Clip(x[0], t(3), t(90)), kernel_shape=[2, 2])),
    "pad": lambda g, x, t: g.QLinearConv(
        g.Pad(x[0], [0, 0, 1, 1] * 2, t(7)), *x[1:], *coded(g, t, 4, 6, 3, 3), *terms(g, t, 30)
    ),
}


def four_bits(values, kind=TensorProto.INT4):
    return helper.make_tensor("", kind, np.shape(values), np.ravel(values).tolist())


def both(g, x, *terms, **axis):
    return g.DequantizeLinear(g.QuantizeLinear(x, *terms, **axis), *terms, **axis)


OTHER_QDQ = {
    "16 bits": lambda g: both(g, g.Relu(both(g, g.x, 0.001, np.int16(5))), 0.002, np.uint16(0)),
    "4 bits": lambda g: both(g, g.x, 0.5, four_bits(3, TensorProto.UINT4)),
    "no zero point": lambda g: both(g, g.x, 0.05),
    "scales by channel": lambda g: g.Relu(both(g, g.x, g.positive(6) / 30, np.zeros(6, np.int8))),
    "scales by row": lambda g: both(g, g.x, g.positive(8) / 30, g.codes(np.int8, 8), axis=2),
    "blocks of weights": lambda g: g.Mul(
        g.x,
        g.DequantizeLinear(
            four_bits(g.random.integers(-8, 8, (8, 8))), g.positive(8, 2), axis=1, block_size=4
        ),
    ),
    "clipped codes": lambda g: g.DequantizeLinear(
        g.Clip(g.QuantizeLinear(g.x, 0.2, np.int8(0)), np.int8(-7), np.int8(7)), 0.2, np.int8(0)
    ),
    "two quantisers": lambda g: both(g, both(g, g.x, 0.05, np.int8(0)), 0.08, np.uint8(9)),
    "a move between quantisers": lambda g: both(
        g, g.Transpose(both(g, g.x, 0.05, np.int8(0))), 0.08, np.int8(9)
    ),
}


def quant(g, x, scale, bits, *, zero=0.0, signed=1, narrow=0, mode="ROUND"):
    return g.qonnx_Quant(x, scale, zero, float(bits), signed=signed, narrow=narrow, rounding_mode=mode)


def random_qonnx(seed):
    g = Graph(1, 16, 12, 12, opset=13, seed=seed)

    def scale(*shape):
        return (
            np.float32(2.0) ** g.random.integers(-4, -1, shape).astype(np.float32)
            if seed % 2
            else g.positive(*shape) / 7
        )

    def weights(*shape):
        values, scales = g.normal(*shape) / 4, scale(shape[0], *[1] * (len(shape) - 1))
        bits = g.pick(1, 2, 4, 8)
        return g.qonnx_BipolarQuant(values, scales) if bits == 1 else quant(g, values, scales, bits, narrow=1)

    x = quant(g, g.x, scale(), 8) if seed % 4 < 2 or seed % 2 else g.x
    for groups in (1, 16, 1):
        x = g.Conv(g.Pad(x, [0, 0, 1, 1] * 2), weights(16, 16 // groups, 3, 3), g.normal(16), group=groups)
        x = g.BatchNormalization(x, g.normal(16) / 4, g.normal(16), g.normal(16), g.positive(16))
        x = (
            quant(g, g.Relu(x), scale(), g.pick(2, 4, 8), signed=0)
            if g.pick(0, 1, 1)
            else g.qonnx_BipolarQuant(x, scale())
        )
        x = g.MaxPool(x, kernel_shape=[3, 3])
    x = quant(g, g.Gemm(g.Flatten(x), weights(15, 576), g.normal(15), transB=1), scale(), 16)
    quant(g, g.MatMul(x, g.Transpose(weights(7, 15))), scale() / 64, 20)
    return g


def from_tensorflow():
    """NHWC, with two transposes around each convolution."""
    g = Graph(1, 8, 9, 3)

    def convolve(x, *shape):
        return g.Transpose(g.Conv(g.Transpose(x, perm=[0, 3, 1, 2]), g.normal(*shape) / 3), perm=[0, 2, 3, 1])

    x = g.Add(g.Mul(convolve(g.Mul(g.x, g.positive(3)), 4, 3, 3, 3), g.positive(4)), g.normal(1, 1, 1, 4))
    x = g.Mul(x, g.Div(g.Clip(g.Add(x, 3.0), 0.0, 6.0), 6.0))
    gated = g.Mul(x, g.Sigmoid(convolve(g.ReduceMean(x, axes=[1, 2]), 4, 4, 1, 1)))
    joined = g.Concat(gated, g.Add(x, g.normal(7, 1)), axis=-1)
    g.Softmax(convolve(g.Pad(joined, [0, 1, 0, 0, 0, 2, 1, 0]), 5, 8, 3, 3))
    return g
