"""A prototxt as a network with one layer for each of Caffe's, and the blobs that fill it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from ...errors import Macc9Error, errors_at, shorten
from ...layers import Order
from ...network import Array, Input, Network, NetworkBuilder, Numerics, Shape
from ...network.parameters import with_weights
from .binary import Arrays
from .blobs import Blob, check_sharing, match_blobs
from .context import Context
from .inputs import DATA_TYPES, data_input, header_inputs, layer_inputs
from .layer_types import OPERATIONS
from .schema import Message, enum_name, messages
from .selection import select_layers
from .text import TextFile

JUDGES = ("Accuracy", "DetectionEvaluate")


@dataclass(frozen=True)
class Loss:
    """A loss or accuracy layer that is not in the network. ``tensor`` is its first bottom."""

    message: Message
    tensor: str


@dataclass(frozen=True)
class Definition:
    """``network`` holds placeholders. ``blobs`` are in Caffe's order. ``message`` has this phase's layers.

    ``overwritten`` are the tensors, named ``blob@writer``, that a later layer replaces in place.
    """

    network: Network
    blobs: tuple[Blob, ...]
    losses: tuple[Loss, ...]
    message: Message
    overwritten: frozenset[str]

    def match(self, arrays: Arrays, source: object, *, partial: bool = False) -> dict[str, list[Array]]:
        """This net's share of ``arrays``, checked. Unless ``partial``, every layer needs its blobs."""
        return match_blobs(self.blobs, arrays, source, partial)

    def with_arrays(self, arrays: Arrays) -> Network:
        by_tensor: dict[str, dict[str, Array]] = {}
        for blob in self.blobs:
            by_tensor.setdefault(blob.tensor, {})[blob.path] = blob.from_caffe(arrays[blob.layer][blob.index])
        return with_weights(self.network, by_tensor)


def _check_count(what: str, found: int, least: int, most: int) -> None:
    if not least <= found <= most:
        bound, count = ("at least ", least) if found < least else ("at most ", most)
        expected = f"{bound if least < most else ''}{count} {what}{'' if count == 1 else 's'}"
        raise Macc9Error(f"expected {expected}, found {found}")


