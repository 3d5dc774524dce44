"""``macc9 doctor``"""

import click

from ..help_groups import GroupedCommand
from ..options import json_option
from ..output import print_json, print_table, say


@click.command("doctor", cls=GroupedCommand)
@click.option("--install", is_flag=True, help="Fetch Verilator now, if there is none new enough.")
@click.option("--trial/--no-trial", default=True, help="Build and run a counter on each simulator found.")
@click.option("--clean", is_flag=True, help="First delete the cached builds. Verilator stays.")
@json_option
def command(install: bool, trial: bool, clean: bool, as_json: bool) -> None:
    """Check the simulators and tools.

    The exit status is 2 if something that `sim` needs is broken.

    \b
    Example:
      macc9 doctor --install
    """
    from ...sim.toolchain.cache import delete_builds
    from ...sim.toolchain.health import examine, try_simulator
    from ...sim.toolchain.tools import require_verilator

    if clean:
        say(f"Deleted {delete_builds() / 1e6:.0f} MB of cached builds.")
    if install:
        require_verilator()
    findings = examine()
    if trial and all(finding.status != "broken" for finding in findings if finding.name != "verilator"):
        for name in [
            each.name for each in findings if each.name in ("verilator", "icarus") and each.status == "ok"
        ]:
            say(f"Trying {name}...")
            findings.append(try_simulator(name))
    healthy = all(finding.status != "broken" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "tools": [finding._asdict() for finding in findings]})
    else:
        print_table(("tool", "status", "detail"), findings)
    if not healthy:
        raise click.exceptions.Exit(2)
