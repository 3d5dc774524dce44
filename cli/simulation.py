"""Presenting a simulation, and a regression of many."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import click

from ..sim.network import Simulation
from ..sim.regression import Outcome
from .output import print_table


def columns(simulation: Simulation) -> dict[str, dict[str, str]]:
    return {"cycles": {name: f"{cycles:,}" for name, cycles in simulation.layer_cycles.items()}}


def footer(simulation: Simulation) -> str:
    """The totals, and all that the host did, which the verdict does not cover."""
    groups: dict[str, list[str]] = defaultdict(list)
    for layer in simulation.network.layers:
        placement = simulation.placements[layer.name]
        if not placement.in_rtl:
            groups[f"On the host, so not verified ({placement.reason})"].append(f"{layer.label} {layer.kind}")
        elif placement.host_part:
            groups[f"In RTL, but for the {placement.host_part} on the host"].append(str(layer.label))
    totals = (
        f"{len(simulation.rtl_layers)} of {len(simulation.network.layers)} layers ran in RTL, on the "
        f"{simulation.hardware}: {simulation.cycles:,} cycles, {simulation.utilization:.1%} utilisation."
    )
    return "\n".join([totals, *(f"{title}: {', '.join(layers)}." for title, layers in groups.items())])


def regression_json(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    reports = [outcome.report for outcome in outcomes if outcome.report]
    wrong = next((outcome for outcome in outcomes if outcome.report and not outcome.match), None)
    shared = {
        key: reports[0][key] if reports else None for key in ("utilization", "rtl_layers", "host_layers")
    }
    return {
        "match": all(outcome.match for outcome in outcomes),
        "first_mismatch": wrong and wrong.report and {"image": wrong.image, **wrong.report["first_mismatch"]},
        "cycles": sum(report["cycles"] for report in reports),
        **shared,
        "passed": sum(outcome.match for outcome in outcomes),
        "failed": sum(not report["match"] for report in reports),
        "errors": len(outcomes) - len(reports),
        "images": [
            {
                "image": outcome.image,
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


def print_regression(outcomes: Sequence[Outcome]) -> None:
    print_table(
        ("image", ">cycles", "result"),
        ((one.image, f"{one.report['cycles']:,}" if one.report else "", _status(one)) for one in outcomes),
    )
    totals = regression_json(outcomes)
    if totals["host_layers"]:
        click.echo(f"\nOn the host, so not verified: {', '.join(map(str, totals['host_layers']))}.")
    counts = f"{totals['passed']} of {len(outcomes)} images match"
    if totals["match"]:
        click.secho(f"\nCheck done! {counts}.", fg="green", bold=True)
    else:
        rest = f"{totals['failed']} differ, {totals['errors']} could not run"
        click.secho(f"\nCheck error! {counts}; {rest}.", fg="red", bold=True)
