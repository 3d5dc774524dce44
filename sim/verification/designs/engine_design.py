"""Our own engine as a design under test, computing one layer."""

import math

import numpy as np

from ....golden.errors import Macc9Error
from ....golden.network import Array, Tensor
from ....hw.compiler import choose_config, config_for, lower, place
from ....hw.spec import EngineConfig
from ...engine import build_engine
from ...engine.stimulus import OUTPUT, Stimulus, beat_order
from ...streams import Traffic
from ...toolchain import Simulator
from ..design import Design, Link, Timing
from ..packing import Packing
from ..part import Part

NAME = "engine"


def engine_design(part: Part, simulator: Simulator, config: EngineConfig | None = None) -> Design:
    if len(part.layers) != 1:
        raise Macc9Error(
            f"the engine computes one layer at a time, and these are {len(part.layers)}. "
            "Choose one with --layers"
        )
    (layer,), source = part.layers, part.inputs[0]
    config = config_for(layer, config or choose_config(part.network))
    task, placement = lower(layer, source.shape, config), place(layer, source.shape, config)
    if task is None or placement.host_part:
        reason = f"it leaves the {placement.host_part} to the host" if task else placement.reason
        raise Macc9Error(f"the engine cannot compute all of layer {layer.label}: {reason}")
    bench = build_engine(config, simulator)
    stimulus = Stimulus.of(task, config, np.zeros(source.shape))

    def link(tensor: Tensor, stream: str, shape: tuple[int, ...], beats: Array) -> Link:
        planes = np.arange(1, math.prod(shape) + 1).reshape(shape[0], -1)
        stored = np.pad(planes, ((0, 0), (0, -planes.shape[1] % config.beat_values))).reshape(
            -1, config.beat_values
        )
        words = (
            f"{len(beats):,} beats of {config.beat_values} x {config.value_bits} bits, "
            "in the order of its jobs"
        )
        return Link(
            tensor, Packing(bench.streams.wiring[stream], stored[beats] - 1, config.value_bits, words)
        )

    return Design(
        name=NAME,
        bench=bench.streams,
        links=[
            link(source, "i", task.input_shape, beat_order([job.input for job in stimulus.jobs])),
            link(layer, OUTPUT, task.output_shape, beat_order([job.output for job in stimulus.jobs])),
        ],
        timing=Timing(patience=bench.patience),
        fixed={name: Traffic(len(beats), beats) for name, beats in stimulus.beats().items() if name != "i"},
        paused=frozenset(stream.name for stream in bench.streams.wiring.streams),
    )
