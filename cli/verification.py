"""Preparing a verification's model and inputs, and presenting what it found."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from ..golden.checking.reports.page import write_report
from ..golden.images import image_paths
from ..sim.verification.design import Frame
from ..sim.verification.part import Part
from ..sim.verification.result import Verification
from .model_choice import ModelChoice, with_progress
from .output import print_json, print_table, say
from .verdict import CHANNELS_SHOWN, ReportChoice

_COLOURS = {"passed": "green", "failed": "red"}


def load_part(model: ModelChoice, layers: str | None, paths: Sequence[Path]) -> tuple[Part, list[Frame]]:
    """Several paths are one frame if the model has several inputs, and else a frame each."""
    network = model.read()
    if not paths:
        return Part.of(model.convert(network), layers), []
    if len(network.inputs) > 1:
        inputs = model.inputs(paths, network)
        part = Part.of(model.convert(network, inputs), layers)
        return part, part.frames_from(paths[0].name, inputs)
    files = [file for path in paths for file in (image_paths(path) if path.is_dir() else [path])]
    part = Part.of(model.convert(network, model.inputs(files[:1], network)), layers)
    frames = (
        part.frames_from(file.name, model.inputs([file], part.network))
        for file in with_progress(files, "Reading")
    )
    return part, [frame for some in frames for frame in some]


def print_interface(lines: Sequence[tuple[str, str]]) -> None:
    width = max(len(name) for name, _ in lines) + 2
    for name, text in lines:
        click.echo(name.ljust(width) + text.replace("\n", "\n" + " " * width))
    click.echo()


def repeat_command(arguments: Sequence[str], case: Path) -> str:
    kept = [
        argument
        for before, argument in zip(["", *arguments], arguments, strict=False)
        if before != "--replay" and argument.partition("=")[0] != "--replay"
    ]
    return shlex.join(["macc9", "verify", *kept, "--replay", str(case)])


def present(found: Verification, arguments: Sequence[str], *, as_json: bool, reporting: ReportChoice) -> None:
    """Write and print it. Exit with 1 unless the design passed."""
    failure = found.failure
    command = repeat_command(arguments, failure.case) if failure and failure.case else None
    files = [f"Waveform: {failure.waveform}"] if failure and failure.waveform else []
    files += [f"To repeat it: {command}"] if command else []
    report = {**found.to_json(), "repeat": command}
    reporting.write_junit({found.design: report})
    if reporting.report:
        lines = [*(failure.lines() if failure else ()), *files, *found.scope()]
        write_report(found.as_result(), reporting.report, scope="\n".join(lines), sections=found.sections())
        say(f"Wrote {reporting.report}")
    if as_json:
        print_json(report)
    else:
        _print(found, files, explain=reporting.explain)
    if failure:
        raise click.exceptions.Exit(1)


def _print(found: Verification, files: Sequence[str], *, explain: bool) -> None:
    rows = [(*row[:-1], click.style(row[-1], fg=_COLOURS.get(row[-1]))) for row in found.test_rows()]
    print_table(("test", ">frames", ">clocks", "result"), rows)
    trace = found.result and found.result.trace
    paragraphs = [
        trace.lines(None if explain else CHANNELS_SHOWN) if trace else [],
        found.causes(),
        [*found.failure.lines(), *files] if found.failure else list(found.coverage_lines()),
        found.scope(),
    ]
    for lines in filter(None, paragraphs):
        click.echo("\n" + "\n".join(lines))
    click.secho("\n" + found.headline(), fg="green" if found.match else "red", bold=True)
