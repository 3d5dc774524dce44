"""What a user can choose about a training run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import Macc9Error
from ..files import StrPath
from ..quantization import Settings

LEAST = {"steps": 1, "snapshot_every": 1, "seed": 0, "rate": 0}


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The options of ``macc9 train``, which docs/training.md explains. None leaves a choice to the model.

    ``resume`` is True to insist on the snapshot of ``output``, and False to ignore it.
    ``preprocessing`` may set ``resize``, ``mean``, ``scale`` and ``channel_order``.
    With ``quantization``, the run fine-tunes in that arithmetic and writes an ``.m9``.
    Its own overrides win over those in ``layer_file``.
    """

    data: StrPath
    output: StrPath | None = None
    steps: int | None = None
    rate: float | None = None
    seed: int | None = None
    test_data: StrPath | None = None
    names: StrPath | None = None
    augment: bool = True
    clear: bool = False
    resume: bool | None = None
    snapshot_every: int | None = None
    dialect: str | None = None
    preprocessing: Mapping[str, Any] = field(default_factory=dict)
    quantization: Settings | None = None
    calibrate: StrPath | None = None
    layer_file: StrPath | None = None

    def __post_init__(self) -> None:
        for name, least in LEAST.items():
            if (value := getattr(self, name)) is not None and not least <= value < math.inf:
                raise Macc9Error(f"{name}: expected a finite number of at least {least}, found {value}")
