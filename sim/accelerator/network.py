"""A whole network from memory: the core's runs, and between them any layers of the host."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from ...golden.formats import Encoding
from ...golden.network import Array, Inputs
from ...golden.network.running import encode_inputs, forward
from ...hw.compiler import Placement, Program
from ...hw.compiler.image import Run
from ...hw.compiler.prediction import predict_program
from ...hw.compiler.schedule import LayerPlan
from ...hw.spec.registers import Register
from ..toolchain import SimulationError
from .bench import Bench, Outcome

__all__ = ["NetworkRun", "run_program"]

DEFAULT_BASE = 0x1000_0000
UNWRITTEN = b"\xa5"
# A run that takes this many times its prediction, and the margin too, has hung.
SLOWEST = 8
MARGIN = 1 << 21


@dataclass(frozen=True, eq=False)
class NetworkRun:
    """By layer name: where each ran, and for those of the core their outputs (codes) and cycles.

    A layer that is fused into another has no outputs. ``cycles`` is the core's own count from start to
    interrupt, over all runs and images.
    """

    placements: dict[str, Placement]
    outputs: dict[str, Array]
    layer_cycles: dict[str, int]
    cycles: int
    utilization: float


def run_program(
    bench: Bench,
    program: Program,
    inputs: Inputs,
    *,
    base: int = DEFAULT_BASE,
    rate: float | None = None,
    stall: float = 0.0,
    seed: int = 1,
    timeout: float | None = None,
    waves: Path | None = None,
    on_progress: Callable[[float, float, str], None] | None = None,
) -> NetworkRun:
    """Every layer takes what the one before it really gave, whether the core or the host ran it.

    ``rate`` is the memory's, in beats a clock. ``on_progress`` gets cycles done, cycles predicted and a
    note. With several runs or images, each has its own trace, numbered beside ``waves``.
    """
    network = program.network
    values = encode_inputs(network, inputs)
    batch = len(values[network.inputs[0].name])
    memory = program.image() + UNWRITTEN * (program.size - program.writable)
    costs = {cost.layer: cost for cost in predict_program(program, rate).layers if cost.placement.in_rtl}
    total = batch * sum(cost.cycles for cost in costs.values())
    layer_cycles = {layer.name: 0 for layer in costs}
    started = 0

    def value(name: str) -> Array:
        """Layers of the host are computed only if the core needs them."""
        for layer in network.layers:
            pending = layer.name not in values and layer.name not in layer_cycles
            if name not in values and pending and all(each in values for each in layer.inputs):
                values[layer.name] = forward(layer, [values[each] for each in layer.inputs])
        return values[name]

    def run_once(run: Run, image: int) -> list[Array]:
        nonlocal started
        for name in run.reads:
            program.store(memory, name, value(name)[image])
        ends = np.cumsum([costs[step.layer].cycles for step in run.steps])
        before = sum(layer_cycles.values())

        def report(cycles: int) -> None:
            if on_progress is not None:
                step = run.steps[np.searchsorted(ends[:-1], cycles)]
                on_progress(min(before + cycles, total), total, f"layer {step.layer.label}")

        marks = list(accumulate(sum(each.output.total for each in step.work) for step in run.steps))
        several = batch * len(program.runs) > 1
        outcome = bench.run(
            memory,
            program.registers(run, base),
            limit=round(SLOWEST * ends[-1] / (1 - stall)) + MARGIN,
            marks=marks,
            rate=rate,
            stall=stall,
            seed=seed,
            timeout=timeout,
            on_progress=report,
            waves=waves.with_stem(f"{waves.stem}_{started:02d}") if waves and several else waves,
        )
        started += 1
        _require_success(outcome, program, run)
        times = outcome.times | {marks[-1]: outcome.registers[Register.CYCLES]}
        for step, (first, last) in zip(run.steps, pairwise([0, *marks]), strict=True):
            layer_cycles[step.layer.name] += times[last] - times[first]
        return [program.load(memory, step.layer.name) for step in _written(run)]

    with np.errstate(all="ignore"):
        for run in program.runs:
            by_image = [run_once(run, image) for image in range(batch)]
            for step, *images in zip(_written(run), *by_image, strict=True):
                values[step.layer.name] = _finish(step, np.stack(images))

    cycles = sum(layer_cycles.values())
    return NetworkRun(
        placements={step.layer.name: step.placement for step in program.steps},
        outputs={layer.name: values[layer.name] for layer in costs if layer not in program.fused_layers},
        layer_cycles=layer_cycles,
        cycles=cycles,
        utilization=batch
        * sum(cost.macs for cost in costs.values())
        / (program.config.engine.multipliers * cycles),
    )


def _written(run: Run) -> list[LayerPlan]:
    return [step for step in run.steps if not step.fused_into]


def _require_success(outcome: Outcome, program: Program, run: Run) -> None:
    if outcome.interrupted and not outcome.error:
        return
    layers = {layer.index: layer.label for layer in program.network.layers}
    where = f"descriptor {outcome.registers[Register.POSITION]} of {len(run.descriptors)}"
    what = (
        f"error {outcome.error.name}: {outcome.error.meaning}" if outcome.error else "timeout: no interrupt"
    )
    raise SimulationError(f"layer {layers.get(outcome.registers[Register.LAYER], '?')}, {where}: {what}")


def _finish(step: LayerPlan, stored: Array) -> Array:
    """The layer's tensor from what the core left in memory, with any part that the host adds."""
    layer = step.layer
    if step.task is not None:
        stored = step.task.finish_on_host(stored)
    values = layer.operation.from_core(stored.reshape(len(stored), *layer.shape[1:]))
    return values.astype(layer.encoding.format.dtype) if isinstance(layer.encoding, Encoding) else values