class _Reader:
    """``current`` maps each blob to the tensor that holds its newest value.

    ``labels`` are the blobs that need a data set's labels, which a network does not take.
    ``left_out`` are the layers that do not exist in ``state``.
    """

    def __init__(
        self,
        layers: Sequence[Message],
        left_out: Sequence[Message],
        state: Message,
        order: Order,
        keep_losses: bool,
    ) -> None:
        self.left_out = left_out
        self.state, self.order, self.keep_losses = state, order, keep_losses
        self.last_writer = {top: position for position, layer in enumerate(layers) for top in layer.top}
        self.builder = NetworkBuilder([])
        self.inputs: list[Input] = []
        self.current: dict[str, str] = {}
        self.labels: set[str] = set()
        self.blobs: dict[str, list[Blob]] = {}
        self.losses: list[Loss] = []

    def _write(self, blob: str, writer: str, position: int, in_place: bool = False) -> str:
        if not blob:
            raise Macc9Error("a top or an input has an empty name. Give it a name")
        if not in_place and (blob in self.current or blob in self.labels):
            raise Macc9Error(
                f"the top {shorten(blob, 80)} is written twice. Give it a new name, or the name of its bottom"
            )
        name = blob
        if self.last_writer.get(blob, position) != position:
            name = f"{blob}@{writer}"
            while name in self.builder.tensors or name in self.last_writer:
                name += f"@{position}"
        self.current[blob] = name
        return name

    def _read(self, blob: str) -> str:
        if blob in self.current:
            return self.current[blob]
        writer = next((layer for layer in self.left_out if blob in layer.top), None)
        if writer is not None and (writer.type in DATA_TYPES or blob not in self.last_writer):
            raise self._left_out_error(blob, writer)
        near = get_close_matches(blob[:200], list(self.current), n=1)
        hint = f"; did you mean {shorten(near[0], 80)}?" if near else ". Check its name"
        if blob in self.last_writer:
            hint = "; it is written later, and layers run in file order"
        raise Macc9Error(f"no earlier layer writes the bottom {shorten(blob, 80)}{hint}")

    def _left_out_error(self, blob: str, writer: Message) -> Macc9Error:
        phase = enum_name(self.state, "phase")
        found = f"its bottom {shorten(blob, 80)} comes only from the layer {shorten(writer.name, 80)}"
        phases = {enum_name(rule, "phase") for rule in writer.include if rule.HasField("phase")}
        if writer.type in DATA_TYPES and phase == "TEST" and phases == {"TRAIN"}:
            return Macc9Error(
                f"{found}, a data layer for training (phase TRAIN). To run this net, "
                "use its deploy prototxt, or replace that layer with an Input layer"
            )
        return Macc9Error(f"{found}, which is left out in phase {phase}. Check its include and exclude rules")

    def add_inputs(self, inputs: Sequence[Input], position: int) -> None:
        for tensor in inputs:
            self.inputs.append(replace(tensor, name=self._write(tensor.name, "input", position)))
            self.builder.tensors[self.inputs[-1].name] = self.inputs[-1]

    def add(self, layer: Message, position: int, origin: str, sample_shape: Shape | None) -> None:
        judges = layer.type.endswith("Loss") or layer.type in JUDGES
        needs_labels = not self.labels.isdisjoint(layer.bottom)
        if layer.type == "Input":
            self.add_inputs(layer_inputs(layer), position)
        elif layer.type in DATA_TYPES:
            self.add_inputs([data_input(layer, origin, sample_shape)], position)
            self.labels.update(layer.top[1:])
        elif judges and (needs_labels or not self.keep_losses or layer.type not in OPERATIONS):
            _check_count("bottom", len(layer.bottom), 1, len(layer.bottom) + 1)
            scores, *_ = (blob if blob in self.labels else self._read(blob) for blob in layer.bottom)
            self.losses.append(Loss(layer, scores))
            self.labels.update(layer.top)
        elif needs_labels and (layer.type == "Silence" or self.labels.issuperset(layer.bottom)):
            self.labels.update(layer.top)
        elif needs_labels:
            raise Macc9Error(
                "this layer reads a data set's labels, which only losses and accuracies may do. Use the "
                "deploy prototxt"
            )
        else:
            self._add_operations(layer, position, origin)

    def _add_operations(self, layer: Message, position: int, origin: str) -> None:
        if layer.type not in OPERATIONS:
            known = ", ".join(sorted(["Input", *OPERATIONS], key=str.lower))
            raise Macc9Error(f"the type {shorten(layer.type)} is not supported. macc9 knows {known}")
        kind = OPERATIONS[layer.type]
        _check_count("bottom", len(layer.bottom), *kind.bottoms)
        _check_count("top", len(layer.top), *kind.tops)
        sources = [self._read(blob) for blob in layer.bottom][: kind.inputs]
        tops = [
            self._write(top, layer.name, position, top in layer.bottom and top not in layer.top[:index])
            for index, top in enumerate(layer.top)
        ]
        training = enum_name(layer if layer.HasField("phase") else self.state, "phase") == "TRAIN"
        if layer.type == "Dropout" and training and enum_name(self.state, "phase") == "TEST":
            raise Macc9Error("this Dropout has phase: TRAIN, so it is on outside training. Remove that line")
        shapes = tuple(self.builder.tensors[name].shape for name in sources)
        context = Context(layer, shapes, tuple(tops), training, self.order)
        operations = kind.read(context)
        for name, operation in zip(
            tops, operations if isinstance(operations, list) else [operations], strict=False
        ):
            parameter_count = sum(math.prod(blob.shape) for blob in context.blobs if blob.tensor == name)
            self.builder.add(name, operation, sources, origin, parameter_count)
        if context.blobs:
            if layer.name in self.blobs:
                raise Macc9Error(
                    "two layers have this name, and weights are found by name. Give each a name of its own"
                )
            self.blobs[layer.name] = context.blobs


def define(
    file: TextFile,
    state: Message,
    *,
    net: Message | None = None,
    sample_shape: Shape | None = None,
    order: Order = "direct",
    keep_losses: bool = False,
) -> Definition:
    """With ``keep_losses``, a loss or accuracy whose labels are a declared input stays in the network."""
    net = file.message if net is None else net
    chosen, left_out = select_layers(net, state, file.path, file.lines_of(net))
    layers = [layer for layer, _ in chosen]
    reader = _Reader(layers, left_out, state, order, keep_losses)
    with errors_at(file.path):
        reader.add_inputs(header_inputs(net), -1)
    for position, (layer, origin) in enumerate(chosen):
        with errors_at(f"{origin}: layer {shorten(layer.name, 80)}"):
            reader.add(layer, position, origin, sample_shape)
    if not reader.builder.layers:
        phase = enum_name(state, "phase")
        raise Macc9Error(f"{file.path} has no layer that computes in phase {phase}. Check its include rules")
    read = {name for layer in reader.builder.layers for name in layer.inputs}
    only_labels = {blob for loss in reader.losses for blob in loss.message.bottom[1:]} - read
    network = Network(
        inputs=tuple(tensor for tensor in reader.inputs if tensor.name not in only_labels),
        layers=tuple(reader.builder.layers),
        source=file.path,
        numerics=Numerics(format="float32", framework="Caffe", order=order),
        batched=True,
        has_weights=False,
    )
    blobs = tuple(blob for own in reader.blobs.values() for blob in own)
    with errors_at(file.path):
        check_sharing(blobs)
    message = messages.NetParameter(name=net.name, layer=layers)
    overwritten = frozenset(network.tensors) - set(reader.current)
    return Definition(network, blobs, tuple(reader.losses), message, overwritten)
