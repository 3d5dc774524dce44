"""Which tensors become codes, and which of them must share an encoding."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from enum import Enum, auto
from typing import Generic, TypeVar

import numpy as np

from ..formats import FixedFormat
from ..layers import (
    Activation,
    as_float_convolution,
)
from ..layers.activation import activation_of
from ..network import Action, Layer, Network, Operation, Shape, Tensor
from .settings import LayerFormats

__all__ = ["Role", "Structure", "channel_count"]

Item = TypeVar("Item", bound=Hashable)
Channel = tuple[str, int]


class Role(Enum):
    """How a layer runs in a quantised network."""

    CONVOLUTION = auto()
    AVERAGE = auto()
    SUM = auto()
    MOVE = auto()
    FLOAT = auto()


class _Sets(Generic[Item]):
    """Disjoint sets, each known by one of its members."""

    def __init__(self) -> None:
        self._parent: dict[Item, Item] = {}

    def find(self, item: Item) -> Item:
        while (parent := self._parent.get(item, item)) != item:
            self._parent[item] = item = self._parent.get(parent, parent)
        return item

    def join(self, first: Item, second: Item) -> None:
        self._parent[self.find(second)] = self.find(first)


def channel_count(shape: Shape) -> int:
    """Only images have scales by channel."""
    return shape[1] if len(shape) == 4 else 1


def _natural_role(operation: Operation, shapes: tuple[Shape, ...]) -> Role:
    if operation.action is Action.CONVOLVE:
        return Role.CONVOLUTION
    if operation.action is Action.AVERAGE and not hasattr(operation, "window"):
        return Role.AVERAGE
    if operation.action is Action.ACTIVATE or operation.is_plain_sum(*shapes):
        return Role.SUM if _is_rectifier(activation_of(operation), shapes[0]) else Role.FLOAT
    return Role.MOVE if operation.moves_values else Role.FLOAT


def _is_rectifier(activation: Activation, shape: Shape) -> bool:
    slope = activation.negative_slope
    return slope is not None and np.size(slope) in (1, channel_count(shape))


class Structure:
    """``roles`` by layer name; ``coded``, the tensors that hold codes; ``inner``, those that lead
    to a convolution; and ``groups`` of coded tensors that share a format and a zero point.
    """

    def __init__(self, network: Network, formats: Mapping[str, LayerFormats]) -> None:
        self.network, self.formats = network, formats
        self.roles = {
            layer.name: Role.FLOAT
            if formats[layer.name].in_float
            else _natural_role(layer.operation, network.input_shapes(layer))
            for layer in network.layers
        }
        self.inner: set[str] = set()
        for layer in reversed(network.layers):
            if self.roles[layer.name] is Role.CONVOLUTION or layer.name in self.inner:
                self.inner.update(layer.inputs)
        # A further input that leads to no convolution, such as Caffe's labels, stays float.
        self.coded = {network.inputs[0].name} | self.inner
        self._tensors, self._channels = _Sets[str](), _Sets[Channel]()
        for layer in network.layers:
            if not self.coded.issuperset(layer.inputs):
                self.roles[layer.name] = Role.FLOAT
            if self.roles[layer.name] is not Role.FLOAT:
                self.coded.add(layer.name)
                self._tie(layer)
        groups = defaultdict(list)
        for tensor in network.tensors.values():
            if tensor.name in self.coded:
                groups[self._tensors.find(tensor.name)].append(tensor)
        self.groups: list[list[Tensor]] = list(groups.values())

    def group_format(self, group: list[Tensor]) -> FixedFormat:
        """The widest format that any member was given by an override, else the network's."""
        chosen = max(
            (self.formats[tensor.name] for tensor in group),
            key=lambda formats: (formats.data_overridden, formats.arithmetic().data.bits),
        )
        return chosen.arithmetic().data

    def scale_keys(self, tensor: Tensor) -> list[Channel]:
        """A key for each channel. Channels with one key must have one scale."""
        return [self._channels.find(channel) for channel in _channels(tensor)]

    def _tie(self, layer: Layer) -> None:
        operation, sources = layer.operation, [self.network.tensors[name] for name in layer.inputs]
        if (convolution := as_float_convolution(operation)) and convolution.flatten_axis is not None:
            self._use_one_scale(sources)
            self._use_one_scale([layer])
        if self.roles[layer.name] not in (Role.SUM, Role.MOVE):
            return
        for source in sources:
            self._tensors.join(layer.name, source.name)
        origins = operation.channel_origins(*(source.shape for source in sources))
        if origins is None:
            self._use_one_scale([layer, *sources])
            return
        for channel, number, source_channel in origins:
            self._channels.join((sources[number].name, source_channel), (layer.name, channel))

    def _use_one_scale(self, tensors: list[Tensor]) -> None:
        for tensor in tensors:
            for channel in _channels(tensor):
                self._channels.join((tensors[0].name, 0), channel)


def _channels(tensor: Tensor) -> list[Channel]:
    return [(tensor.name, channel) for channel in range(channel_count(tensor.shape))]
