"""The ways in which a net declares its inputs."""

import math
import os
from dataclasses import replace
from itertools import cycle

import numpy as np

from ...errors import Macc9Error, warn
from ...layers.reshaping import MAX_AXES
from ...network import Input, Preprocessing, Shape, format_shape
from ...network.builder import check_size
from ...network.preprocessing import fit_mean
from .binary import read_mean
from .schema import Message

DATA_TYPES = ("MemoryData", "Data", "AnnotatedData", "ImageData", "HDF5Data", "WindowData")
# Caffe reads pictures with OpenCV, and leaves their bytes unscaled.
PICTURES = Preprocessing(divisor=1.0, channel_order="bgr")


def _input(name: str, shape: Shape) -> Input:
    if not 1 <= len(shape) <= MAX_AXES:
        raise Macc9Error(f"expected an input with 1 to {MAX_AXES} axes, found {len(shape)}")
    check_size("an input", shape)
    return Input(name=name, shape=shape, preprocessing=PICTURES)


def header_inputs(net: Message) -> list[Input]:
    """Those declared by ``input``, with ``input_shape`` or ``input_dim``."""
    count, dims = len(net.input), tuple(net.input_dim)
    if dims and not net.input_shape and len(dims) == 4 * count:
        shapes = [dims[start : start + 4] for start in range(0, len(dims), 4)]
    elif not dims and len(net.input_shape) == count:
        shapes = [tuple(shape.dim) for shape in net.input_shape]
    else:
        raise Macc9Error(
            f"expected one input_shape or four input_dim for each input, found {count} input, "
            f"{len(net.input_shape)} input_shape and {len(dims)} input_dim"
        )
    return list(map(_input, net.input, shapes))


def layer_inputs(layer: Message) -> list[Input]:
    """Those declared by an Input layer."""
    shapes = [tuple(shape.dim) for shape in layer.input_param.shape]
    if len(shapes) not in (1, len(layer.top)):
        raise Macc9Error(f"expected one shape, or one for each of {len(layer.top)} tops, found {len(shapes)}")
    return list(map(_input, layer.top, cycle(shapes)))


def data_input(layer: Message, origin: str, sample_shape: Shape | None) -> Input:
    """The first top of a layer that reads a data set, with its ``transform_param``."""
    if not layer.top:
        raise Macc9Error("it has no top. Add one")
    steps, memory = layer.transform_param, layer.memory_data_param
    crop = (steps.crop_size,) * 2
    sources = memory, layer.data_param, layer.hdf5_data_param, layer.image_data_param
    batch = max(source.batch_size for source in sources) or 1
    if layer.type == "MemoryData":
        # Caffe transforms nothing that is handed to this layer as arrays.
        return _input(layer.top[0], (batch, memory.channels, memory.height, memory.width))
    if sample_shape is not None:
        shape = (sample_shape[0], *crop) if steps.crop_size else sample_shape
    elif steps.crop_size:
        shape = (1 if steps.force_gray else 3, *crop)
        warn(f"{origin}: assumed {shape[0]} channels, since only the data set states them")
    else:
        raise Macc9Error(
            f"this {layer.type} layer takes the input's shape from a data set. Use the deploy prototxt, or "
            "replace this layer with an Input layer"
        )
    mean = np.array(steps.mean_value, np.float32) if steps.mean_value else None
    if steps.mean_file and os.path.isfile(steps.mean_file):  # noqa: PTH113 (Path raises for a name too long)
        mean = read_mean(steps.mean_file)
    elif steps.mean_file:
        warn(f"{origin}: found no mean_file {steps.mean_file}, so none is subtracted; give it with --mean")
    tensor = _input(layer.top[0], (batch, *shape))
    if len(shape) != 3:
        raise Macc9Error(f"expected an input that is a picture, found one of {format_shape(tensor.shape)}")
    if not math.isfinite(steps.scale):
        raise Macc9Error(f"expected a finite scale, found {steps.scale}")
    mean = None if mean is None else fit_mean(mean, shape)
    return replace(tensor, preprocessing=replace(PICTURES, mean=mean, scale=steps.scale))
