"""Groups of layers that compute a function of one value, however the exporter spelled it."""

from collections.abc import Iterator, Sequence
from enum import IntEnum

import numpy as np

from .. import layers
from ..formats.steps import Lookup, every_step
from ..integer import Product, Stepped, Total
from ..layers import Activation, Nonlinear
from ..network import Array, Layer, Operation, Shape, Tensor
from .draft import Draft

MAX_GROUP = 16
MAX_READERS = 64
KNOWN = (
    Nonlinear("silu"),
    Nonlinear("hard_swish"),
    Nonlinear("hard_sigmoid"),
    Activation("relu6"),
    Nonlinear("mish"),
    Nonlinear("gelu"),
    Nonlinear("gelu_tanh"),
)
_MAGNITUDES = np.concatenate([np.linspace(0, 8, 257), np.geomspace(8, 1e12, 127)])
PROBES = np.concatenate([-_MAGNITUDES, _MAGNITUDES]).astype(np.float32)
ROUNDING_NOISE = 1e-6


class Reach(IntEnum):
    """What an output depends on, besides the inputs' values at its own place."""

    NOTHING = 0
    CHANNEL = 1
    MORE = 2


def reach_of(values: object, rank: int) -> Reach:
    """Of a constant that broadcasts against a tensor with so many axes."""
    shape = np.shape(values)  # type: ignore[call-overload]
    if all(size == 1 for size in shape):
        return Reach.NOTHING
    padded = (1,) * (rank - len(shape)) + shape
    return Reach.CHANNEL if rank > 1 and all(size == 1 for size in (padded[0], *padded[2:])) else Reach.MORE


def reach(operation: Operation, shape: Shape) -> Reach:
    rank = len(shape)
    match operation:
        case layers.Wrapped():
            return max(reach(part, shape) for part in (operation.core, *operation.around))
        case Activation(slope=slope) | layers.Shortcut(activation=Activation(slope=slope)):
            return Reach(np.size(slope) > 1)  # type: ignore[arg-type]
        case layers.Eltwise(constant=constant):
            return reach_of(constant, rank)
        case layers.Affine(axis=1, second_input=None):
            return Reach.CHANNEL
        case layers.Decode(encoding=encoding) | layers.Encode(encoding=encoding):
            return Reach(len(encoding.scales) > 1)
        case layers.Quantize() | layers.Dequantize():
            return max(reach_of(table.values, rank) for table in operation.tables().values())
        case layers.Identity() | layers.Power():
            return Reach.NOTHING
        case Stepped(inner=Total() | Product()):
            steps = [step for steps in operation.places.values() for step in every_step(steps)]
            rows = {step.table.name: len(step.rows) for step in steps if isinstance(step, Lookup)}
            sizes = (rows.get(name, table.values.size) for name, table in operation.tables().items())
            return Reach.NOTHING if max(sizes, default=1) == 1 else Reach.MORE
    return Reach.MORE


def groups_after(draft: Draft, source: Tensor) -> Iterator[list[Layer]]:
    """Groups that read only ``source``, and of which only the last layer is needed outside. Largest first."""
    found: dict[str, Layer] = {}
    waiting = [source.name]
    while waiting and len(found) < MAX_GROUP:
        names = draft.reader_names(waiting.pop(0))
        for name in sorted(names) if len(names) <= MAX_READERS else ():
            layer = draft.layers[name]
            is_inside = all(other == source.name or other in found for other in layer.inputs)
            if (
                name not in found
                and is_inside
                and layer.shape == source.shape
                and reach(layer.operation, layer.shape) is Reach.NOTHING
            ):
                found[name] = layer
                waiting.append(name)
    ordered = sorted(found.values(), key=lambda layer: layer.index)
    for last in reversed(ordered):
        members = {last.name}
        for layer in reversed(ordered):
            members.update(layer.inputs if layer.name in members else ())
        group = [layer for layer in ordered if layer.name in members]
        if all(
            layer.name not in draft.outputs and draft.reader_names(layer.name) <= members
            for layer in group[:-1]
        ):
            yield group


def evaluate(group: Sequence[Layer], source: Tensor, row: Array) -> Array:
    """The group's result for each value in ``row``."""
    values = {source.name: row.reshape(-1, *[1] * (len(source.shape) - 1))}
    with np.errstate(all="ignore"):
        for layer in group:
            values[layer.name] = layer.operation.reference(*(values[name] for name in layer.inputs))
    return values[group[-1].name].ravel()


def recognize(group: Sequence[Layer], source: Tensor) -> Activation | None:
    """The activation whose values a group of float layers gives, but for rounding."""
    found = evaluate(group, source, PROBES)
    slope = -float(found[PROBES == -1][0])
    with np.errstate(all="ignore"):
        for known in (*KNOWN, Activation("leaky", slope) if slope else Activation("relu", -0.0)):
            values = known.reference(PROBES)
            # The first probe is zero. A tiny term there guards a later division, and is no rounding.
            if found[0] == values[0] and np.allclose(found, values, ROUNDING_NOISE, ROUNDING_NOISE):
                return known
    return None
