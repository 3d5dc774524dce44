"""Handing out one job for each image, and collecting the reports."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...golden.errors import Macc9Error
from ...golden.images import read_input
from ...golden.network import Array, Network
from ..network import simulate_with
from ..settings import Settings
from .journal import Journal, content_key


@dataclass(frozen=True)
class Outcome:
    """One image: the ``report`` of ``Simulation.to_json``, or the ``error`` that kept it from running."""

    image: str
    report: dict[str, Any] | None = None
    error: str | None = None
    recorded: bool = False

    @property
    def match(self) -> bool:
        return self.report is not None and self.report["match"] is True


def simulate_image(network: Network, image: Array, settings: Settings) -> dict[str, Any]:
    return simulate_with(network, image, replace(settings, jobs=1)).to_json()


def run_regression(
    network: Network,
    paths: Sequence[Path],
    settings: Settings,
    *,
    executor: Executor,
    in_flight: int,
    journal: Journal,
    key: str,
    fresh: bool = False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Outcome]:
    """An outcome for each of ``paths``, in order. At most ``in_flight`` images are in memory at once.

    ``key`` is the :func:`run_key`. With ``fresh``, images that the journal has are run again.
    """
    outcomes: dict[Path, Outcome] = {}
    running: dict[Future[dict[str, Any]], tuple[Path, str]] = {}

    def settle(path: Path, outcome: Outcome) -> None:
        outcomes[path] = outcome
        on_progress(len(outcomes), len(paths))

    def collect() -> None:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            path, image_key = running.pop(future)
            try:
                report = future.result()
            except BrokenExecutor:
                raise
            except Exception as error:
                # A cluster reports lost workers and missing packages with exceptions of its own.
                message = str(error) if isinstance(error, Macc9Error) else repr(error)
                settle(path, Outcome(path.name, error=message))
            else:
                journal.add(image_key, path.name, report)
                settle(path, Outcome(path.name, report))

    try:
        for path in paths:
            try:
                image = read_input(path, network)
            except (Macc9Error, OSError) as error:
                settle(path, Outcome(path.name, error=str(error)))
                continue
            image_key = content_key(key, path.name, image)
            if image_key in journal.reports and not fresh:
                settle(path, Outcome(path.name, journal.reports[image_key], recorded=True))
                continue
            running[executor.submit(simulate_image, network, image, settings)] = path, image_key
            if len(running) >= in_flight:
                collect()
        while running:
            collect()
    except BrokenExecutor:
        raise Macc9Error(
            "a worker process died. Finished images are recorded: run again to continue"
        ) from None
    return [outcomes[path] for path in paths]
