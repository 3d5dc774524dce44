"""How many clocks jobs take, without simulating them."""

from collections.abc import Sequence
from typing import NamedTuple

from ..spec.command import Transfer
from ..spec.engine import WEIGHT_SWAP, EngineConfig

__all__ = ["Job", "predict_cycles"]

# Fixed costs of the state machines, in clocks.
JOB_CHANGE = 2
FIXED_PIPELINE = 13
FINISHING = 19


class Job(NamedTuple):
    """A command, what the three data streams move for it, and how long each part of the engine takes.

    Transfers count from the start of the input tensor, of ``pack_weights``' bytes and of the output
    tensor. ``pixels`` and ``passes`` repeat fields of the command. The input comes as ``loads`` sets of
    lines, each of which takes a half of the line buffers. If the job ``keeps`` them they share one, and
    stay there for the jobs that follow with no ``loads``.
    """

    command: int
    input: Transfer
    weights: Transfer
    output: Transfer
    pixels: int
    passes: int
    pass_clocks: int
    drain_clocks: int
    loads: int
    keeps: bool


def array_latency(config: EngineConfig) -> int:
    """Clocks from a job's last window to its last result."""
    return config.min_pass_cycles + 6 if config.is_float else FIXED_PIPELINE


def predict_cycles(jobs: Sequence[Job], config: EngineConfig) -> int:
    """Clocks from the first command to the last output beat, if no stream ever stalls.

    Loading, computing and draining each take the jobs in turn, and wait for one another as the
    double buffers between them demand.
    """
    pipeline = array_latency(config)
    pass_beats = config.pass_beats
    loaded = half_free = computed = drained = drained_before = 0
    weights_ready = pass_beats + WEIGHT_SWAP
    for job in jobs:
        arrived = 0
        if job.loads:
            first_lines = job.input.total // job.loads
            arrived = max(loaded, half_free) + first_lines + JOB_CHANGE
            loaded = arrived + job.input.total - first_lines
        start = max(computed, arrived, weights_ready if job.weights.beats else 0)
        set_passes = job.passes // max(job.loads, 1)
        last_pass = max(
            start + (job.passes - 1) * job.pass_clocks,
            loaded + (set_passes - 1) * job.pass_clocks if job.loads else 0,
            drained_before,
        )
        computed = last_pass + job.pass_clocks
        if job.loads:
            half_free = start if job.keeps else computed - set_passes * job.pass_clocks
        if job.weights.beats:
            # The records lie between this job's last weights and the next one's first.
            if job.passes > 1:
                weights_ready = last_pass - job.pass_clocks + pass_beats + WEIGHT_SWAP
            records = job.weights.beats - job.passes * pass_beats + job.output.count + 1
            weights_ready = max(weights_ready + records, last_pass + WEIGHT_SWAP) + pass_beats
        drained_before, drained = drained, max(drained, last_pass + job.pixels + pipeline) + job.drain_clocks
    return drained + FINISHING if jobs else 0
