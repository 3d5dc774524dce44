"""From each type of layer in a prototxt to its operation."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ... import layers
from ...errors import Macc9Error
from ...network import Operation, Shape, format_shape
from . import ssd, windowed
from .context import Context
from .schema import Message, enum_name, given

MANY = 1024


def _relu(context: Context) -> Operation:
    slope = context.layer.relu_param.negative_slope
    # Caffe turns negatives into +0, which is what a slope of -0 does. Darknet's relu gives -0.
    return layers.Activation("leaky", slope) if slope else layers.Activation("relu", -0.0)


def _prelu(context: Context) -> Operation:
    settings, channels = context.layer.prelu_param, context.shape[context.axis(1)]
    shape = () if settings.channel_shared else (channels,)
    slope = context.parameter("slope", shape, given(settings, "filler"), 0.25, own_shape=shape or (1,))
    return layers.Activation("prelu", slope)


def _batch_norm(context: Context) -> Operation:
    settings, shape = context.layer.batch_norm_param, context.shape[1:2] or (1,)
    stored = given(settings, "use_global_stats")
    return layers.Standardize(
        context.parameter("mean", shape),
        context.parameter("variance", shape, default=1),
        context.parameter("factor", (1,), default=1),
        settings.eps,
        settings.moving_average_fraction,
        use_batch=context.training if stored is None else not stored,
    )


def _span(context: Context, settings: Message) -> tuple[int, Shape]:
    """The first axis and the shape of a Scale's or Bias's term."""
    if len(context.shapes) == 2:
        return context.axis(settings.axis) if context.shapes[1] else 0, context.shapes[1]
    if settings.num_axes == 0:
        return 0, ()
    axis = context.axis(settings.axis)
    if not -1 <= settings.num_axes <= len(context.shape) - axis:
        raise Macc9Error(
            f"expected num_axes that {format_shape(context.shape)} has from axis {axis}, "
            f"found {settings.num_axes}"
        )
    return axis, context.shape[axis:][: None if settings.num_axes == -1 else settings.num_axes]


def _scale(context: Context) -> Operation:
    settings, learned = context.layer.scale_param, len(context.shapes) == 1
    axis, shape = _span(context, settings)
    scale = context.parameter("scale", shape, given(settings, "filler"), 1) if learned else None
    bias = context.parameter("bias", shape, settings.bias_filler) if settings.bias_term else None
    return layers.Affine(scale, bias, axis, None if learned else "scale")


def _bias(context: Context) -> Operation:
    settings = context.layer.bias_param
    axis, shape = _span(context, settings)
    if len(context.shapes) == 2:
        return layers.Affine(axis=axis, second_input="bias")
    return layers.Affine(bias=context.parameter("bias", shape, settings.filler), axis=axis)


def _eltwise(context: Context) -> Operation:
    settings = context.layer.eltwise_param
    operation: Any = enum_name(settings, "operation").lower()
    coefficients = tuple(settings.coeff)
    if coefficients and len(coefficients) != len(context.shapes):
        raise Macc9Error(
            f"expected a coeff for each of {len(context.shapes)} bottoms, found {len(coefficients)}"
        )
    if coefficients and operation == "prod":
        raise Macc9Error("coeff works only with SUM. Remove it from this PROD")
    general = layers.Eltwise(operation, coefficients if operation == "sum" else ())
    general.output_shape(*context.shapes)
    if operation == "sum" and len(context.shapes) == 2:
        alpha, beta = coefficients or (1.0, 1.0)
        return layers.Shortcut(alpha=alpha, beta=beta)
    return general


def _lrn(context: Context) -> Operation:
    settings = context.layer.lrn_param
    if settings.local_size % 2 == 0:
        raise Macc9Error(f"expected an odd local_size, found {settings.local_size}")
    within = enum_name(settings, "norm_region") == "WITHIN_CHANNEL"
    k = 1.0 if within else settings.k
    return layers.LocalResponseNorm(settings.local_size, settings.alpha, settings.beta, k, within)


def _power(context: Context) -> Operation:
    settings = context.layer.power_param
    return layers.Power(settings.power, settings.scale, settings.shift)


def _dropout(context: Context) -> Operation:
    ratio = context.layer.dropout_param.dropout_ratio
    if not 0 <= ratio < 1:
        raise Macc9Error(f"expected a dropout_ratio from 0 to below 1, found {ratio:g}")
    switched_off = context.layer.HasField("phase") and not context.training
    return layers.Dropout(probability=0 if switched_off else ratio)


def _axis(context: Context, settings: Message, old_name: str) -> int:
    if settings.HasField(old_name) and settings.HasField("axis"):
        raise Macc9Error(f"it has both axis and {old_name}. Remove one of them")
    return context.axis(getattr(settings, old_name if settings.HasField(old_name) else "axis"))


def _concat(context: Context) -> Operation:
    return layers.Route(axis=_axis(context, context.layer.concat_param, "concat_dim"))


def _slice(context: Context) -> list[Operation]:
    settings, parts = context.layer.slice_param, len(context.tensors)
    axis, points = _axis(context, settings, "slice_dim"), tuple(settings.slice_point)
    if points and len(points) != parts - 1:
        raise Macc9Error(f"expected {parts - 1} of slice_point for {parts} tops, found {len(points)}")
    return [layers.Slice(axis, part, parts, points) for part in range(parts)]


def _flatten(context: Context) -> Operation:
    settings = context.layer.flatten_param
    start, end = context.axis(settings.axis), context.axis(settings.end_axis, "end_axis")
    if end < start:
        raise Macc9Error(f"expected an end_axis from axis {start} on, found {settings.end_axis}")
    return layers.Reshape((-1,), start, end + 1, "flatten")


def _reshape(context: Context) -> Operation:
    settings, rank = context.layer.reshape_param, len(context.shape)
    start = settings.axis if settings.axis >= 0 else rank + settings.axis + 1
    stop = rank if settings.num_axes == -1 else start + settings.num_axes
    if not 0 <= start <= stop <= rank:
        raise Macc9Error(
            f"expected axis and num_axes within {format_shape(context.shape)}, "
            f"found {settings.axis} and {settings.num_axes}"
        )
    sizes = tuple(settings.shape.dim)
    if start == 0 and sizes[:1] == context.shape[:1] != ():
        # The declared batch size, written out: copying it lets other batches through.
        sizes = (0, *sizes[1:])
    return layers.Reshape(sizes, start, stop)


def _softmax_loss(context: Context) -> Operation:
    settings = context.layer.loss_param
    normalization: Any = enum_name(settings, "normalization").lower()
    if given(settings, "normalize") is False and not settings.HasField("normalization"):
        normalization = "batch_size"
    axis = context.axis(context.layer.softmax_param.axis)
    return layers.SoftmaxLoss(
        axis=axis, ignore_label=given(settings, "ignore_label"), normalization=normalization
    )


def _accuracy(context: Context) -> Operation:
    settings = context.layer.accuracy_param
    axis = context.axis(settings.axis)
    return layers.Accuracy(axis=axis, ignore_label=given(settings, "ignore_label"), top_k=settings.top_k)


class LayerType(NamedTuple):
    """``read`` gives one operation for each top. Counts are (least, most).

    Only the first ``inputs`` bottoms reach the operation.
    """

    read: Callable[[Context], Operation | list[Operation]]
    bottoms: tuple[int, int] = (1, 1)
    tops: tuple[int, int] = (1, 1)
    inputs: int = MANY


OPERATIONS = {
    "AbsVal": LayerType(lambda _: layers.Absolute()),
    "Accuracy": LayerType(_accuracy, (2, 2)),
    "BatchNorm": LayerType(_batch_norm),
    "Bias": LayerType(_bias, (1, 2)),
    "Concat": LayerType(_concat, (1, MANY)),
    "Convolution": LayerType(windowed.convolution),
    "ConvolutionDepthwise": LayerType(windowed.convolution),
    "Deconvolution": LayerType(windowed.convolution),
    "DepthwiseConvolution": LayerType(windowed.convolution),
    # A fourth bottom is the image, which Caffe only draws on.
    "DetectionOutput": LayerType(ssd.detection_output, (3, 4), inputs=3),
    "Dropout": LayerType(_dropout),
    "Eltwise": LayerType(_eltwise, (2, MANY)),
    "Flatten": LayerType(_flatten),
    "InnerProduct": LayerType(windowed.inner_product),
    "LRN": LayerType(_lrn),
    "Normalize": LayerType(ssd.normalize),
    "Permute": LayerType(ssd.permute),
    "Pooling": LayerType(windowed.pooling),
    "Power": LayerType(_power),
    "PReLU": LayerType(_prelu),
    "PriorBox": LayerType(ssd.prior_box, (2, 2)),
    "ReLU": LayerType(_relu),
    "Reshape": LayerType(_reshape),
    "Scale": LayerType(_scale, (1, 2)),
    "Sigmoid": LayerType(lambda _: layers.Activation.named("logistic")),
    "Silence": LayerType(lambda _: [], (1, MANY), (0, 0)),
    "Slice": LayerType(_slice, tops=(1, MANY)),
    "Softmax": LayerType(lambda context: layers.Softmax(context.axis(context.layer.softmax_param.axis))),
    "SoftmaxWithLoss": LayerType(_softmax_loss, (2, 2), (0, 1)),
    "Split": LayerType(lambda context: [layers.Identity("split") for _ in context.tensors], tops=(1, MANY)),
    "TanH": LayerType(lambda _: layers.Activation.named("tanh")),
}
