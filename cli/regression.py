"""Running a folder of images on the RTL, and presenting the outcomes."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from ..golden import Macc9Error
from ..golden.images import read_inputs
from ..golden.network import Network
from ..golden.network.running import blank_inputs, with_batch
from ..sim.regression import Outcome
from .model_choice import ModelChoice
from .output import print_json, print_table, say
from .simulation import unchosen_note
from .verdict import ReportChoice

SAME_FOR_EVERY_IMAGE = {
    "utilization": 0.0,
    "rtl_layers": (),
    "host_layers": (),
    "unchosen_layers": (),
    "host_steps": {},
    "fused_layers": (),
}


def network_for(model: ModelChoice, paths: Sequence[Path]) -> Network:
    """One network for all images. Without ``--calibrate``, the first sets an integer format's ranges."""
    network = model.read()
    if len(network.inputs) > 1:
        raise Macc9Error(
            f"{model.path} has {len(network.inputs)} inputs, so it cannot run on a folder. Give each input "
            "with its own -i"
        )
    network = with_batch(network, blank_inputs(network, 1))
    first = None
    for path in paths:
        with suppress(Macc9Error, OSError):
            first = read_inputs([path], network)
            break
    return model.convert(network, first)


def present(outcomes: Sequence[Outcome], *, as_json: bool, reporting: ReportChoice) -> None:
    """One summary. Exits with 2 if an image could not run, and otherwise with 1 if one differs."""
    if recorded := sum(outcome.recorded for outcome in outcomes):
        say(f"{recorded} of {len(outcomes)} images were finished earlier. --fresh runs them again.")
    reporting.write_junit({one.path.name: one.report or one.error or "" for one in outcomes})
    totals = _totals(outcomes)
    if as_json:
        print_json(totals)
    else:
        _print(outcomes, totals)
    if not totals["match"]:
        raise click.exceptions.Exit(2 if totals["errors"] else 1)


def _totals(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    reports = [outcome.report for outcome in outcomes if outcome.report]
    wrong = next((outcome for outcome in outcomes if outcome.report and not outcome.match), None)
    shared = {
        key: reports[0].get(key, empty) if reports else empty for key, empty in SAME_FOR_EVERY_IMAGE.items()
    }
    return {
        "match": all(outcome.match for outcome in outcomes),
        "first_mismatch": wrong
        and wrong.report
        and {"image": wrong.path.name, **wrong.report["first_mismatch"]},
        "cycles": sum(report["cycles"] for report in reports),
        **shared,
        "passed": sum(outcome.match for outcome in outcomes),
        "failed": sum(not report["match"] for report in reports),
        "errors": len(outcomes) - len(reports),
        "images": [
            {
                "image": outcome.path.name,
                "match": outcome.match,
                "first_mismatch": outcome.report and outcome.report["first_mismatch"],
                "error": outcome.error,
                "recorded": outcome.recorded,
            }
            for outcome in outcomes
        ],
    }


def _status(outcome: Outcome) -> str:
    if outcome.report is None:
        return f"error: {outcome.error}"
    first = outcome.report["first_mismatch"]
    status = "ok" if outcome.match else f"layer {first['layer']} is wrong: {first['cause']}"
    return f"{status} (recorded earlier)" if outcome.recorded else status


def _print(outcomes: Sequence[Outcome], totals: dict[str, Any]) -> None:
    print_table(
        ("image", ">cycles", "result"),
        (
            (one.path.name, f"{one.report['cycles']:,}" if one.report else "", _status(one))
            for one in outcomes
        ),
    )
    on_host = [str(label) for label in totals["host_layers"] if label not in totals["unchosen_layers"]]
    if on_host:
        click.echo(f"\nOn the host, so not verified: {', '.join(on_host)}.")
    if fused := [str(each["layer"]) for each in totals["fused_layers"]]:
        click.echo(f"\nChecked only through a fused result: {', '.join(fused)}.")
    for part in dict.fromkeys(totals["host_steps"].values()):
        names = [name for name, own in totals["host_steps"].items() if own == part]
        click.echo(f"\nIn RTL, except for the {part} on the host: {', '.join(names)}.")
    for note in unchosen_note(totals["unchosen_layers"]):
        click.echo(f"\n{note}")
    counts = f"{totals['passed']} of {len(outcomes)} images match"
    if totals["match"]:
        click.secho(f"\nCheck done! {counts}.", fg="green", bold=True)
    else:
        rest = f"{totals['failed']} differ, {totals['errors']} could not run"
        click.secho(f"\nCheck error! {counts}; {rest}.", fg="red", bold=True)
