"""Verifying a design in one call."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...golden.checking.measuring.tolerance import Tolerance
from ...golden.files import StrPath
from ...golden.loading import load
from ...golden.network import Inputs, Network
from ..settings import DEFAULT_TIMEOUT
from ..toolchain import Simulator
from .design import Reading
from .designs.user_design import read_design
from .part import Part
from .ports.settings import Settings, merged, read_settings
from .result import Verification
from .verifying import Job, run_job


def readings_of(part: Part, table: Mapping[str, Any], simulator: str) -> list[Reading]:
    """Verilator has no X, so its registers start at random to show one that lacks a reset."""
    chosen = Simulator(simulator, random_init=simulator == "verilator")
    settings = Settings.of(table)
    if settings == Settings(top="engine"):
        from .designs.engine_design import engine_design

        return [Reading(engine_design(part, chosen))]
    return read_design(part, settings, chosen)


def verify(
    model: Network | StrPath,
    rtl: StrPath | Sequence[StrPath] = (),
    top: str | None = None,
    *,
    parameters: Mapping[str, object] | None = None,
    settings: Mapping[str, Any] | StrPath | None = None,
    layers: str | None = None,
    inputs: Inputs | None = None,
    simulator: str = "verilator",
    output: StrPath | None = None,
    replay: StrPath | None = None,
    seed: int = 1,
    atol: float = 0,
    rtol: float = 0,
    ulp: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
    scheduler: str | None = None,
) -> Verification:
    """Build the module ``top`` from the files ``rtl``, drive it, and check it against ``model``.

    The result is true if the design passed, so a test is ``assert verify(...)``. ``settings`` is a TOML
    file, or a dictionary with the same keys. ``layers`` is a list such as ``"0-1"``. ``inputs`` are those
    of the whole network, with a frame for each image; without them, the frames are made here. A failure
    leaves its waveform and its case in the folder ``output``, if there is one. ``replay`` runs such a case.
    ``scheduler`` is the address of a Dask cluster, whose workers then run the tests.
    """
    part = Part.of(model if isinstance(model, Network) else load(model), layers)
    table = read_settings(Path(settings)) if isinstance(settings, str | os.PathLike) else settings or {}
    given = {
        "rtl": [rtl] if isinstance(rtl, str | os.PathLike) else list(rtl),
        "top": top,
        "parameters": parameters,
    }
    job = Job(
        part=part,
        readings=readings_of(part, merged(table, {key: one for key, one in given.items() if one}), simulator),
        frames=() if inputs is None else part.frames_from("input", inputs),
        replay=None if replay is None else Path(replay),
        output=None if output is None else Path(output),
        seed=seed,
        timeout=timeout,
        scheduler=scheduler,
        tolerance=Tolerance(atol, rtol, ulp),
    )
    return run_job(job)
