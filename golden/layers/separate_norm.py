"""Darknet's batch norm as a layer of its own."""

from dataclasses import dataclass

import numpy as np

from ..network import Action, Array, Operation
from .activation import per_channel
from .batch_norm import BatchNorm


@dataclass(frozen=True, eq=False)
class SeparateNorm(Operation):
    """``norm(x) + bias``. With no bias it adds +0, which turns -0 into +0."""

    action = Action.NORMALIZE

    norm: BatchNorm
    bias: Array | None = None

    @property
    def kind(self) -> str:
        return "batchnorm"

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        return self.norm.apply(x) + (np.float32(0) if self.bias is None else per_channel(self.bias, x))
