"""Why a layer stays on the host."""

import math

from ...golden.formats import Encoding, Float32
from ...golden.layers import Activation, Convolution, MaxPool, Window
from ...golden.layers.heads import Head
from ...golden.network import Layer, format_shape
from ...golden.quantization import FixedConvolution
from ...golden.quantization.yolo2_light import LightConvolution
from ..spec.engine import TAPS, EngineConfig

_FLOAT_LAYER = "a float32 layer, on a fixed-point engine"
_BY_KIND = {
    kind: reason
    for reason, kinds in {
        "it only repeats and scales values": ("upsample", "crop"),
        "it combines tensors, and the engine reads one": ("shortcut", "eltwise", "scale_channels"),
        "it needs exp": ("softmax",),
        "it needs a division": ("avgpool",),
        "it needs a root or a power": ("lrn", "normalize", "power"),
        "every pixel has its own weights": ("local",),
        "the engine has no transposed convolution": ("deconvolutional",),
        "it is not folded into a convolution": ("batchnorm", "scale", "bias", "absval"),
        "its values depend only on shapes": ("priorbox",),
        "it scores the network against labels": ("softmax_loss", "accuracy"),
        _FLOAT_LAYER: ("convolutional", "connected", "maxpool"),
    }.items()
    for kind in kinds
}


def host_reason(layer: Layer, config: EngineConfig) -> str:
    """Why exactly this engine cannot run the layer; empty if it can."""
    operation = layer.operation
    if isinstance(operation, MaxPool):
        return _pool_reason(layer, operation.window, config)
    if isinstance(operation, Convolution):
        return "" if config.is_float else _FLOAT_LAYER
    if isinstance(operation, FixedConvolution):
        output = config.output or operation.arithmetic.data
        same = config.arithmetic == operation.arithmetic and output == operation.requantizer.format
        return "" if same else f"its formats are not the engine's: {operation.arithmetic}"
    if isinstance(operation, LightConvolution):
        return "yolo2_light's INT8 exists only in the golden model"
    if operation.moves_values:
        return "it only moves values"
    if isinstance(operation.float_form, Head):
        return "a head decodes boxes"
    if isinstance(operation.float_form, Activation):
        return "an activation that is not folded into a convolution"
    return _BY_KIND.get(layer.kind, "not a convolution or a max pool")


def _pool_reason(layer: Layer, window: Window, config: EngineConfig) -> str:
    if math.prod(window.size) > TAPS:
        return f"a {format_shape(window.size)} pool has more than nine taps"
    if isinstance(config.arithmetic, Float32):
        return "" if layer.encoding is None else "a fixed-point layer, on a float32 engine"
    if not isinstance(layer.encoding, Encoding):
        return _FLOAT_LAYER
    if layer.encoding.format.bits > config.arithmetic.data.bits:
        return f"{layer.encoding.format} is wider than the engine's data"
    if any(
        max(before, after) >= size
        for before, after, size in zip(window.pad_before, window.pad_after, window.size, strict=True)
    ):
        return "some of its windows hold only padding"
    return ""
