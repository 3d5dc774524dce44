"""A whole run: choosing the job, resuming, the loop, and its files."""

import hashlib
import tempfile
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from ..detection.names import data_entry
from ..errors import Macc9Error, warn
from ..files import StrPath
from .descent.trainer import DivergenceError
from .job import Job
from .job_choice import open_job
from .log import Log, draw_curve, write_table
from .options import TrainingOptions
from .snapshots import Snapshot, read_snapshot, snapshot_path, write_snapshot

Item = TypeVar("Item")

SNAPSHOT_STEPS, SNAPSHOT_SECONDS = 100, 60
# A finished run forgets its command, so that giving that again trains again.
FINISHED = ""


class Monitor:
    """Watches a run. This one shows nothing and never stops it; override what you need."""

    def note(self, text: str) -> None:
        """Something that the user should know, such as where the run starts."""

    def line(self, text: str) -> None:
        """A progress line in the manner of Darknet or Caffe."""

    def calibrating(self, samples: Collection[Item], title: str) -> Iterable[Item]:
        return samples

    def step(self, log: Log, steps: int) -> bool:
        """Called before the first of ``steps`` and after each. True asks for a snapshot and an end."""
        return False


@dataclass(frozen=True)
class TrainingResult:
    """``files`` are all that was written beside ``output``. ``complete`` is False if it was stopped."""

    output: Path
    files: list[Path]
    log: Log
    complete: bool


def _command_hash(job: Job, options: TrainingOptions) -> str:
    """Equal for two runs that take the same path, as far as the data's name tells."""
    same = replace(options, data=Path(options.data).resolve(), output=None, resume=None, snapshot_every=None)
    # Steps set only the end, but they shape fine-tuning's rate, and in place they may mean "so many more".
    if options.quantization is None and not job.is_in_place:
        same = replace(same, steps=None)
    digest, state = hashlib.sha256(repr(same).encode()), job.trainer.state
    for path in job.model_files:
        digest.update(path.read_bytes())
    # A run in place has replaced the weights that it started from.
    if not job.is_in_place:
        digest.update(str(state.seen).encode())
        for array in state.arrays.values():
            digest.update(array.tobytes())
    return digest.hexdigest()


@dataclass
class _Run:
    job: Job
    options: TrainingOptions
    monitor: Monitor
    log: Log
    command: str
    saved_step: int | None = None
    saved_time: float = field(default_factory=time.monotonic)
    files: list[Path] = field(default_factory=list)

    def resume(self) -> None:
        path, trainer, insist = snapshot_path(self.job.output), self.job.trainer, self.options.resume
        if insist is False or not (insist or path.is_file()):
            return
        if not path.is_file():
            raise Macc9Error(f"{path}: there is no snapshot to resume from. Leave out --resume")
        snapshot = read_snapshot(path)
        if not (insist or snapshot.command == self.command):
            if snapshot.command == FINISHED or self.job.is_in_place:
                return
            raise Macc9Error(
                f"{path} holds {len(snapshot.log.loss)} steps of an unfinished run with other settings. Add "
                "--resume to continue it, or --restart to discard it"
            )
        if not snapshot.fits(trainer):
            raise Macc9Error(
                f"{path} is the snapshot of another network or update rule. Add --restart, or choose "
                "another -o"
            )
        made, asked = len(snapshot.log.loss), self.options.steps
        if asked is not None and asked < made:
            raise Macc9Error(
                f"{path} already holds {made} steps, more than the {asked} that you asked for. Raise "
                "--steps, or add --restart"
            )
        trainer.state.restore(snapshot.state)
        self.log, self.saved_step = snapshot.log, trainer.finished
        self.monitor.note(f"Resuming after step {trainer.finished}, from {path}; --restart starts again.")

    def save(self, *, leaving: bool, complete: bool = False) -> None:
        job, trainer = self.job, self.job.trainer
        trainer.check()
        job.write_output()
        extras = job.write_extras(leaving=leaving)
        table, snapshot = Path(f"{job.output}.loss.csv"), snapshot_path(job.output)
        write_table(table, self.log)
        command = FINISHED if complete else self.command
        write_snapshot(snapshot, Snapshot(trainer.state, self.log, trainer.recipe.rule.name, command))
        self.files = list(dict.fromkeys([snapshot, table, *self.files, *extras]))
        self.saved_step, self.saved_time = trainer.finished, time.monotonic()

    @property
    def snapshot_is_due(self) -> bool:
        steps, every = len(self.log.loss), self.options.snapshot_every
        if every:
            return steps % every == 0
        # Each snapshot holds the whole log, so they thin out as that grows.
        unsaved = self.job.trainer.finished - (self.saved_step or self.log.first_step)
        return (
            unsaved >= max(SNAPSHOT_STEPS, steps // 10)
            or time.monotonic() - self.saved_time > SNAPSHOT_SECONDS
        )

    def test(self, *, at_end: bool) -> None:
        for results in self.job.test(at_end=at_end):
            self.log.tests.append(results)
            figures = ", ".join(f"{name} = {value:g}" for name, value in results.items() if name != "iter")
            self.monitor.line(f"Iteration {results['iter']}, test: {figures}")

    def step(self) -> None:
        start, log = time.monotonic(), self.log
        step = self.job.trainer.step()
        log.loss.append(step.loss)
        log.learning_rate.append(step.rate)
        log.smoothed_loss.append(self.job.smoothed(log))
        for line in self.job.lines(step, log.smoothed_loss[-1], time.monotonic() - start):
            self.monitor.line(line)

    def until(self, last: int) -> bool:
        """Whether it got there."""
        trainer, steps = self.job.trainer, last - self.log.first_step
        self.monitor.step(self.log, steps)
        while trainer.finished < last:
            self.test(at_end=False)
            self.step()
            if self.monitor.step(self.log, steps) and trainer.finished < last:
                self.save(leaving=True)
                return False
            if trainer.finished < last and (self.job.snapshot_is_due or self.snapshot_is_due):
                self.save(leaving=False)
        self.save(leaving=True, complete=True)
        self.test(at_end=True)
        return True

    def draw(self) -> None:
        self.files.append(Path(f"{self.job.output}.loss.png"))
        draw_curve(self.files[-1], self.log)


def _check_output(job: Job, data: StrPath) -> None:
    """Before hours are spent. Only weights that a run of ours wrote may be trained in place."""
    output, inputs = job.output, [*job.model_files, data]
    if job.weights is not None and not snapshot_path(job.weights).is_file():
        inputs.append(job.weights)
    if output.exists() and (not output.is_file() or any(map(output.samefile, inputs))):
        problem = "would overwrite an input" if output.is_file() else "is a folder or a device"
        raise Macc9Error(f"{output} {problem}. Give the output another name")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output.parent).close()
    except OSError as error:
        raise Macc9Error(f"{output} cannot be written ({error.strerror}). Choose another folder") from None


