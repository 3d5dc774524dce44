"""Convolution, Deconvolution, InnerProduct and Pooling."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ...errors import Macc9Error
from ...geometry import Pair
from ...layers import AveragePool, Convolution, Deconvolution, GlobalAveragePool, MaxPool, Window
from ...network import Array, Operation, format_shape, placeholder
from .context import Context
from .schema import Message, enum_name, given


def _image(context: Context) -> tuple[int, Pair]:
    if len(context.shape) != 4:
        raise Macc9Error(f"expected a bottom with four axes (NCHW), found {format_shape(context.shape)}")
    return context.shape[1], (context.shape[2], context.shape[3])


def _listed_pair(name: str, values: Sequence[int], default: int | None) -> Pair:
    if not values and default is not None:
        return default, default
    if len(values) not in (1, 2):
        raise Macc9Error(f"expected one {name}, or two for height and width, found {len(values) or 'none'}")
    return values[0], values[-1]


def _pair(settings: Message, name: str, default: int | None) -> Pair:
    """A setting that is spelt ``name`` for both axes, or ``_h`` and ``_w``."""
    stem, joint = name.removesuffix("_size"), getattr(settings, name)
    values = ([joint] if settings.HasField(name) else []) if isinstance(joint, int) else joint
    height, width = given(settings, f"{stem}_h"), given(settings, f"{stem}_w")
    if height is None and width is None:
        return _listed_pair(name, values, default)
    if values:
        raise Macc9Error(f"it has both {name} and {stem}_h or {stem}_w. Use only one form")
    if name != "pad" and None in (height, width):
        raise Macc9Error(f"it has only one of {stem}_h and {stem}_w. Give both")
    return height or 0, width or 0


def _outputs(settings: Message) -> int:
    if not settings.num_output:
        raise Macc9Error("it has no outputs. Give a num_output of at least 1")
    return settings.num_output


def _filters_and_groups(layer: Message, channels: int) -> tuple[int, int]:
    settings = layer.convolution_param
    if layer.type == "ConvolutionDepthwise":
        # This fork's layer reads neither num_output nor group.
        return channels, channels
    if layer.type == "DepthwiseConvolution" and not settings.HasField("group"):
        return _outputs(settings), channels
    return _outputs(settings), settings.group


def _bias(context: Context, settings: Message, outputs: int) -> Array:
    shape = (outputs,)
    return (
        context.parameter("bias", shape, settings.bias_filler) if settings.bias_term else placeholder(shape)
    )


def convolution(context: Context) -> Operation:
    settings, (channels, _) = context.layer.convolution_param, _image(context)
    if context.axis(settings.axis) != 1:
        raise Macc9Error(f"expected the channels on axis 1, found axis {settings.axis}")
    pad, dilation = _pair(settings, "pad", 0), _listed_pair("dilation", settings.dilation, 1)
    window = Window(_pair(settings, "kernel_size", None), _pair(settings, "stride", 1), pad, pad, dilation)
    filters, groups = _filters_and_groups(context.layer, channels)
    if not groups or channels % groups or filters % groups:
        raise Macc9Error(
            f"expected a group that divides {channels} channels and {filters} outputs, found {groups}"
        )
    transposed = context.layer.type == "Deconvolution"
    rows, columns = (channels, filters) if transposed else (filters, channels)
    weights = context.parameter("weights", (rows, columns // groups, *window.size), settings.weight_filler)
    if transposed:
        return Deconvolution(weights, _bias(context, settings, filters), window, groups)
    return Convolution(weights, _bias(context, settings, filters), window, groups, order=context.order)


def inner_product(context: Context) -> Operation:
    settings = context.layer.inner_product_param
    axis = context.axis(settings.axis)
    shape = _outputs(settings), math.prod(context.shape[axis:])
    weights = context.parameter(
        "weights",
        shape[::-1] if settings.transpose else shape,
        settings.weight_filler,
        own_shape=(*shape, 1, 1),
        transposed=settings.transpose,
    )
    return Convolution(weights, _bias(context, settings, shape[0]), order=context.order, flatten_axis=axis)


def _pooling_window(settings: Message, sides: Pair) -> Window:
    stride, pad = _pair(settings, "stride", 1), _pair(settings, "pad", 0)
    size = _pair(settings, "kernel_size", None)
    window = Window(size, stride, pad)
    if pad[0] >= size[0] or pad[1] >= size[1]:
        raise Macc9Error(f"expected a pad below the kernel's {format_shape(size)}, found {format_shape(pad)}")
    # ceil_mode is how forks spelt it before Caffe had round_mode.
    rounded = math.ceil if settings.ceil_mode and enum_name(settings, "round_mode") == "CEIL" else math.floor
    after = []
    for n, k, s, p in zip(sides, size, stride, pad, strict=True):
        last = rounded((n + 2 * p - k) / s)
        if any(pad) and last * s >= n + p:
            last -= 1
        after.append(p if last == (n + 2 * p - k) // s else last * s + k - n - p)
    return replace(window, pad_after=(after[0], after[1]))


def pooling(context: Context) -> Operation:
    settings, (_, sides) = context.layer.pooling_param, _image(context)
    method = enum_name(settings, "pool")
    if method == "STOCHASTIC":
        raise Macc9Error("STOCHASTIC pooling is not supported. Use MAX or AVE")
    if settings.global_pooling:
        stated = _pair(settings, "kernel_size", 0), _pair(settings, "stride", 1), _pair(settings, "pad", 0)
        if stated != ((0, 0), (1, 1), (0, 0)):
            raise Macc9Error("global_pooling cannot have a kernel, stride or pad. Remove them")
        return MaxPool(Window(sides)) if method == "MAX" else GlobalAveragePool()
    window = _pooling_window(settings, sides)
    if method == "MAX":
        return MaxPool(window)
    return GlobalAveragePool() if window.size == sides and not any(window.pad_before) else AveragePool(window)
