from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..model_choice import ModelChoice, with_progress
from ..options import FILE, OUTPUT, json_option, model_options
from ..output import print_json, print_table, say

if TYPE_CHECKING:
    from ...golden.quantization.report import LayerReport

MAX_REPORT_INPUTS = 16
NOTABLE_SATURATION = 0.05
HEADINGS = (
    ">layer", "kind", "format", ">min", ">max", ">SNR dB", ">own dB", ">saturated", ">acc worst", ">acc seen",
)  # fmt: skip


@click.command("quantize")
@model_options()
@click.option("-o", "--output", type=OUTPUT, required=True, metavar="FILE.m9", help="The model to write.")
@click.option(
    "--layer",
    "overrides",
    multiple=True,
    metavar="LAYERS[:ROLE]=FORMAT",
    help="Override formats: 0-2=int16, conv1=float32, 5:weights=int4. ROLE is data, weights or acc.",
)
@click.option(
    "--requantize",
    type=click.Choice(["multiplier", "shift"]),
    default="multiplier",
    show_default=True,
    help="shift gives per-layer Q formats, and turns the next three defaults round.",
)
@click.option(
    "--weight-scale",
    type=click.Choice(["channel", "tensor"]),
    help="A multiplier for each filter, or for each layer.  [default: channel]",
)
@click.option("--zero-points/--symmetric", default=None, help="[default: zero points]")
@click.option(
    "--equalize/--no-equalize", default=None, help="Give each channel its own scale.  [default: on]"
)
@click.option(
    "--ranges",
    type=click.Choice(["minmax", "mse", "percentile"]),
    help="How far outliers are clipped.  [default: minmax, and mse below 8 bits]",
)
@click.option("--headroom", type=float, help="Widen each range by this factor.  [default: by the width]")
@click.option("--bias-correction/--no-bias-correction", default=True, help="Cancel the weights' mean error.")
@click.option("--names", type=FILE, help="Class names to keep in the file.  [default: those beside MODEL]")
@json_option
def command(model: ModelChoice, output: Path, names: Path | None, as_json: bool, **choices: Any) -> None:
    """Calibrate a model, write it as one fixed-point .m9 file, and report on each layer."""
    from ...golden import Macc9Error
    from ...golden.evaluation.classes import with_class_names
    from ...golden.quantization import is_quantized_file, save_quantized
    from ...golden.quantization.report import report

    if is_quantized_file(model.path):
        raise Macc9Error(f"{model.path}: expected a float model and its weights, found a quantised one")
    if not model.names_a_format:
        raise Macc9Error("expected --format with a fixed-point format, such as int8 or 'ap_fixed<16,6>'")
    if output.exists() and any(given and output.samefile(given) for given in (model.path, model.weights)):
        raise Macc9Error(f"{output}: expected a new file to write, found one of the model's own")
    original = with_class_names(model.read(), names)
    samples = model.samples(original)
    # yolo2_light's rules take no calibration, but its report still needs pictures.
    chosen = replace(model, calibrate=None) if model.is_light_int8 else model
    quantized = chosen.convert(original, **choices)
    measured = samples[:: max(1, -(-len(samples) // MAX_REPORT_INPUTS))]
    rows = report(original, quantized, with_progress(measured, "Measuring"))
    save_quantized(quantized, output)

    if as_json:
        print_json(
            {
                "output": output,
                "arithmetic": quantized.arithmetic,
                "calibration_inputs": len(samples),
                "measured_inputs": len(measured),
                "layers": [asdict(row) for row in rows],
            }
        )
    else:
        print_table(HEADINGS, map(_cells, rows))
    _warn(rows)
    basis = (
        f"measured on {len(measured)} of {len(samples)} inputs"
        if samples
        else "add --calibrate IMAGES to measure it"
    )
    say(f"Wrote {output} ({output.stat().st_size:,} bytes); {basis}.")


def _cells(row: LayerReport) -> list[object]:
    def shown(value: float | None, form: str) -> str:
        return "" if value is None else format(value, form)

    other_weights = f" w:{row.weight_format}" if row.weight_format not in (None, row.format) else ""
    return [
        row.layer,
        row.kind,
        row.format + other_weights,
        *(shown(end, ".4g") for end in row.range or (None, None)),
        shown(row.snr_db, ".1f"),
        shown(row.own_snr_db, ".1f"),
        shown(row.saturated, ".3%"),
        shown(row.worst_case_bits, "d"),
        shown(row.observed_bits, "d"),
    ]


def _warn(rows: list[LayerReport]) -> None:
    from ...golden.errors import warn

    if short := [row for row in rows if (row.observed_bits or 0) > (row.accumulator_bits or 0)]:
        first = short[0]
        warn(
            f"the accumulator overflows in {len(short)} layers, first in layer {first.layer}, which needs "
            f"{first.observed_bits} bits and has {first.accumulator_bits}; widen --acc-format"
        )
    worst = max(rows, key=lambda row: row.saturated or 0)
    if (worst.saturated or 0) > NOTABLE_SATURATION:
        warn(f"{worst.saturated:.0%} of the values of layer {worst.layer} do not fit {worst.format}")
