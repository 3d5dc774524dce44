"""Caffe's ways of giving a blob its first values."""

import math

import numpy as np

from ...errors import Macc9Error, shorten
from ...network import Array, Shape, format_shape
from ...readers.caffe import Blob, enum_name

TYPES = ("constant", "uniform", "gaussian", "xavier", "msra", "positive_unitball", "bilinear")


def _fan(blob: Blob) -> float:
    first, second, *_ = *blob.shape, 1, 1
    size = math.prod(blob.shape)
    fans = {"FAN_IN": size / first, "FAN_OUT": size / second, "AVERAGE": (size / first + size / second) / 2}
    return fans[enum_name(blob.filler, "variance_norm")]


def _bilinear(shape: Shape) -> Array:
    """The kernel with which a Deconvolution interpolates."""
    if len(shape) != 4 or shape[2] != shape[3]:
        raise Macc9Error(f"expected square kernels for the bilinear filler, found {format_shape(shape)}")
    side = shape[3]
    tent = 1 - np.abs(np.arange(side) - (side - 1) / 2) / math.ceil(side / 2)
    return np.broadcast_to(np.outer(tent, tent), shape)


def _draw(blob: Blob, random: np.random.Generator) -> Array:
    filler, shape = blob.filler, blob.shape
    match filler.type.lower():
        case "constant":
            return np.full(shape, filler.value)
        case "uniform":
            return filler.min + (filler.max - filler.min) * random.random(shape)
        case "gaussian":
            kept = random.random(shape) < filler.sparse / (*shape, 1)[0] if filler.sparse >= 0 else 1
            return (filler.mean + filler.std * random.standard_normal(shape)) * kept
        case "xavier":
            return random.uniform(-1, 1, shape) * math.sqrt(3 / _fan(blob))
        case "msra":
            return random.standard_normal(shape) * math.sqrt(2 / _fan(blob))
        case "positive_unitball":
            values = random.random(shape)
            return values / values.sum(axis=tuple(range(1, len(shape))), keepdims=True)
        case "bilinear":
            return _bilinear(shape)
    raise Macc9Error(f"expected a filler among {', '.join(TYPES)}, found {shorten(filler.type)}")


def fill(blob: Blob, random: np.random.Generator) -> Array:
    return np.array(_draw(blob, random), np.float32)
