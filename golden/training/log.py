"""The record of a run, and its loss curve."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

from ..files import atomic_path


@dataclass
class Log:
    """Each list of numbers has one for each step after ``first_step``.

    Each of ``tests`` has the ``iter`` at which a Caffe test net ran, and its outputs by name.
    """

    first_step: int
    loss: list[float] = field(default_factory=list)
    smoothed_loss: list[float] = field(default_factory=list)
    learning_rate: list[float] = field(default_factory=list)
    tests: list[dict[str, float]] = field(default_factory=list)

    @property
    def step_numbers(self) -> range:
        return range(self.first_step + 1, self.first_step + len(self.loss) + 1)


def write_table(path: Path, log: Log) -> None:
    with atomic_path(path) as scratch, scratch.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["step", "loss", "smoothed_loss", "learning_rate"])
        for step, *values in zip(
            log.step_numbers, log.loss, log.smoothed_loss, log.learning_rate, strict=True
        ):
            table.writerow([step, *(f"{value:.7g}" for value in values)])


def draw_curve(path: Path, log: Log) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogFormatter, MaxNLocator

    figure = Figure(figsize=(8, 5))
    spacing = {"left": 0.12, "right": 0.97, "top": 0.96, "bottom": 0.1, "hspace": 0.08}
    losses, rates = figure.subplots(2, sharex=True, height_ratios=(3, 1), gridspec_kw=spacing)
    steps, marker = log.step_numbers, "." if len(log.loss) < 50 else ""
    losses.plot(steps, log.loss, color="tab:blue", alpha=0.3, linewidth=0.8, marker=marker, label="each step")
    losses.plot(steps, log.smoothed_loss, color="tab:blue", label="smoothed")
    if tests := [(test["iter"], test["loss"]) for test in log.tests if "loss" in test]:
        losses.plot(*zip(*tests, strict=True), "o--", color="tab:orange", label="test")
    if 0 < 10 * min(log.loss) < max(log.loss):
        losses.set_yscale("log")
        losses.yaxis.set_major_formatter("{x:g}")
        losses.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(0, 0)))
    losses.set(ylabel="loss")
    losses.legend()
    rates.plot(steps, log.learning_rate, color="tab:grey", marker=marker)
    rates.set(xlabel="step", ylabel="rate")
    rates.xaxis.set_major_locator(MaxNLocator(integer=True))
    for axes in (losses, rates):
        axes.grid(alpha=0.25)
    with atomic_path(path) as scratch:
        figure.savefig(scratch)
