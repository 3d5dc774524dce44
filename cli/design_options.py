"""The options that pick a piece of hardware, shared by ``verilog`` and ``synth``."""

import click

from .help_groups import Command
from .options import pes_option

_OPTIONS = [
    click.option(
        "--top",
        type=click.Choice(("pe", "engine", "accelerator"), case_sensitive=False),
        help="The piece of hardware.  [default: engine; with a preset, accelerator]",
    ),
    click.option("--preset", metavar="NAME", help="The int8 build for a part: ecp5-85f or zynq-7020."),
    click.option(
        "--format",
        metavar="FORMAT",
        help="float32, int4 to int16 or 'ap_fixed<W,I,Q,O>'.  [default: float32; for the accelerator, int8]",
    ),
    click.option("--weight-format", metavar="FORMAT", help="The weights' format.  [default: as --format]"),
    click.option("--acc-format", metavar="FORMAT", help="The accumulator's format."),
    pes_option,
    click.option("--line", type=int, metavar="VALUES", help="Length of the line buffers, a power of two."),
]


def design_options(command: Command) -> Command:
    """They arrive as the keywords of ``choose_design``."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
