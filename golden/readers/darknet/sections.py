"""Each kind of cfg section, turned into an operation whose parameters are still placeholders."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ... import layers
from ...errors import errors_at
from ...geometry import MAX_WINDOW_SIDE, Pair
from ...layers.activation import FUNCTIONS, RECTIFIERS
from ...network import Array, Layer, Operation, Shape, Tensor, placeholder
from ...network.builder import check_size
from .cfg import Section
from .dialect import Dialect

ACTIVATIONS = sorted({*FUNCTIONS, *RECTIFIERS})
MAX_ANCHORS = 1024
GREEDY_NMS_POWER = 0.6
CLASSFIX_LEAST_OBJECTNESS = 0.5
CENTRE_OFFSETS = {"center": 0.0, "left_top": 0.5, "right_bottom": -0.5}


@dataclass(frozen=True)
class Context:
    """What a section may depend on."""

    dialect: Dialect
    order: layers.Order
    image: Tensor
    earlier: Sequence[Layer]

    @property
    def previous(self) -> Tensor:
        return self.earlier[-1] if self.earlier else self.image


def sources(section: Section, context: Context) -> list[str]:
    """The names of the tensors that a section reads."""
    key = {"route": "layers", "shortcut": "from", "sam": "from", "scale_channels": "from"}.get(section.kind)
    if key is None:
        return [context.previous.name]
    count, numbers = len(context.earlier), section.integers(key)
    if not numbers or not all(-count <= number < count for number in numbers):
        span = f"-{count} to -1, or 0 to {count - 1}" if count else "but this is the first"
        raise section.error(key, f"an earlier layer ({span})")
    if key == "from" and len(numbers) > 1:
        raise section.error(key, "one layer")
    names = [context.earlier[number].name for number in numbers]
    return names if section.kind == "route" else [context.previous.name, *names]


def _activation(section: Section, context: Context, default: str) -> layers.Activation:
    name = section.text("activation", default)
    if name not in ACTIVATIONS:
        raise section.error("activation", f"one of {', '.join(ACTIVATIONS)}")
    activation = layers.Activation.named(name, single_precision=context.dialect.single_precision)
    if name == "leaky" and section.kind not in ("convolutional", "shortcut"):
        return replace(activation, slope=context.dialect.dense_leaky_slope)
    return activation


def _side(section: Section, key: str, default: int, least: int = 1) -> int:
    return section.integer(key, default, least, MAX_WINDOW_SIDE)


def _strides(section: Section) -> Pair:
    stride = _side(section, "stride", 1)
    return _side(section, "stride_y", stride), _side(section, "stride_x", stride)


def _weights(section: Section, shape: Shape) -> Array:
    with errors_at(section.place()):
        check_size("weights", shape)
    return placeholder(shape)


def _norm(channels: Shape, dialect: Dialect) -> layers.BatchNorm:
    ones, zeros = placeholder(channels, 1), placeholder(channels)
    return layers.BatchNorm(ones, zeros, ones, dialect.norm_epsilon, dialect.epsilon_inside_root)


def _weighted(section: Section, context: Context, shape: Shape, fuses: bool) -> layers.Convolution:
    weights, filters = _weights(section, shape), shape[:1]
    # Cross-iteration batch norm differs from the plain kind only in training.
    has_norm = section.flag("batch_normalize") | (section.kind == "convolutional" and section.flag("cbn"))
    return layers.Convolution(
        weights,
        placeholder(filters),
        activation=_activation(section, context, "logistic"),
        norm=_norm(filters, context.dialect) if has_norm else None,
        fuse_norm=fuses or context.order == "direct",
        order=context.order,
    )


def _convolutional(section: Section, context: Context) -> Operation:
    filters, size = section.integer("filters", 1, least=1), _side(section, "size", 1)
    padding = _side(section, "padding", 0, least=0)
    padding = size // 2 if section.flag("pad") else padding
    dilation = _side(section, "dilation", 1)
    dilation = dilation if size > 1 else 1
    # The output keeps the size that it would have without dilation.
    before, after = padding * dilation, (2 - dilation) * padding + (dilation - 1) * (size - 1)
    strides = _strides(section)
    with errors_at(section.place()):
        window = layers.Window((size, size), strides, (before,) * 2, (after,) * 2, (dilation,) * 2)
    channels, groups = context.previous.shape[1], section.integer("groups", 1, least=1)
    if channels % groups or filters % groups:
        raise section.error("groups", f"a divisor of both {channels} input channels and {filters} filters")
    plain = _weighted(section, context, (filters, channels // groups, size, size), context.dialect.fuses_norm)
    convolution = replace(plain, window=window, groups=groups)
    if not section.flag("xnor"):
        return convolution
    same_size = window.stride == (1, 1) and padding == 1
    packs = context.dialect.packs_xnor
    packed = packs == "always" or (packs == "same-size" and same_size)
    return layers.Xnor(convolution, packed, fuses_first=context.dialect.fuses_norm)


def _connected(section: Section, context: Context) -> Operation:
    shape = (section.integer("output", 1, least=1), math.prod(context.previous.shape[1:]), 1, 1)
    return replace(_weighted(section, context, shape, fuses=False), flatten_axis=1)


def _local(section: Section, context: Context) -> Operation:
    filters, size = section.integer("filters", 1, least=1), _side(section, "size", 1)
    stride, pad = _side(section, "stride", 1), _side(section, "pad", 0, least=0)
    after = size - 1 - pad if pad else 0
    window = layers.Window((size, size), (stride, stride), (pad, pad), (after, after))
    shape = context.previous.shape
    with errors_at(section.place()):
        rows, columns = window.output_size(shape)
    weights = _weights(section, (rows, columns, filters, shape[1], size, size))
    activation = _activation(section, context, "logistic")
    return layers.Local(weights, placeholder((filters, rows, columns)), window, activation)


def _batchnorm(section: Section, context: Context) -> Operation:
    channels, dialect = context.previous.shape[1:2], context.dialect
    bias = placeholder(channels) if dialect.batchnorm_has_bias else None
    return layers.SeparateNorm(_norm(channels, dialect), bias)


def _pooling_window(section: Section) -> layers.Window:
    size = _side(section, "size", _side(section, "stride", 1))
    padding = _side(section, "padding", size - 1, least=0)
    before, after = padding // 2, padding - padding // 2
    return layers.Window((size, size), _strides(section), (before, before), (after, after))


def _local_avgpool(section: Section, context: Context) -> Operation:
    window = _pooling_window(section)
    if window.pad_after[0] >= window.size[0]:
        raise section.error("padding", f"at most {2 * window.size[0] - 2}, so that each window has a pixel")
    return layers.AveragePool(window, counted=(0, 0, 0, 0))


def _route(section: Section, context: Context) -> Operation:
    groups = section.integer("groups", 1, least=1)
    return layers.Route(groups=groups, group_id=section.integer("group_id", 0, most=groups - 1))


def _shortcut(section: Section, context: Context) -> Operation:
    return layers.Shortcut(
        _activation(section, context, "linear"),
        section.real("alpha", 1),
        section.real("beta", 1),
        context.dialect.shortcut_by_flat_index,
    )


def _scale_channels(section: Section, context: Context) -> Operation:
    return layers.ScaleChannels(_activation(section, context, "linear"), section.flag("scale_wh"))


def _crop(section: Section, context: Context) -> Operation:
    rows, columns = (section.integer(key, 1, least=1) for key in ("crop_height", "crop_width"))
    return layers.Crop(rows, columns, adjust=not section.flag("noadjust"))


def _softmax(section: Section, context: Context) -> Operation:
    temperature = section.real("temperature", 1)
    if temperature <= 0:
        raise section.error("temperature", "a number above 0")
    return layers.Softmax(groups=section.integer("groups", 1, least=1), temperature=temperature)


def _anchors(section: Section) -> Array:
    count = section.integer("num", 1, 1, MAX_ANCHORS)
    sizes = section.reals("anchors") or [0.5] * (2 * count)
    if len(sizes) < 2 * count:
        raise section.error("anchors", f"{2 * count} numbers for num={count}, not {len(sizes)}")
    return np.array(sizes[: 2 * count], np.float32).reshape(count, 2)


def _sigmoid(context: Context) -> layers.Activation:
    return layers.Activation("logistic", single_precision=context.dialect.single_precision)


def _region(section: Section, context: Context) -> Operation:
    if section.integer("coords", 4) != 4:
        raise section.error("coords", "4")
    return layers.Region(
        classes=section.integer("classes", 20, least=1),
        suppression=layers.Suppression(context.dialect.nms_limit),
        anchors=_anchors(section),
        sigmoid=_sigmoid(context),
        softmax=section.flag("softmax"),
        cells_first=context.dialect.region_cells_first,
        least_objectness=CLASSFIX_LEAST_OBJECTNESS if section.real("classfix", 0) == -1 else 0.0,
    )


def _yolo_settings(section: Section, context: Context) -> dict[str, Any]:
    anchors = _anchors(section)
    mask = section.integers("mask") or list(range(len(anchors)))
    if not all(0 <= number < len(anchors) for number in mask):
        raise section.error("mask", f"anchors from 0 to {len(anchors) - 1}, for num={len(anchors)}")
    powers = {"default": None, "greedynms": GREEDY_NMS_POWER, "diounms": section.real("beta_nms", 0.6)}
    nms_kind = section.text("nms_kind", "default")
    if nms_kind not in powers:
        raise section.error("nms_kind", f"one of {', '.join(powers)}")
    return {
        "classes": section.integer("classes", 20, least=1),
        "suppression": layers.Suppression(context.dialect.nms_limit, powers[nms_kind]),
        "anchors": anchors[mask],
        "sigmoid": _sigmoid(context),
        "input_size": (context.image.shape[2], context.image.shape[3]),
        "scale_x_y": section.real("scale_x_y", 1),
    }


def _yolo(section: Section, context: Context) -> Operation:
    return layers.Yolo(**_yolo_settings(section, context), new_coords=section.flag("new_coords"))


def _gaussian_yolo(section: Section, context: Context) -> Operation:
    point = section.text("yolo_point", "center")
    if point not in CENTRE_OFFSETS:
        raise section.error("yolo_point", f"one of {', '.join(CENTRE_OFFSETS)}")
    return layers.GaussianYolo(**_yolo_settings(section, context), centre_offset=CENTRE_OFFSETS[point])


def _detection(section: Section, context: Context) -> Operation:
    if section.integer("coords", 1) != 4:
        raise section.error("coords", "4")
    return layers.GridDetection(
        classes=section.integer("classes", 1, least=1),
        suppression=layers.Suppression(context.dialect.grid_nms_limit),
        side=section.integer("side", 7, least=1),
        boxes_per_cell=section.integer("num", 1, least=1),
        softmax=section.flag("softmax"),
        sqrt=section.flag("sqrt"),
    )


OPERATIONS: dict[str, Callable[[Section, Context], Operation]] = {
    "activation": lambda section, context: _activation(section, context, "linear"),
    "avgpool": lambda section, context: layers.GlobalAveragePool(),
    "batchnorm": _batchnorm,
    "connected": _connected,
    "convolutional": _convolutional,
    "cost": lambda section, context: layers.Identity("cost"),
    "crop": _crop,
    "detection": _detection,
    "dropout": lambda section, context: layers.Dropout(probability=section.real("probability", 0.5)),
    "gaussian_yolo": _gaussian_yolo,
    "local": _local,
    "local_avgpool": _local_avgpool,
    "maxpool": lambda section, context: layers.MaxPool(_pooling_window(section)),
    "region": _region,
    "reorg": lambda section, context: layers.Reorg(
        _side(section, "stride", 1), context.dialect.reorg_reinterprets
    ),
    "reorg3d": lambda section, context: layers.Reorg(_side(section, "stride", 1)),
    "route": _route,
    "sam": lambda section, context: layers.SpatialAttention(_activation(section, context, "linear")),
    "scale_channels": _scale_channels,
    "shortcut": _shortcut,
    "softmax": _softmax,
    "upsample": lambda section, context: layers.Upsample(
        _side(section, "stride", 2), section.real("scale", 1)
    ),
    "yolo": _yolo,
}
