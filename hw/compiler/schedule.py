"""Which layers the core runs, and the jobs of each, before anything has an address."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from ...golden.network import Action, Layer, Network
from ..spec import AcceleratorConfig, EngineConfig
from .jobs import Job, plan
from .lowering import Placement, place_exactly
from .moves import MOVER_ACTIONS, Move, plan_moves, planes
from .rescaling import Declined
from .task import Task

__all__ = ["LayerPlan", "place_on_core"]


@dataclass(frozen=True, eq=False)
class LayerPlan:
    """A layer's work on the core: the engine's ``jobs``, or the mover's ``moves``, or none.

    A layer that needs none lies in its input's buffer, from beat ``within`` on. ``run`` counts the
    times that the host must step in before the layer can start.
    """

    layer: Layer
    placement: Placement
    run: int = 0
    task: Task | None = None
    jobs: tuple[Job, ...] = ()
    moves: tuple[Move, ...] = ()
    within: int | None = None


def place_on_core(
    network: Network, config: AcceleratorConfig, chosen: Collection[str] | None = None
) -> list[LayerPlan]:
    """A plan for every layer. Those not ``chosen`` (by name; by default all are) stay on the host."""
    plans: dict[str, LayerPlan] = {}
    for layer in network.layers:
        earlier = [plans[name] for name in layer.inputs if name in plans]
        in_memory = [each for each in earlier if each.placement.in_rtl and not each.placement.host_part]
        try:
            if chosen is not None and layer.name not in chosen:
                raise Declined("not among the chosen layers")
            if layer.operation.core.action in MOVER_ACTIONS:
                own = _on_mover(network, layer, config, source_on_core=bool(in_memory))
            else:
                own = _on_engine(network, layer, config.engine)
        except Declined as reason:
            own = LayerPlan(layer, Placement(False, str(reason)))
        waits = [each.run + (own.placement.in_rtl and each not in in_memory) for each in earlier]
        plans[layer.name] = replace(own, run=max(waits, default=0))
    return list(plans.values())


def _on_engine(network: Network, layer: Layer, engine: EngineConfig) -> LayerPlan:
    shape = network.input_shapes(layer)[0]
    placement, task = place_exactly(layer, shape, engine)
    if task is None:
        raise Declined(placement.reason)
    # The core reads a tensor as it lies in memory, so the host can act only after it.
    if any(each.action is not Action.ACTIVATE for each in layer.operation.around):
        raise Declined(f"it needs the host around its sums: {placement.host_part}")
    if task.input_shape != planes(shape) or task.output_shape != planes(layer.shape):
        raise Declined("it takes its tensors in another layout")
    return LayerPlan(layer, placement, task=task, jobs=tuple(plan(task, engine)))


def _on_mover(
    network: Network, layer: Layer, config: AcceleratorConfig, *, source_on_core: bool
) -> LayerPlan:
    method, moves, within = plan_moves(network, layer, config)
    if not moves and not source_on_core:
        raise Declined("its input is on the host")
    return LayerPlan(layer, Placement(True, method), moves=moves, within=within)
