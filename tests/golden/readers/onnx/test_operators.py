"""Float operators, each against ONNX Runtime."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from macc9.golden import run
from support.onnx_graphs import Graph, assert_close, random_cnn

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


@pytest.mark.parametrize("name", CASES)
def test_operator(name, tmp_path):
    CASES[name](graph := Graph(2, 6, 7, 6, opset=21))
    assert_close(graph, tmp_path)


@pytest.mark.parametrize(("opset", "name"), OLD_CASES)
def test_operator_of_another_opset(opset, name, tmp_path):
    OLD_CASES[opset, name](graph := Graph(2, 6, 7, 6, opset=opset))
    assert_close(graph, tmp_path)


@pytest.mark.parametrize(
    "grid", ["asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel", "half_pixel_symmetric"]
)
def test_resizing(grid, tmp_path):
    g = Graph(1, 2, 6, 7, opset=19)
    nearest = [
        {"nearest_mode": mode} for mode in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    ]
    sizes = [([1.0, 1.0, 2.0, 2.0],), ([1.0, 1.0, 0.6, 1.7],), (None, [1, 2, 1, 10]), (None, [1, 2, 9, 4])]
    for mode, size in product([*nearest, {"mode": "linear"}, {"mode": "cubic"}], sizes):
        g.Resize(g.x, None, *size, coordinate_transformation_mode=grid, **mode)
    assert_close(g, tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_pools_of_any_size(seed, tmp_path):
    g = Graph(1, 2, 11, 12, opset=19, seed=seed)
    for _ in range(12):
        size = g.random.integers(1, 6, 2)
        window = {
            "kernel_shape": size.tolist(),
            "strides": g.random.integers(1, 4, 2).tolist(),
            "pads": g.random.integers(0, [*size, *size]).tolist(),
            "ceil_mode": g.pick(0, 1),
            "dilations": g.pick([1, 1], [2, 1]),
        }
        g.MaxPool(g.x, **window)
        g.AveragePool(g.x, **window, count_include_pad=g.pick(0, 1))
    assert_close(g, tmp_path)


@pytest.mark.parametrize("seed", range(30))
def test_random_networks(seed, tmp_path):
    assert_close(random_cnn(seed, opset=11 + seed % 14), tmp_path, order="gemm" if seed % 5 == 0 else None)


def test_a_batch_gives_each_image_its_own_result(tmp_path):
    graph = random_cnn(3, blocks=10)
    network, images = graph.load(tmp_path), graph.normal(3, 4, 14, 14)
    together = run(network, images)
    for name, values in run(network, images[1]).items():
        np.testing.assert_array_equal(together[name][1:2], values)
