"""Handing out one job for each image, and collecting the reports."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...golden.errors import Macc9Error
from ...golden.images import read_input
from ...golden.network import Array, Network
from ..network import check_fits, simulate_with
from ..settings import Settings
from .executors import RECOUNT_SECONDS, Packed, open_executor
from .journal import Journal, code_key, content_key, default_journal_path, require_same_code, run_key


@dataclass(frozen=True)
class Outcome:
    """One image: the ``report`` of ``Simulation.to_json``, or the ``error`` that kept it from running."""

    path: Path
    report: dict[str, Any] | None = None
    error: str | None = None
    recorded: bool = False

    @property
    def match(self) -> bool:
        return self.report is not None and self.report["match"] is True


def simulate_image(network: Packed, image: Array, settings: Settings, code: str) -> dict[str, Any]:
    require_same_code(code)
    return simulate_with(network.unpack(), image, replace(settings, jobs=1)).to_json()


def run_regression(
    network: Network,
    paths: Sequence[Path],
    settings: Settings,
    *,
    scheduler: str | None = None,
    record: Path | None = None,
    fresh: bool = False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Outcome]:
    """An outcome for each of ``paths``, in order, from local processes or the Dask ``scheduler``.

    Images that ``record`` (by default a file in the cache) has are not run again, unless ``fresh``.
    """
    check_fits(network, settings)
    key = run_key(network, settings)
    with (
        Journal.open(record or default_journal_path(key, paths[0].parent)) as journal,
        open_executor(min(settings.jobs, len(paths)), scheduler) as (executor, slots, share),
    ):
        shared_network = None
        dispatch = _Dispatch(journal, lambda done: on_progress(done, len(paths)))
        for path in paths:
            try:
                image = read_input(path, network)
            except (Macc9Error, OSError) as error:
                dispatch.settle(Outcome(path, error=str(error)))
                continue
            image_key = content_key(key, path.name, image)
            if image_key in journal.reports and not fresh:
                dispatch.settle(Outcome(path, journal.reports[image_key], recorded=True))
                continue
            if shared_network is None:
                shared_network = share(network)
            job = executor.submit(simulate_image, shared_network, image, settings, code_key())
            dispatch.running[job] = path, image_key
            # Enough to keep every worker busy, and few enough that memory stays flat.
            while len(dispatch.running) >= 2 * max(slots(), 1):
                dispatch.collect_finished()
        while dispatch.running:
            dispatch.collect_finished()
    return [dispatch.outcomes[path] for path in paths]


@dataclass
class _Dispatch:
    journal: Journal
    on_progress: Callable[[int], None]
    running: dict[Future[dict[str, Any]], tuple[Path, str]] = field(default_factory=dict)
    outcomes: dict[Path, Outcome] = field(default_factory=dict)

    def settle(self, outcome: Outcome) -> None:
        self.outcomes[outcome.path] = outcome
        self.on_progress(len(self.outcomes))

    def collect_finished(self) -> None:
        for job in wait(self.running, RECOUNT_SECONDS, FIRST_COMPLETED).done:
            self._collect(job, *self.running.pop(job))

    def _collect(self, job: Future[dict[str, Any]], path: Path, key: str) -> None:
        error = BrokenExecutor() if job.cancelled() else job.exception()
        if error is None:
            self.journal.add(key, path.name, job.result())
            self.settle(Outcome(path, job.result()))
        elif isinstance(error, BrokenExecutor):
            raise error
        else:
            # A cluster reports lost workers and missing packages with exceptions of its own.
            self.settle(Outcome(path, error=str(error) if isinstance(error, Macc9Error) else repr(error)))
