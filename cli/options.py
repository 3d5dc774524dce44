"""Arguments and options that several commands share. Importing this file must stay cheap."""

import functools
import re
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from . import help_groups
from .help_groups import Command, group
from .model_choice import ModelChoice
from .paths import FILE, OUTPUT, PICTURES, TEXT_OR_FILE

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object on stdout.")
codes_option = click.option(
    "--codes", is_flag=True, help="Write a quantised network's integers instead of real values."
)
preset_option = click.option(
    "--preset", metavar="NAME", help="The int8 accelerator for a part: ecp5-85f or zynq-7020."
)
pes_option = click.option(
    "--pes", type=click.IntRange(min=1), help="The number of PEs.  [default: 8 in float32, else 16]"
)
fuse_option = click.option(
    "--fuse",
    is_flag=True,
    help="Run layers in groups on the accelerator. That is faster, but some layers are not written.",
)
units_option = click.option(
    "--units",
    metavar="LIST",
    help="The core's optional units: a list such as clamp,table; none; or auto for those that MODEL needs.  "
    "[default: auto; for Darknet and Caffe without --fuse, none]",
)
memory_rate_option = click.option(
    "--memory-rate",
    type=float,
    metavar="MB/S",
    help="The memory's rate, shared by reads and writes.  [default: as fast as the buses]",
)
clock_option = click.option(
    "--clock", type=float, default=100, show_default=True, metavar="MHZ", help="The accelerator's clock."
)


def _check_plot_name(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".svg", ".png", ".pdf"):
        raise click.BadParameter(f"{path.name} is not a type of plot. End the name in .svg, .png or .pdf")
    return path


plot_option = click.option(
    "--plot",
    type=OUTPUT,
    callback=_check_plot_name,
    metavar="FILE.svg",
    help="Draw the utilisation by layer.",
)


def input_option(*, required: bool = True, folder: bool = False) -> Callable[[Command], Command]:
    """``-i``, passed as the tuple ``input_paths``."""
    return click.option(
        "-i",
        "--input",
        "input_paths",
        type=PICTURES if folder else FILE,
        multiple=True,
        required=required,
        help=f"A picture, {'a folder of them, ' if folder else ''}or a .npy tensor used as it is. "
        "Repeat it for a network with several inputs.",
    )


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def _parse_shape(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    sizes = re.split(r"\s*[,xX*\s]\s*", text.strip("()[] "))
    if not all(re.fullmatch("0*[1-9][0-9]{0,8}", size) for size in sizes):
        raise click.BadParameter(f"{text!r} is not a shape such as 1,3,640,640 or 1x3x640x640")
    return tuple(map(int, sizes))


input_shape_option = click.option(
    "--input-shape",
    callback=_parse_shape,
    metavar="N,C,H,W",
    help="The input's sizes, if an ONNX or TFLite file leaves them open. Use the file's axis order.",
)
MODEL = [
    click.argument("path", metavar="MODEL", type=FILE),
    click.argument("weights", type=FILE, required=False),
    group(
        help_groups.MODEL,
        click.option(
            "--dialect",
            type=str.lower,
            metavar="NAME",
            help="The program or runtime to match. Darknet: yolo2_light, darknet, alexeyab. "
            "TFLite: tflite-micro, litert-reference, litert-optimized, xnnpack, single-rounding. "
            "ONNX: exact, unfused, avx2. QONNX: qonnx, exact.",
        ),
        click.option(
            "--order",
            type=_choice("direct", "gemm"),
            help="The order of float additions: direct as in the PE, or gemm as in Darknet and Caffe.  "
            "[default: direct]",
        ),
        input_shape_option,
        click.option(
            "--input-codes",
            is_flag=True,
            default=None,
            help="Take the numbers in a .npy input as integer codes, not as real values.  "
            "[default: only if the model's file has an integer input]",
        ),
        click.option(
            "--until",
            metavar="TENSOR",
            help="End an ONNX or TFLite model at this tensor, or at several: A,B,C.",
        ),
        click.option(
            "--random-weights",
            "weights_seed",
            type=click.IntRange(min=0),
            metavar="SEED",
            help="Use seeded random weights in place of WEIGHTS.",
        ),
        click.option(
            "--head",
            type=_choice("yolox", "yolov5", "yolov8", "pose", "end2end"),
            help="How an imported detector's output holds its boxes.  [default: by its shape]",
        ),
    ),
    group(
        help_groups.PICTURES,
        click.option(
            "--preprocess",
            type=_choice("bytes", "ultralytics", "yolox", "imagenet", "inception"),
            help="Prepare a picture as these models expect. The other options each change one step.",
        ),
        click.option(
            "--resize",
            type=_choice("stretch", "letterbox", "corner", "crop"),
            help="How a picture is fitted to the input.",
        ),
        click.option(
            "--pad-value", type=float, metavar="BYTE", help="The value that fills the border of a letterbox."
        ),
        click.option("--divisor", type=float, help="Divide a picture's bytes by this, before the mean."),
        click.option(
            "--mean",
            type=TEXT_OR_FILE,
            metavar="V,V,V|FILE",
            help="Subtract these channel means, or the mean in a .binaryproto or .npy file.",
        ),
        click.option("--std", metavar="V,V,V", help="Divide each channel by this, after the mean."),
        click.option("--scale", type=float, help="Multiply a picture's values by this, after the mean."),
        click.option(
            "--channel-order",
            type=_choice("rgb", "bgr"),
            help="The order of the colours.  [default: bgr for Caffe, else rgb]",
        ),
    ),
]
FORMAT_FIELDS = ("data_format", "weight_format", "acc_format", "bias_format", "leaky_slope", "calibrate")
FORMATS = group(
    help_groups.FORMATS,
    click.option(
        "--format",
        "data_format",
        metavar="FORMAT",
        help="The format of the data: float32, int4 to int16, uintN, 'ap_fixed<W,I,Q,O>', ap_ufixed, Q8.8 or "
        "yolo2_light-int8.  [default: float32]",
    ),
    click.option("--weight-format", metavar="FORMAT", help="The weights' format.  [default: as --format]"),
    click.option("--acc-format", metavar="FORMAT", help="The accumulator's format."),
    click.option(
        "--bias-format", metavar="FORMAT", help="The bias's format, with ap_fixed.  [default: as the weights]"
    ),
    click.option(
        "--leaky-slope", metavar="N/D", help="The slope of leaky ReLU in fixed point, such as 26/256 or 1/8."
    ),
    click.option(
        "--calibrate",
        type=PICTURES,
        metavar="IMAGES",
        help="Pictures on which to measure each layer's range.  [default: the input itself]",
    ),
)


def model_options(*, formats: bool = True) -> Callable[[Command], Command]:
    """MODEL, WEIGHTS and the options that say how to read them, passed as one ``model: ModelChoice``."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def collect(**given: Any) -> Any:
            own = [field.name for field in fields(ModelChoice)]
            taken = [name for name in own if formats or name not in FORMAT_FIELDS]
            return command(model=ModelChoice(**{name: given.pop(name) for name in taken}), **given)

        for option in reversed([*MODEL, FORMATS] if formats else MODEL):
            option(collect)
        return collect

    return decorate
