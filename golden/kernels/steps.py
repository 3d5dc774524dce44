"""A list of steps on a whole tensor."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..formats.steps import Bounds, Steps, run_steps
from ..geometry import Array


@dataclass(frozen=True, eq=False)
class StepKernel:
    steps: Steps

    def run(self, x: Array, bounds: Bounds, dtype: np.dtype[Any]) -> Array:
        """The steps on ``x``, whose values lie within ``bounds``, as ``dtype``."""
        return run_steps(self.steps, x).astype(dtype, copy=False)
