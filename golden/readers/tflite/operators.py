"""The operators that can be read, and the function that translates each."""

from collections.abc import Callable

from . import activations, combining, moving, weighted
from .node import Built, Node

Translate = Callable[[Node], Built | list[Built]]

OPERATORS: dict[str, Translate] = {
    **dict.fromkeys(activations.CLIPS, activations.clip),
    **dict.fromkeys(activations.FLOAT_ONLY, activations.float_function),
    **dict.fromkeys(combining.COMBINATIONS, combining.elementwise),
    "AVERAGE_POOL_2D": combining.pool,
    "CONCATENATION": moving.concatenation,
    "CONV_2D": weighted.convolution,
    "DEPTHWISE_CONV_2D": weighted.convolution,
    "DEPTH_TO_SPACE": moving.depth_to_space,
    "DEQUANTIZE": activations.dequantize,
    "EXPAND_DIMS": moving.reshape,
    "FULLY_CONNECTED": weighted.fully_connected,
    "GATHER": moving.gather,
    "HARD_SWISH": activations.hard_swish,
    "LEAKY_RELU": activations.leaky_relu,
    "LOGISTIC": activations.sigmoid,
    "MAX_POOL_2D": combining.pool,
    "MEAN": combining.mean,
    "MIRROR_PAD": moving.pad,
    "PACK": moving.pack,
    "PAD": moving.pad,
    "PADV2": moving.pad,
    "PRELU": activations.prelu,
    "QUANTIZE": activations.quantize,
    "RESHAPE": moving.reshape,
    "RESIZE_BILINEAR": moving.resize,
    "RESIZE_NEAREST_NEIGHBOR": moving.resize,
    "SLICE": moving.plain_slice,
    "SOFTMAX": activations.softmax,
    "SPACE_TO_DEPTH": moving.space_to_depth,
    "SPLIT": moving.split,
    "SPLIT_V": moving.split,
    "SQUEEZE": moving.reshape,
    "STRIDED_SLICE": moving.strided_slice,
    "TANH": activations.sigmoid,
    "TRANSPOSE": moving.transpose,
    "TRANSPOSE_CONV": weighted.transposed_convolution,
    "UNPACK": moving.unpack,
}
CHANGE_TYPE = ("QUANTIZE", "DEQUANTIZE")