def _announce(job: Job, last: int, monitor: Monitor) -> None:
    model, recipe, start = job.model_files[0], job.trainer.recipe, job.trainer.finished
    if start and not any(map(recipe.schedule, (start, (start + last) // 2, last - 1))):
        warn(f"{model}: the learning rate is 0 after step {start}; --clear starts its schedule again")
    monitor.note(
        f"{model}: steps {start + 1} to {last}, in batches of {recipe.batch} "
        f"from {job.trainer.source.size:,} samples; {job.arithmetic}"
    )


def _through_data_file(options: TrainingOptions) -> TrainingOptions:
    """Darknet's .data file names the list of pictures, and may name the classes."""
    path = Path(options.data)
    if path.suffix.lower() != ".data" or path.is_dir():
        return options
    if options.names is None:
        with suppress(Macc9Error):
            options = replace(options, names=data_entry(path, "names"))
    return replace(options, data=data_entry(path, "train"))


def train(
    model: StrPath, weights: StrPath | None, options: TrainingOptions, monitor: Monitor | None = None
) -> TrainingResult:
    """Train a cfg, a solver prototxt or a net's prototxt, from ``weights`` or from random ones.

    Raises :class:`DivergenceError` if the loss runs away, which leaves the last good snapshot.
    """
    monitor, options = monitor or Monitor(), _through_data_file(options)
    job = open_job(Path(model), None if weights is None else Path(weights), options, monitor.calibrating)
    _check_output(job, options.data)
    trainer = job.trainer
    run = _Run(job, options, monitor, Log(trainer.finished), _command_hash(job, options))
    run.resume()
    last = job.last_step(run.log.first_step, options.steps)
    if job.weights is not None and job.may_replace(job.weights, last):
        raise Macc9Error(f"{job.weights} would be replaced by a snapshot of this run. Choose another -o")
    if last > trainer.finished:
        _announce(job, last, monitor)
    try:
        complete = run.until(last)
    except DivergenceError as error:
        if run.log.loss:
            run.draw()
        kept = f"{job.output} holds step {run.saved_step}" if run.saved_step else "no weights were written"
        advice = "Try a lower --rate" + (", with --resume or --restart" if run.saved_step else "")
        raise DivergenceError(f"{error}; {kept}. {advice}.") from None
    run.draw()
    return TrainingResult(job.output, run.files, run.log, complete)
