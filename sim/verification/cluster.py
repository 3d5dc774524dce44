"""Simulating batches of runs on the workers of a Dask cluster. They are judged where they came from."""

import platform
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from dataclasses import replace
from typing import Any

from ...golden.errors import Macc9Error
from ..regression.executors import RECOUNT_SECONDS, Packed, Workers
from ..regression.journal import code_key, require_same_code
from ..streams import Record, StreamBench, read_module
from .design import Design, Frame, Run

Batch = Sequence[Run]


def simulate_batches(
    workers: Workers, design: Design, batches: Iterable[Batch], **options: Any
) -> Generator[tuple[Batch, list[Record]]]:
    """Each batch in order, with its records. ``options`` are those of :meth:`StreamBench.run`.

    The design is sent once, and a job carries only its frames.
    """
    shared = workers.share(replace(design, bench=_from_anywhere(design.bench)))
    running: deque[tuple[Batch, Future[list[Record]]]] = deque()

    def finished() -> Iterator[tuple[Batch, list[Record]]]:
        if wait([running[0][1]], RECOUNT_SECONDS).done:
            batch, job = running.popleft()
            yield batch, _records(job)

    try:
        for batch in batches:
            runs = _with_inputs_only(design, batch)
            running.append(
                (batch, workers.executor.submit(simulate_batch, shared, runs, code_key(), options))
            )
            while len(running) >= 2 * max(workers.slots(), 1):
                yield from finished()
        while running:
            yield from finished()
    finally:
        for _, job in running:
            job.cancel()


def simulate_batch(packed: Packed, runs: Batch, code: str, options: dict[str, Any]) -> list[Record]:
    require_same_code(code)
    design: Design = packed.unpack()
    module = design.bench.module
    # Our engine's file is named by its contents, and has no text here.
    if not all(path.exists() for path in module.sources) or (
        module.text and read_module(module.rtl).text != module.text
    ):
        raise Macc9Error(
            f"the worker {platform.node()} does not see the same files in {module.sources[0].parent}. "
            "Put the design in a folder that all workers share, and do not edit it during the run"
        )
    return design.bench.run([design.segment(run, is_first=n == 0) for n, run in enumerate(runs)], **options)


def _from_anywhere(bench: StreamBench) -> StreamBench:
    """A worker has a current folder of its own."""
    rtl = bench.module.rtl
    rtl = replace(rtl, files=tuple(path.resolve() for path in rtl.files), include=tuple(rtl.folders))
    folders = [path.resolve() for path in bench.folders]
    return replace(bench, module=replace(bench.module, rtl=rtl), folders=folders)


def _with_inputs_only(design: Design, runs: Batch) -> list[Run]:
    """A frame's other values would bring the model with them."""
    names = [link.tensor.name for link in design.links if link.packing.stream.is_input]
    return [
        replace(run, frames=tuple(Frame(one.name, {n: one.values[n] for n in names}) for one in run.frames))
        for run in runs
    ]


def _records(job: Future[list[Record]]) -> list[Record]:
    error = BrokenExecutor() if job.cancelled() else job.exception()
    if error is None:
        return job.result()
    if isinstance(error, Macc9Error | BrokenExecutor):
        raise error
    # A cluster reports lost workers and missing packages with exceptions of its own.
    raise Macc9Error(f"a job failed on the cluster: {error!r}. Look at the workers' logs")
