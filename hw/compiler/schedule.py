"""Which layers the core runs, and the jobs of each, before anything has an address."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...golden.network import Action, Layer, Network
from ..spec import AcceleratorConfig, EngineConfig
from .jobs import Job, plan
from .lowering import Placement, place_exactly
from .moves import Move, is_for_mover, plan_moves
from .packing import tensor_beats
from .rescaling import Declined
from .task import Task
from .views import as_pool, first_plane, planes

__all__ = ["Home", "LayerPlan", "place_on_core"]


class Home(NamedTuple):
    """A place in the buffer of another ``tensor``."""

    tensor: str
    beat: int


@dataclass(frozen=True, eq=False)
class LayerPlan:
    """A layer's work on the core: the engine's ``jobs``, or the mover's ``moves``, or none.

    A layer with a ``home`` has no buffer of its own. One that is ``fused_into`` another is not written at
    all: its jobs write that layer. ``run`` counts the times that the host must step in before it can start.
    """

    layer: Layer
    placement: Placement
    run: int = 0
    task: Task | None = None
    jobs: tuple[Job, ...] = ()
    moves: tuple[Move, ...] = ()
    home: Home | None = None
    fused_into: Layer | None = None

    @property
    def work(self) -> tuple[Job | Move, ...]:
        """One for each of its descriptors."""
        return *self.jobs, *self.moves

    @property
    def is_in_memory(self) -> bool:
        """Whether the core alone gives the layer's values."""
        return self.placement.in_rtl and not self.placement.host_part


def place_on_core(
    network: Network, config: AcceleratorConfig, chosen: Collection[str] | None = None
) -> list[LayerPlan]:
    """A plan for every layer. Those not ``chosen`` (by name; by default all are) stay on the host."""
    plans: dict[str, LayerPlan] = {}
    for layer in network.layers:
        earlier = [plans[name] for name in layer.inputs if name in plans]
        try:
            if chosen is not None and layer.name not in chosen:
                raise Declined("not among the chosen layers")
            own = _lower(network, layer, config)
            if own.home and not any(each.is_in_memory for each in earlier):
                raise Declined("its input is on the host")
        except Declined as reason:
            own = LayerPlan(layer, Placement(False, str(reason)))
        waits = [each.run + (own.placement.in_rtl and not each.is_in_memory) for each in earlier]
        plans[layer.name] = replace(own, run=max(waits, default=0))
    return list(plans.values())


def _lower(network: Network, layer: Layer, config: AcceleratorConfig) -> LayerPlan:
    if is_for_mover(layer):
        method, moves, within = plan_moves(network, layer, config)
        home = None if within is None else Home(layer.inputs[0], within)
        return LayerPlan(layer, Placement(True, method), moves=moves, home=home)
    shape = network.input_shapes(layer)[0]
    if (first := first_plane(layer, shape)) is not None:
        home = Home(layer.inputs[0], first * tensor_beats(planes(shape)[1:], config.engine))
        return LayerPlan(layer, Placement(True, "read in place"), home=home)
    if pool := as_pool(layer, shape):
        own = _on_engine(network, pool, config.engine)
        return replace(own, layer=layer, placement=Placement(True, "picked a value a clock"))
    return _on_engine(network, layer, config.engine)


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
