"""``macc9 verilog``"""

from pathlib import Path
from typing import Any

import click

from ..design_options import design_options
from ..help_groups import GroupedCommand
from ..options import json_option
from ..output import print_json, say
from ..paths import OUTPUT


@click.command("verilog", cls=GroupedCommand)
@design_options
@click.option("--name", metavar="MODULE", help="The top module's name.  [default: macc9_TOP]")
@click.option("-o", "--output", type=OUTPUT, required=True, metavar="FILE.v", help="The file to write.")
@json_option
def command(name: str | None, output: Path, as_json: bool, **choices: Any) -> None:
    """Write the Verilog of the PE, the engine or the accelerator.

    With a MODEL it is the build that `sim`, `info` and `export` use for it: in its formats, and with the
    optional units that it needs.

    \b
    Examples:
      macc9 verilog --preset ecp5-85f -o core.v
      macc9 verilog net.tflite --preset zynq-7020 --fuse -o core.v
      macc9 verilog --top pe --format 'ap_fixed<16,6>' -o pe.v
    """
    from ...golden.files import atomic_path
    from ...hw.designs import choose_design

    design = choose_design(**choices)
    module = design.module if name is None else name
    with atomic_path(output) as scratch:
        scratch.write_text(design.verilog(module), encoding="utf-8", newline="\n")
    say(f"Wrote {output}: module {module}, the {design.describe()}.")
    if as_json:
        print_json({"output": output, "top": design.top, "module": module, "hardware": design.describe()})
