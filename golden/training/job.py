"""What a run needs beside the trainer: a program's files, progress lines and tests."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import Macc9Error
from ..evaluation.classes import with_class_names
from ..images.preprocessing import with_preprocessing
from ..network import Network
from .descent.trainer import Step, Trainer
from .log import Log
from .losses.loss import Loss
from .options import TrainingOptions
from .samples.sources import class_names

KEPT_AVERAGE = 0.9


@dataclass(kw_only=True, eq=False)
class Job(ABC):
    """``trainer`` is at the start of the run. ``model_files`` are the text files that describe it.

    ``weights`` is the file that its first weights came from.
    """

    trainer: Trainer
    output: Path
    model_files: Sequence[Path]
    weights: Path | None

    @abstractmethod
    def last_step(self, first: int, steps: int | None) -> int:
        """Where a run ends that starts after step ``first``, if the user asks for ``steps``."""

    @abstractmethod
    def write_output(self) -> None: ...

    @property
    def arithmetic(self) -> str:
        return str(replace(self.trainer.network.numerics, order=None))

    def fused(self, network: Network) -> Network:
        """``network`` in the layers that hardware runs."""
        return network

    def write_extras(self, *, leaving: bool) -> list[Path]:
        """Write the program's own snapshot files, if they are due at this step."""
        return []

    def may_replace(self, path: Path, last: int) -> bool:
        """Whether :meth:`write_extras` could write ``path`` by step ``last``."""
        return False

    @property
    def is_in_place(self) -> bool:
        return self.weights is not None and self.weights.resolve() == self.output.resolve()

    @property
    def snapshot_is_due(self) -> bool:
        return False

    def test(self, *, at_end: bool) -> list[dict[str, float]]:
        """The results of the tests that are due between two steps."""
        return []

    def smoothed(self, log: Log) -> float:
        """The loss to show for the log's last step."""
        before = log.smoothed_loss[-1] if log.smoothed_loss else log.loss[-1]
        return KEPT_AVERAGE * before + (1 - KEPT_AVERAGE) * log.loss[-1]

    def lines(self, step: Step, smoothed: float, seconds: float) -> list[str]:
        """Darknet's progress lines, which its users' scripts parse."""
        summaries = [score.summary for scores in step.scores for score in scores if score.summary]
        images = step.number * self.trainer.recipe.batch
        figures = f"{step.loss:f}, {smoothed:f} avg, {step.rate:f} rate, {seconds:f} seconds"
        return [*summaries, f"{step.number}: {figures}, {images} images"]


def planned_end(place: object, key: str, end: int, first: int) -> int:
    """``end``, which ``key`` sets, if there are steps left before it."""
    if end <= first:
        raise Macc9Error(
            f"{place} {key}: it is {end}, but {first} steps are already made. Raise it, or give --steps"
        )
    return end


def as_chosen(network: Network, loss: Loss, options: TrainingOptions) -> Network:
    """``network`` with the user's class names and preprocessing."""
    network = with_preprocessing(with_class_names(network, options.names), **options.preprocessing)
    return replace(network, class_names=class_names(options.data, network, loss))
