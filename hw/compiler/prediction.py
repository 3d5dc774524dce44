"""Cycles and memory traffic of each layer, from shapes alone."""

import math
from dataclasses import dataclass
from typing import Any

from ...golden.network import Layer, Network
from ..spec.accelerator import BEAT_BYTES, AcceleratorConfig
from ..spec.descriptor import Kind, descriptor_words
from .lowering import Placement
from .moves import Move
from .schedule import LayerPlan, place_on_core
from .timing import predict_cycles

__all__ = ["MEMORY_LATENCY", "LayerCost", "Prediction", "predict", "step_cost"]

MEMORY_LATENCY = 30
"""Clocks from a read address to its first beat, and from a write's last beat to its response."""

# Clocks from a barrier to the first beat, plus from the last beat to the next barrier, besides latency.
LAYER_OVERHEAD = 50
DESCRIPTOR_OVERHEAD = 5
# On a shared bus, up to so many beats of weights and descriptors are fetched ahead of a layer's first input.
HEAD_START = 112


@dataclass(frozen=True)
class LayerCost:
    """For one image. All zero but ``macs`` for a layer of the host."""

    layer: Layer
    placement: Placement
    macs: int
    cycles: int
    read_bytes: int
    written_bytes: int


@dataclass(frozen=True)
class Prediction:
    config: AcceleratorConfig
    layers: tuple[LayerCost, ...]

    @property
    def cycles(self) -> int:
        return sum(cost.cycles for cost in self.layers)

    @property
    def layer_cycles(self) -> dict[str, int]:
        return {cost.layer.name: cost.cycles for cost in self.layers}

    def utilization(self, *costs: LayerCost) -> float:
        """MACs over multipliers times cycles, for these layers or else for all that run on the core."""
        on_core = [cost for cost in costs or self.layers if cost.cycles]
        slots = self.config.engine.multipliers * sum(cost.cycles for cost in on_core)
        return sum(cost.macs for cost in on_core) / slots if slots else 0.0

    def to_json(self) -> dict[str, Any]:
        rows = [
            {
                "layer": cost.layer.label,
                "in_rtl": cost.placement.in_rtl,
                "cycles": cost.cycles,
                "utilization": self.utilization(cost),
                "read_bytes": cost.read_bytes,
                "written_bytes": cost.written_bytes,
            }
            for cost in self.layers
        ]
        return {
            "hardware": self.config.describe(),
            "cycles": self.cycles,
            "utilization": self.utilization(),
            "read_bytes": sum(cost.read_bytes for cost in self.layers),
            "written_bytes": sum(cost.written_bytes for cost in self.layers),
            "layers": rows,
        }


def predict(network: Network, config: AcceleratorConfig) -> Prediction:
    """What one image costs. The network is in the core's format, and needs no weights."""
    return Prediction(
        config, tuple(step_cost(network, step, config) for step in place_on_core(network, config))
    )


def step_cost(network: Network, step: LayerPlan, config: AcceleratorConfig) -> LayerCost:
    layer, words = step.layer, descriptor_words(config)
    inputs = sum(job.input.total for job in step.jobs) + sum(move.a.total for move in step.moves)
    weights = sum(job.weights.total for job in step.jobs) + sum(move.b.total for move in step.moves)
    written = sum(job.output.total for job in step.jobs) + sum(move.output.total for move in step.moves)
    program = words * (len(step.jobs) + len(step.moves))
    overhead = LAYER_OVERHEAD + 2 * MEMORY_LATENCY

    cycles = sum(_move_cycles(move, layer, config) + overhead for move in step.moves)
    if step.jobs:
        reading = inputs + weights + program if config.buses == 1 else max(inputs, weights + program)
        sequencing = len(step.jobs) * (words + DESCRIPTOR_OVERHEAD)
        head_start = min(weights + program - words, HEAD_START) if config.buses == 1 else 0
        cycles = max(head_start + predict_cycles(step.jobs, config.engine), reading, sequencing) + overhead
    macs = network.macs(layer) // max(1, network.input_shapes(layer)[0][0]) if layer.inputs else 0
    read = inputs + weights + program
    return LayerCost(layer, step.placement, macs, cycles, BEAT_BYTES * read, BEAT_BYTES * written)


def _move_cycles(move: Move, layer: Layer, config: AcceleratorConfig) -> int:
    if move.kind is Kind.UPSAMPLE:
        values_in = move.a.total * config.engine.beat_values
        return values_in + move.a.total + math.prod(layer.shape[1:]) + move.output.total
    if move.kind is Kind.ADD_ACTIVATE:
        return move.output.total * (config.engine.beat_values + 1)
    return move.a.total + move.b.total if config.buses == 1 else move.a.total
