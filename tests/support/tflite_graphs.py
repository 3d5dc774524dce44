"""Seeded random TFLite graphs. The methods named in ``KINDS`` each add an operator after tensor ``x``."""

import math

import numpy as np

from .tflite_files import Graph


class RandomGraph(Graph):
    def __init__(self, seed, dtype="int8"):
        super().__init__()
        self.random, self.dtype = np.random.default_rng(seed), dtype

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def fresh(self, shape, scale=0.05):
        """Some scales are powers of two, so that ties occur and the rules of rounding show."""
        scale = scale * 2 ** self.random.uniform(-1, 1)
        scale = 2.0 ** round(math.log2(scale)) if self.random.random() < 0.3 else scale
        return self.tensor(shape, self.dtype, scale, self.between(-40, 40) + 128 * (self.dtype == "uint8"))

    def start(self, shape=None):
        shape = shape or (1, self.between(6, 14), self.between(6, 14), self.pick(2, 4, 6, 8, 20))
        self.graph.inputs.append(self.fresh(shape))
        return self.graph.inputs[-1]

    def values(self, shape, dtype=None):
        if (dtype := dtype or self.dtype) == "float32":
            return self.random.normal(0, 1, shape).astype(dtype)
        return self.random.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max + 1, shape).astype(dtype)

    def feed(self):
        return [self.values(self.shape(index), self.types[index]) for index in self.graph.inputs]

    def scale(self, x):
        return self.codes(x)[0] or 1

    def activation(self):
        return {"fusedActivationFunction": self.pick(0, 0, 1, 2, 3)}

    def window(self, x, dilates=True):
        size = [self.between(1, min(3, side)) for side in self.shape(x)[1:3]]
        stride, padding = [self.between(1, 2), self.between(1, 2)], self.pick(0, 1)
        dilation = self.pick(1, 2) if dilates and not padding and stride == [1, 1] else 1
        sides = zip(self.shape(x)[1:3], size, stride, strict=True)
        result = [-(-(side - padding * (taps - 1)) // step) for side, taps, step in sides]
        options = {"padding": padding, "strideH": stride[0], "strideW": stride[1], **self.activation()}
        return (
            size,
            result,
            options | {"dilationHFactor": dilation, "dilationWFactor": dilation} if dilates else options,
        )

    def weighted(self, kind, table, x, shape, axis, result, options):
        filters, depth = shape[axis], math.prod(shape) // shape[axis]
        count = 1 if self.dtype == "uint8" else self.pick(1, filters)
        scales = np.float32(2.0 ** self.random.uniform(-9, -6, count))
        scales = np.float32(2 ** np.round(np.log2(scales))) if self.random.random() < 0.3 else scales
        zero = self.between(100, 150) * (self.dtype == "uint8")
        weights = self.constant(self.values(shape), scales, zero, axis=axis)
        biases = (
            self.values(filters)
            if self.dtype == "float32"
            else self.random.integers(-3000, 3000, filters, "i4")
        )
        bias = self.constant(biases, np.float32(self.scale(x)) * scales)
        output = self.fresh(result, self.scale(x) * scales.mean() * math.sqrt(depth) * 100)
        return self.add(kind, [x, weights, bias], output, table, **options)

    def conv(self, x):
        (size, result, options), filters = self.window(x), self.pick(2, 4, 6)
        shape = (filters, *size, self.shape(x)[3])
        return self.weighted("CONV_2D", "Conv2D", x, shape, 0, (1, *result, filters), options)

    def depthwise(self, x):
        (size, result, options), multiplier = self.window(x), self.pick(1, 1, 2)
        filters, options = self.shape(x)[3] * multiplier, options | {"depthMultiplier": multiplier}
        arguments = (x, (1, *size, filters), 3, (1, *result, filters), options)
        return self.weighted("DEPTHWISE_CONV_2D", "DepthwiseConv2D", *arguments)

    def connected(self, x):
        shape, filters = self.shape(x), self.between(20, 60)
        depth, result, keeps = self.pick(
            (math.prod(shape), (1, filters), False),
            (shape[-1], (*shape[:-1], filters), True),
            (shape[-1], (math.prod(shape[:-1]), filters), False),
        )
        options = {"keepNumDims": keeps, **self.activation()}
        return self.weighted("FULLY_CONNECTED", "FullyConnected", x, (filters, depth), 0, result, options)

    def binary(self, kind, x):
        shape = self.shape(x)
        other = self.pick(
            shape, shape, (1,) * (len(shape) - 1) + shape[-1:], shape[-1:], (1,), (*shape[:-1], 1)
        )
        if self.pick(True, False):
            y = self.start(other)
        else:
            y = self.constant(self.values(other), 0.03, self.between(0, 20))
        scale = (
            self.scale(x) * self.scale(y) * 60 if kind == "MUL" else max(self.scale(x), self.scale(y)) * 1.5
        )
        operands = self.pick([x, y], [y, x])
        return self.add(kind, operands, self.fresh(shape, scale), kind.title(), **self.activation())

    def plus(self, x):
        return self.binary("ADD", x)

    def minus(self, x):
        return self.binary("SUB", x)

    def times(self, x):
        return self.binary("MUL", x)

    def extreme(self, x):
        self.graph.inputs.append(y := self.like(x))
        return self.add(self.pick("MAXIMUM", "MINIMUM"), [x, y], self.like(x))

    def pool(self, x):
        size, result, options = self.window(x, dilates=False)
        output = self.like(x, (1, *result, self.shape(x)[3]))
        kind = self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D")
        return self.add(kind, [x], output, "Pool2D", filterHeight=size[0], filterWidth=size[1], **options)

    def mean(self, x):
        axes, keeps = self.pick([1, 2], [1, 2], [3], [2], [1, 3]), self.pick(True, False)
        shape = [1 if i in axes else size for i, size in enumerate(self.shape(x)) if keeps or i not in axes]
        output = self.pick(self.like(x, shape), self.fresh(shape, self.scale(x) / 2))
        return self.add("MEAN", [x, self.constant(axes)], output, "Reducer", keepDims=keeps)

    def unary(self, kind, x, table=None, **options):
        return self.add(kind, [x], self.fresh(self.shape(x), self.scale(x)), table, **options)

    def relu(self, x):
        return self.unary("RELU", x)

    def relu6(self, x):
        return self.unary("RELU6", x)

    def leaky(self, x):
        return self.unary("LEAKY_RELU", x, "LeakyRelu", alpha=self.pick(0.1, 0.2, 0.125))

    def hard_swish(self, x):
        return self.unary("HARD_SWISH", x)

    def prelu(self, x):
        slopes = self.constant(self.values((1, 1, self.shape(x)[3])), 0.004, self.between(0, 9))
        return self.add("PRELU", [x, slopes], self.fresh(self.shape(x), self.scale(x)))

    def unit_range(self, x):
        return self.tensor(self.shape(x), self.dtype, 1 / 256, -128 * (self.dtype == "int8"))

    def logistic(self, x):
        return self.add("LOGISTIC", [x], self.unit_range(x))

    def tanh(self, x):
        return self.add(
            "TANH", [x], self.tensor(self.shape(x), self.dtype, 1 / 128, 128 * (self.dtype == "uint8"))
        )

    def silu(self, x):
        return self.add("MUL", [x, self.logistic(x)], self.fresh(self.shape(x), self.scale(x)), "Mul")

    def softmax(self, x):
        return self.add("SOFTMAX", [x], self.unit_range(x), "Softmax", beta=self.pick(1.0, 1.0, 0.5))

    def requantize(self, x):
        if self.dtype == "float32":
            return self.relu(x)
        if self.pick(True, False):
            return self.unary("QUANTIZE", x)
        scale, zero = self.codes(x)
        other = ("uint8", zero + 128) if self.dtype == "int8" else ("int8", zero - 128)
        return self.unary(
            "QUANTIZE", self.add("QUANTIZE", [x], self.tensor(self.shape(x), other[0], scale, other[1]))
        )

    def through_float(self, x):
        if self.dtype == "float32":
            return self.relu(x)
        real = self.add("DEQUANTIZE", [x], self.tensor(self.shape(x)))
        return self.add("QUANTIZE", [real], self.fresh(self.shape(x), self.scale(x)))

    def pad(self, x):
        widths = np.int32([[0, 0], *self.random.integers(0, 3, (2, 2)), self.pick([0, 0], [0, 0], [1, 1])])
        output = self.like(x, self.shape(x) + widths.sum(1))
        if min(self.shape(x)[1:]) > 2 and self.random.random() < 0.3:
            return self.add(
                "MIRROR_PAD", [x, self.constant(widths)], output, "MirrorPad", mode=self.pick(0, 1)
            )
        return self.add("PAD", [x, self.constant(widths)], output, "Pad")

    def concatenation(self, x):
        axis, shape = self.pick(1, 2, 3, -1), list(self.shape(x))
        other = self.constant(self.values(shape), *self.codes(x))
        shape[axis] *= 3
        return self.add("CONCATENATION", [x, other, x], self.like(x, shape), "Concatenation", axis=axis)

    def reshape(self, x):
        _, rows, columns, channels = self.shape(x)
        shape = self.pick(
            (1, channels, rows, columns), (1, rows * columns, channels), (1, rows * columns * channels)
        )
        flat = self.add("RESHAPE", [x, self.constant([1, -1, *shape[2:]])], self.like(x, shape))
        shape = (1, columns, rows, channels)
        return self.add("RESHAPE", [flat, self.constant(shape)], self.like(x, shape))

    def transpose(self, x):
        order = [0, *self.random.permutation([1, 2, 3]).tolist()]
        return self.add("TRANSPOSE", [x, self.constant(order)], self.like(x, np.take(self.shape(x), order)))

    def strided_slice(self, x):
        shape = self.shape(x)
        begins = [0, *(self.between(0, (side - 1) // 2) for side in shape[1:])]
        strides, shrunk = [1, self.pick(1, 2), self.pick(1, 2), 1], self.pick(None, 1, 3)
        picks = [begins[i] if i == shrunk else slice(begins[i], None, strides[i]) for i in range(4)]
        strides[1] = 1 if shrunk == 1 else strides[1]
        inputs = [x, *map(self.constant, (begins, [begin + 1 for begin in begins], strides))]
        mask = 1 << shrunk if shrunk else 0
        output = self.like(x, np.empty(shape)[tuple(picks)].shape)
        return self.add(
            "STRIDED_SLICE", inputs, output, "StridedSlice", endMask=15 - mask, shrinkAxisMask=mask
        )

    def plain_slice(self, x):
        begins = [(side - 1) // 2 for side in self.shape(x)]
        output = self.like(x, np.subtract(self.shape(x), begins))
        return self.add("SLICE", [x, self.constant(begins), self.constant(self.shape(output))], output)

    def split(self, x):
        axis, shape = self.pick(1, 2, 3), list(self.shape(x))
        count = next((count for count in (2, 3) if shape[axis] % count == 0), 1)
        shape[axis] //= count
        outputs = [self.like(x, shape) for _ in range(count)]
        return self.add("SPLIT", [self.constant(axis), x], outputs, "Split", numSplits=count)[-1]

    def unpack_and_pack(self, x):
        first, second, shape = self.pick(1, 2, 3), self.pick(1, 2, 3), list(self.shape(x))
        if (count := shape.pop(first)) > 10:  # The most inputs that tflite-micro takes.
            return self.transpose(x)
        parts = self.add(
            "UNPACK", [x], [self.like(x, shape) for _ in range(count)], "Unpack", num=count, axis=first
        )
        shape.insert(second, count)
        return self.add("PACK", parts, self.like(x, shape), "Pack", valuesCount=count, axis=second)

    def resize(self, x):
        _, rows, columns, channels = self.shape(x)
        size = self.pick([2 * rows, 2 * columns], [self.between(2, 20), self.between(2, 20)])
        aligns, is_centred = self.pick((False, False), (True, False), (False, True))
        kind, table = ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")
        if self.dtype == "float32" and self.pick(True, False):
            kind, table = "RESIZE_BILINEAR", "ResizeBilinear"
        output = self.like(x, (1, *size, channels))
        options = {"alignCorners": aligns, "halfPixelCenters": is_centred}
        return self.add(kind, [x, self.constant(size)], output, table, **options)

    def blocks(self, x):
        _, rows, columns, channels = self.shape(x)
        if rows % 2 == columns % 2 == 0:
            output = self.like(x, (1, rows // 2, columns // 2, channels * 4))
            return self.add("SPACE_TO_DEPTH", [x], output, "SpaceToDepth", blockSize=2)
        if channels % 4:
            return self.transpose(x)
        output = self.like(x, (1, rows * 2, columns * 2, channels // 4))
        return self.add("DEPTH_TO_SPACE", [x], output, "DepthToSpace", blockSize=2)


KINDS = [
    "conv",
    "depthwise",
    "connected",
    "plus",
    "minus",
    "times",
    "extreme",
    "pool",
    "mean",
    "relu",
    "relu6",
    "leaky",
    "hard_swish",
    "prelu",
    "logistic",
    "tanh",
    "silu",
    "softmax",
    "requantize",
    "through_float",
    "pad",
    "concatenation",
    "reshape",
    "transpose",
    "strided_slice",
    "plain_slice",
    "split",
    "unpack_and_pack",
    "resize",
    "blocks",
]


def single(kind, seed, dtype="int8"):
    graph = RandomGraph([seed, KINDS.index(kind)], dtype)
    getattr(graph, kind)(graph.start())
    return graph


def chain(seed, dtype="int8", length=8):
    """Operators of any kinds, as long as the tensor stays a small image."""
    graph = RandomGraph(seed, dtype)
    x = graph.start()
    for _ in range(length):
        x = getattr(graph, graph.pick("conv", "depthwise", "plus", *KINDS))(x)
        if len(graph.shape(x)) != 4 or math.prod(graph.shape(x)) > 20_000:
            break
    return graph
