"""Per-layer formats and the choice of scales, for the commands that write a .m9."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from .help_groups import SCALES, Command, group
from .model_choice import ModelChoice
from .paths import FILE

if TYPE_CHECKING:
    from ..golden import Network

OPTIONS = [
    click.option(
        "--layer",
        "overrides",
        multiple=True,
        metavar="LAYERS[:ROLE]=FORMAT",
        help="Give some layers another format: 0-2=int16, conv1=float32, 5:weights=int4. "
        "ROLE is data, weights or acc.",
    ),
    click.option("--layer-file", type=FILE, help="A file with one --layer setting on each line."),
    click.option(
        "--requantize",
        type=click.Choice(["multiplier", "shift"]),
        help="Scale with a multiplier, or with a shift only. shift gives each layer a Q format, "
        "and reverses the next three defaults.  [default: multiplier]",
    ),
    click.option(
        "--weight-scale",
        type=click.Choice(["channel", "tensor"]),
        help="A multiplier for each filter, or for each layer.  [default: channel]",
    ),
    click.option(
        "--zero-points/--symmetric",
        default=None,
        help="Let a code other than 0 mean zero.  [default: zero points]",
    ),
    click.option(
        "--equalize/--no-equalize", default=None, help="Give each channel its own scale.  [default: on]"
    ),
    click.option(
        "--ranges",
        type=click.Choice(["minmax", "mse", "percentile"]),
        help="How far outliers are clipped.  [default: minmax, and mse below 8 bits]",
    ),
    click.option("--headroom", type=float, help="Widen each range by this factor.  [default: by the width]"),
    click.option(
        "--bias-correction/--no-bias-correction",
        default=None,
        help="Cancel the weights' mean error.  [default: on]",
    ),
]


def quantization_options(command: Command) -> Command:
    """The command takes these as ``**options``, for :func:`chosen`."""
    return group(SCALES, *OPTIONS)(command)


def chosen(options: Mapping[str, Any], model: ModelChoice, network: Network) -> dict[str, Any]:
    """The options that were given, as fields of ``Settings``. ``--layer`` wins over ``--layer-file``."""
    from ..golden.quantization.settings import read_overrides

    choices = {name: value for name, value in options.items() if value not in (None, ())}
    if choices and (model.is_light_int8 or not model.names_a_format):
        raise click.UsageError(
            "--layer and the options that choose scales need an intN or ap_fixed format. "
            "Add one, such as --format int8"
        )
    if path := choices.pop("layer_file", None):
        choices["overrides"] = read_overrides(path, network, model.settings()) + choices.get("overrides", ())
    return choices
