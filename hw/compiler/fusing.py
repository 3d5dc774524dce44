"""Running layers in groups, so that fewer values travel to memory and back."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ...golden.errors import Macc9Error
from ...golden.layers import MaxPool
from ...golden.network import Action, Layer, Network
from ..spec import EngineConfig, Transfer
from ..spec.descriptor import Kind
from .jobs import plan
from .lowering import Placement
from .moves import Move, only_moves
from .packing import tensor_beats
from .rescaling import Declined
from .schedule import Home, LayerPlan
from .timing import predict_cycles
from .views import planes

__all__ = ["fuse_layers", "pooled_convolutions"]


def fuse_layers(network: Network, plans: Sequence[LayerPlan], engine: EngineConfig) -> list[LayerPlan]:
    """The same results, with pools done on the way out and concatenations done in place."""
    by_name = {each.layer.name: each for each in plans}
    for convolution, pool in pooled_convolutions(network) if engine.output_pool else ():
        by_name |= _pool_on_the_way_out(by_name[convolution.name], by_name[pool.name], engine)
    for layer in network.layers:
        _join_in_place(by_name, layer, engine)
    return list(by_name.values())


def pooled_convolutions(network: Network) -> Iterator[tuple[Layer, Layer]]:
    """Each convolution that only a 2x2 max pool reads, with that pool."""
    readers = Counter(name for layer in network.layers for name in layer.inputs)
    readers.update(layer.name for layer in network.outputs)
    for pool in network.layers:
        source = network.tensors[pool.inputs[0]] if pool.operation.action is Action.MAX_POOL else None
        if (
            isinstance(source, Layer)
            and source.operation.core.action is Action.CONVOLVE
            and readers[source.name] == 1
            and _halves(pool, source)
        ):
            yield source, pool


def _halves(pool: Layer, source: Layer) -> bool:
    """Whether the pool only takes the largest of each 2x2 pixels, and no window hangs over an edge."""
    with suppress(Declined):
        inner = only_moves(pool.operation)
        return (
            isinstance(inner, MaxPool)
            and inner.window.size == inner.window.stride == (2, 2)
            and (inner.window.pad_before, inner.window.dilation) == ((0, 0), (1, 1))
            and pool.shape[2:] == tuple(side // 2 for side in source.shape[2:])
        )
    return False


def _pool_on_the_way_out(
    convolution: LayerPlan, pool: LayerPlan, engine: EngineConfig
) -> dict[str, LayerPlan]:
    """New plans for the two, or none if they must stay apart."""
    if not (convolution.task and convolution.is_in_memory and pool.is_in_memory):
        return {}
    task = replace(convolution.task, pooled=True)
    try:
        jobs = tuple(plan(task, engine))
    except Macc9Error:
        # Two rows of windows at once need longer line buffers than one does.
        return {}
    # A depthwise layer that pools takes one channel at a time, which can cost more than it saves.
    if predict_cycles(jobs, engine) > sum(predict_cycles(each.jobs, engine) for each in (convolution, pool)):
        return {}
    first, last = convolution.layer, pool.layer
    placement = Placement(True, f"{convolution.placement.reason}; only its pool is written")
    return {
        first.name: replace(convolution, placement=placement, task=task, jobs=jobs, fused_into=last),
        last.name: LayerPlan(last, Placement(True, f"on the way out of layer {first.label}"), pool.run),
    }


def _join_in_place(plans: dict[str, LayerPlan], layer: Layer, engine: EngineConfig) -> None:
    """Drop each copy whose source can be written straight to the place that it is copied to."""

    def beats(step: LayerPlan) -> int:
        return tensor_beats(planes(step.layer.shape), engine)

    def movable(move: Move) -> LayerPlan | None:
        source = plans.get(layer.inputs[move.source])
        while source and source.home and beats(plans[source.home.tensor]) == beats(source):
            source = plans[source.home.tensor]
        is_free = source and source.is_in_memory and not source.home
        return source if source and is_free and move.a == Transfer(0, beats(source)) else None

    own, kept = plans[layer.name], []
    for move in own.moves:
        if move.kind is Kind.COPY and (source := movable(move)):
            plans[source.layer.name] = replace(source, home=Home(layer.name, move.output.start))
        else:
            kept.append(move)
    if len(kept) < len(own.moves):
        moved = len({move.source for move in kept})
        rest = f", except for {moved} of its {len(layer.inputs)} inputs" * bool(kept)
        plans[layer.name] = replace(
            own, placement=Placement(True, f"joined in place{rest}"), moves=tuple(kept)
        )
