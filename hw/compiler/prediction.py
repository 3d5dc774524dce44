"""Cycles and memory traffic of each layer, from shapes alone."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from ...golden.network import Layer, Network
from ..spec.accelerator import BEAT_BYTES, DEFAULT_CLOCK, AcceleratorConfig
from ..spec.descriptor import descriptor_words
from .image import Program, lay_out
from .lowering import Placement
from .memory import beats_per_clock
from .schedule import LayerPlan
from .timeline import finishing_times

__all__ = ["LayerCost", "Prediction", "predict", "predict_program"]


@dataclass(frozen=True)
class LayerCost:
    """For one image. All zero but ``macs`` for a layer of the host."""

    layer: Layer
    placement: Placement
    macs: int
    cycles: int
    read_bytes: int
    written_bytes: int
    fused_into: Layer | None = None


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
                "fused_into": cost.fused_into and cost.fused_into.label,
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


def predict(
    network: Network,
    config: AcceleratorConfig,
    *,
    fuse: bool = False,
    memory_rate: float | None = None,
    clock: float = DEFAULT_CLOCK,
) -> Prediction:
    """What one image costs. The network is in the core's format, and needs no weights.

    ``memory_rate`` is the MB/s that reads and writes share, when the core runs at ``clock`` MHz. Without it,
    each bus moves a beat a clock each way.
    """
    rate = beats_per_clock(memory_rate, clock)
    return predict_program(lay_out(network, config, None, fuse), rate)


def predict_program(program: Program, rate: float | None = None) -> Prediction:
    """``rate`` is in beats a clock. A layer ends when its last output is in memory, and the next begins."""
    cycles: dict[LayerPlan, int] = {}
    for run in program.runs:
        times = [0, *map(round, finishing_times(run, program.config, rate))]
        ends = [times[count] for count in accumulate((len(step.work) for step in run.steps), initial=0)]
        cycles |= {step: last - first for step, (first, last) in zip(run.steps, pairwise(ends), strict=True)}
    return Prediction(
        program.config, tuple(_cost(program, step, cycles.get(step, 0)) for step in program.steps)
    )


def _cost(program: Program, step: LayerPlan, cycles: int) -> LayerCost:
    network, layer = program.network, step.layer
    read = descriptor_words(program.config) * len(step.work)
    read += sum(job.input.total + job.weights.total for job in step.jobs)
    read += sum(move.a.total + move.b.total for move in step.moves)
    written = sum(each.output.total for each in step.work)
    macs = network.macs(layer) // max(1, network.input_shapes(layer)[0][0]) if layer.inputs else 0
    return LayerCost(
        layer, step.placement, macs, cycles, BEAT_BYTES * read, BEAT_BYTES * written, step.fused_into
    )
