"""Letting a layer start while the last jobs of the layer before it are still under way."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ...golden.network import Array
from ..spec import Transfer
from ..spec.descriptor import MAX_SLACK, Descriptor, Kind
from .schedule import LayerPlan

__all__ = ["interleaved", "overlapped"]


def interleaved(steps: Sequence[LayerPlan]) -> tuple[LayerPlan, ...]:
    """The same layers. Where one would wait for the layer before it, another branch goes first."""
    left, order = {step.layer.name: step for step in steps}, []
    latest: set[str] = set()

    def would_wait(step: LayerPlan) -> bool:
        return not latest.isdisjoint(step.layer.inputs)

    while left:
        ready = [each for each in left.values() if left.keys().isdisjoint(each.layer.inputs)]
        step = next((each for each in ready if not each.work), ready[0])
        if step.jobs and would_wait(step):
            step = next((each for each in ready if each.jobs and not would_wait(each)), step)
        if step.work:
            latest = {step.layer.name} if step.jobs else set()
        elif would_wait(step):
            latest.add(step.layer.name)
        order.append(left.pop(step.layer.name))
    return tuple(order)


def overlapped(descriptors: Sequence[Descriptor], image_beats: int) -> tuple[Descriptor, ...]:
    """The same jobs, of which each waits only for those that write its input.

    That is enough because a run writes each beat once. The mover's jobs wait for all others anyway.
    """
    # For each beat, how many jobs must have finished before it is there.
    written_by = np.zeros(image_beats, np.uint32)
    finished, result = 0, []
    for number, job in enumerate(descriptors):
        if job.kind != Kind.ENGINE:
            finished = number + 1
            result.append(job)
            continue
        needed = int(_beats(written_by, job.input).max(initial=0))
        waits = needed > finished
        slack = min(number - needed, MAX_SLACK) if waits else 0
        if waits:
            finished = number - slack
        _beats(written_by, job.output)[...] = number + 1
        read, written = _in_one_run(job.input), _in_one_run(job.output)
        result.append(replace(job, barrier=waits, slack=slack, input=read, output=written))
    return tuple(result)


def _beats(memory: Array, transfer: Transfer) -> Array:
    strides = (transfer.pitch * memory.itemsize, memory.itemsize)
    return as_strided(memory[transfer.start :], (transfer.count, transfer.beats), strides)


def _in_one_run(transfer: Transfer) -> Transfer:
    """Whole planes that are small then share their bursts."""
    return Transfer(transfer.start, transfer.total) if transfer.pitch == transfer.beats else transfer
