"""From a prototxt and its caffemodel to a network."""

from typing import get_args

from ...errors import Macc9Error, errors_at, shorten, warn
from ...files import StrPath
from ...layers import Order
from ...network import Array, Network, Shape
from .binary import blob_values, read_caffemodel
from .definition import Definition, define
from .fusing import fuse
from .schema import Message, messages
from .text import TextFile, read_text_message


def inline_arrays(definition: Definition) -> dict[str, list[Array]]:
    """The blobs that are written out in the prototxt itself."""
    arrays = {}
    for layer in definition.message.layer:
        if layer.blobs:
            with errors_at(f"{definition.network.source}: layer {shorten(layer.name, 80)}"):
                arrays[layer.name] = [blob_values(blob) for blob in layer.blobs]
    return definition.match(arrays, definition.network.source, partial=True)


def read_caffe(prototxt: StrPath, weights: StrPath | None = None, *, order: Order = "direct") -> Network:
    """The TEST phase. Without ``weights``, a network that has parameters has its shapes but cannot run.

    The ``direct`` order fuses layers as hardware does; ``gemm`` keeps each of Caffe's apart.
    """
    if order not in get_args(Order):
        raise Macc9Error(f"expected the order direct or gemm, found {shorten(order)}")
    file = read_text_message(prototxt, "NetParameter")
    definition = define(file, messages.NetState(phase="TEST"), order=order, keep_losses=True)
    if definition.losses:
        names = ", ".join(shorten(loss.message.name) for loss in definition.losses[:10])
        warn(f"{prototxt}: left out the layers that judge against labels: {names}")
    network, arrays = definition.network, inline_arrays(definition)
    if weights is not None:
        network = definition.with_arrays(definition.match(arrays | read_caffemodel(weights), weights))
    elif all(blob.layer in arrays for blob in definition.blobs):
        network = definition.with_arrays(arrays)
    return fuse(network, definition.overwritten) if order == "direct" else network


def read_training_net(
    source: StrPath | TextFile,
    state: Message,
    *,
    net: Message | None = None,
    sample_shape: Shape | None = None,
) -> Definition:
    """The net in ``source`` as it is in ``state``, a ``NetState``, with its losses set apart.

    ``net`` is a ``NetParameter`` inside ``source``, if that is a solver. ``sample_shape`` (C, H, W)
    is for data layers that do not state one.
    """
    file = source if isinstance(source, TextFile) else read_text_message(source, "NetParameter")
    return define(file, state, net=net, sample_shape=sample_shape)
