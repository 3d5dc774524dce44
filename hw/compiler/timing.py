"""How many clocks jobs take, without simulating them."""

from collections.abc import Sequence

from ..spec.engine import WEIGHT_SWAP, EngineConfig
from .jobs import Job

__all__ = ["predict_cycles"]

# Fixed costs of the state machines, in clocks.
JOB_CHANGE = 2
FIXED_PIPELINE = 13
FINISHING = 19


def predict_cycles(jobs: Sequence[Job], config: EngineConfig) -> int:
    """Clocks from the first command to the last output beat, if no stream ever stalls.

    Loading, computing and draining each take the jobs in turn, and wait for one another as the
    double buffers between them demand.
    """
    pipeline = config.min_pass_cycles + 6 if config.is_float else FIXED_PIPELINE
    loaded = computed = 0
    computed_before = drained = drained_before = 0
    for job in jobs:
        period = max(job.pixels, config.shortest_pass(weights=job.weights.beats > 0))
        first_lines = job.input.total // job.passes
        # The first lines of a job load during the last pass of the job before.
        arrived = max(loaded, computed_before) + first_lines + JOB_CHANGE
        loaded = arrived + job.input.total - first_lines
        start = max(computed, arrived, 0 if computed else period - job.pixels + WEIGHT_SWAP)
        last_pass = max(start + (job.passes - 1) * period, loaded, drained_before)
        computed = last_pass + period
        computed_before = last_pass
        steps = job.output.beats * config.beat_values // config.finishers
        drain = job.output.count * (steps + 1) + JOB_CHANGE
        drained_before, drained = drained, max(drained, last_pass + job.pixels + pipeline) + drain
    return drained + FINISHING if jobs else 0
