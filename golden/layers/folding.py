"""The blobs that are hidden when several of Caffe's layers become one.

``Layer.hidden`` pairs each with a stage. ``biased`` and ``sum``, the values before the activation, are
stages of the fused layer in any format. ``convolved`` and ``normalized`` come before a batch norm or a
scale that now lives in the weights, so only a float network can work them out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..network import Array, Layer
from .activation import Activation
from .batch_norm import BatchNorm
from .convolution import Convolution, as_float_convolution

CONVOLVED, NORMALIZED, BIASED, SUMMED = "convolved", "normalized", "biased", "sum"


@dataclass(frozen=True, eq=False, kw_only=True)
class FoldedNorm(BatchNorm):
    """A batch norm from whose ``mean`` the convolution's ``own_bias`` has been subtracted."""

    own_bias: Array


def _up_to(layer: Layer, stage: str) -> Convolution | None:
    operation = as_float_convolution(layer.operation)
    if not (operation and isinstance(norm := operation.norm, FoldedNorm)):
        return None
    if stage == CONVOLVED:
        return replace(operation, norm=None, bias=norm.own_bias, activation=Activation())
    unscaled = replace(norm, scale=np.ones_like(norm.scale))
    return replace(operation, norm=unscaled, bias=np.zeros_like(operation.bias), activation=Activation())


def recover(layer: Layer, arguments: Sequence[Array]) -> dict[str, Array]:
    """The real values of the blobs hidden in ``layer`` that can be recovered from its ``arguments``."""
    found = {}
    for name, stage in layer.hidden:
        if stage == SUMMED and layer.operation.is_integer:
            # An integer sum's inputs share its encoding.
            found[name] = np.add(*map(layer.decode, arguments))
        elif stage in (BIASED, SUMMED):
            found[name] = layer.operation.stages(*arguments)[stage]
        elif operation := _up_to(layer, stage):
            found[name] = operation.forward(*arguments)
    return found


def unrecoverable(layers: Sequence[Layer]) -> list[str]:
    """The hidden blobs that :func:`recover` leaves out."""
    return [
        name
        for layer in layers
        for name, stage in layer.hidden
        if stage in (CONVOLVED, NORMALIZED) and _up_to(layer, stage) is None
    ]
