"""Telling the user of optional units that a core was not given."""

from ..golden.network import Network
from ..hw.compiler import choose_accelerator
from .output import say


def mention_units(
    network: Network, preset: str | None, pes: int | None, fuse: bool, units: str | None
) -> None:
    if fuse or units is not None or network.numerics.is_imported:
        return
    if names := choose_accelerator(network, preset, pes, units="auto").engine.unit_names:
        say(f"This core has no optional units. With --units auto it gets {','.join(names)}, for this model.")
