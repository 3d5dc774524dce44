from __future__ import annotations

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..help_groups import GroupedCommand
from ..model_choice import ModelChoice, with_progress
from ..options import input_option, json_option, model_options
from ..output import print_json, print_table, say
from ..paths import FILE, OUTPUT
from ..quantization_options import chosen, quantization_options

if TYPE_CHECKING:
    from ...golden.quantization import LayerReport

MAX_REPORT_INPUTS = 32
NOTABLE_SATURATION = 0.05
LOST_BELOW_DB = 3
HEADINGS = (
    ">layer", "kind", "format", ">step", ">zero", ">min", ">max", ">SNR dB", ">own dB", ">saturated",
    ">acc worst", ">acc seen",
)  # fmt: skip


@click.command("quantize", cls=GroupedCommand)
@model_options()
@input_option(required=False)
@click.option("-o", "--output", type=OUTPUT, required=True, metavar="FILE.m9", help="The model to write.")
@quantization_options
@click.option("--names", type=FILE, help="Class names to keep in the file.  [default: those beside MODEL]")
@json_option
def command(
    model: ModelChoice,
    input_paths: tuple[Path, ...],
    output: Path,
    names: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Calibrate a model, write it as one fixed-point .m9 file, and report on each layer.

    With -i instead of --calibrate, it calibrates on that one input, as other commands do with --format.

    \b
    Examples:
      macc9 quantize net.cfg net.weights --format int8 --calibrate pictures -o net.m9
      macc9 quantize net.onnx --format 'ap_fixed<16,6>' -o net.m9
    """
    from ...golden.evaluation import with_class_names
    from ...golden.quantization import report_layers
    from ...golden.readers.m9 import save_quantized

    _check_options(model, input_paths, output)
    original = with_class_names(model.read(), names)
    inputs = model.inputs(input_paths, original) if input_paths else None
    samples = model.samples(original, inputs)
    quantized = model.convert(original, inputs, **chosen(options, model, original))
    measured = samples[:: math.ceil(len(samples) / MAX_REPORT_INPUTS) or 1]
    rows = report_layers(original, quantized, with_progress(measured, "Measuring"))
    save_quantized(quantized, output)

    if as_json:
        counts = {"calibration_inputs": len(samples), "measured_inputs": len(measured)}
        print_json(
            {
                "output": output,
                "arithmetic": quantized.arithmetic,
                **counts,
                "layers": list(map(asdict, rows)),
            }
        )
    else:
        print_table(HEADINGS, map(_cells, rows))
    _remark_on(rows)
    basis = (
        f"measured on {len(measured)} of {len(samples)} inputs"
        if samples
        else "add --calibrate IMAGES to measure it"
    )
    say(f"Wrote {output} ({output.stat().st_size:,} bytes); {basis}.")


def _check_options(model: ModelChoice, input_paths: tuple[Path, ...], output: Path) -> None:
    from ...golden import Macc9Error
    from ...golden.readers.m9 import is_quantized_file
    from ...golden.readers.table import FILE_SUFFIXES

    if is_quantized_file(model.path):
        raise Macc9Error(f"{model.path} is already quantised. Give the float model and its weights instead")
    if not model.names_a_format:
        if model.read(needs_weights=False).is_quantized:
            raise Macc9Error(f"{model.path} is already quantised. Give it to the other commands as it is")
        raise Macc9Error(
            "quantize needs a fixed-point format. Add --format int8 or --format 'ap_fixed<16,6>'"
        )
    if model.calibrate and input_paths:
        raise Macc9Error("--calibrate and -i both give the calibration inputs. Leave one of them out")
    if output.suffix.lower() in FILE_SUFFIXES - {".m9"}:
        raise Macc9Error(f"{output} is the name of a float model. Use a name such as {output.stem}.m9")


def _step(scales: tuple[float, float] | None) -> str:
    if scales is None:
        return ""
    fraction, exponent = math.frexp(scales[1])
    largest = f"2^{exponent - 1}" if fraction == 0.5 else f"{scales[1]:.3g}"
    return largest if scales[0] == scales[1] else f"<={largest}"


def _cells(row: LayerReport) -> list[object]:
    def shown(value: float | None, form: str) -> str:
        return "" if value is None else format(value, form)

    other_weights = f" w:{row.weight_format}" if row.weight_format not in (None, row.format) else ""
    return [
        row.layer,
        row.kind.replace("convolutional", "conv"),
        row.format + other_weights,
        _step(row.scale),
        shown(row.zero_point, "d"),
        *(shown(end, ".4g") for end in row.range or (None, None)),
        shown(row.snr_db, ".1f"),
        shown(row.own_snr_db, ".1f"),
        shown(row.saturated, ".3%"),
        shown(row.worst_case_bits, "d"),
        shown(row.observed_bits, "d"),
    ]


def _remark_on(rows: list[LayerReport]) -> None:
    from ...golden.errors import warn

    if short := [row for row in rows if (row.observed_bits or 0) > (row.accumulator_bits or 0)]:
        first = short[0]
        warn(
            f"the accumulator overflows in {len(short)} layers, first in layer {first.layer}, which needs "
            f"{first.observed_bits} bits and has {first.accumulator_bits}; widen --acc-format"
        )
    drowned = (row for row in rows if row.own_snr_db is not None and row.own_snr_db < LOST_BELOW_DB)
    if lost := next((row for row in drowned if not row.clips_scores), None):
        weights = f" with {lost.weight_format} weights" if lost.weight_format else ""
        warn(
            f"layer {lost.layer} keeps almost none of its signal in {lost.format}{weights}; "
            "widen it with --layer"
        )
    notable = [row for row in rows if (row.saturated or 0) > NOTABLE_SATURATION]
    if meant := " and ".join(str(row.layer) for row in notable if row.clips_scores):
        say(f"Scores below 0.0001 are clipped on purpose, which shows as saturation in layer {meant}.")
    if others := [row for row in notable if not row.clips_scores]:
        worst = max(others, key=lambda row: row.saturated or 0)
        warn(f"{worst.saturated:.0%} of the values of layer {worst.layer} do not fit {worst.format}")
