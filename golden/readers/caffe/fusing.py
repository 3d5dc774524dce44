"""Merging Caffe's layers into those that hardware runs.

A convolution or inner product takes in the BatchNorm, the Scale or Bias and the rectifier that follow
it, and a sum of two takes in its rectifier, as long as nothing else reads the values in between.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace

import numpy as np

from ...layers import Activation, Affine, Convolution, Dropout, FoldedNorm, Shortcut, Standardize
from ...layers.folding import BIASED, CONVOLVED, NORMALIZED, SUMMED
from ...network import Layer, Network, Operation


def _neutral_norm(operation: Convolution) -> FoldedNorm:
    ones = np.ones(operation.filters, np.float32)
    return FoldedNorm(ones, -operation.bias, ones, 0.0, inside_root=True, own_bias=operation.bias)


def _merge(operation: Operation, stage: str, follower: Operation) -> tuple[Operation, str] | None:
    """``operation``, which has reached ``stage``, with ``follower`` in it; and the stage after that."""
    if not isinstance(operation, Convolution | Shortcut) or operation.activation.name != "linear":
        return None
    if isinstance(operation, Convolution) and operation.flatten_axis not in (None, 1):
        return None
    if isinstance(follower, Activation) and follower.slope is not None:
        return replace(operation, activation=follower), stage
    if isinstance(operation, Shortcut) or stage == BIASED:
        return None
    zeros = np.zeros(operation.filters, np.float32)
    if isinstance(follower, Standardize) and not follower.use_batch and stage == CONVOLVED:
        mean, variance = follower.stored_statistics()
        norm = replace(
            _neutral_norm(operation), mean=mean - operation.bias, variance=variance, epsilon=follower.epsilon
        )
        return replace(operation, norm=norm, bias=zeros), NORMALIZED
    if isinstance(follower, Affine) and follower.axis == 1 and follower.second_input is None:
        if any(term is not None and term.shape != zeros.shape for term in (follower.scale, follower.bias)):
            return None
        before = operation.norm or _neutral_norm(operation)
        scaled = before if follower.scale is None else replace(before, scale=follower.scale)
        return replace(operation, norm=scaled, bias=zeros if follower.bias is None else follower.bias), BIASED
    return None


def _extend(
    layer: Layer, readers: dict[str, list[Layer]], overwritten: Container[str], taken: set[int]
) -> Layer:
    """``layer`` with all that can be merged into it, whose indices are added to ``taken``."""
    operation, name, stage = layer.operation, layer.name, CONVOLVED
    hidden, parameter_count = [], layer.parameter_count
    while len(readers[name]) == 1:
        (follower,) = readers[name]
        in_place = name in overwritten
        if not (in_place and isinstance(follower.operation, Dropout)):
            if (merged := _merge(operation, stage, follower.operation)) is None:
                break
            if not in_place:
                before_rectifier = SUMMED if isinstance(operation, Shortcut) else BIASED
                hidden.append(
                    (name, before_rectifier if isinstance(follower.operation, Activation) else stage)
                )
            operation, stage = merged
        name = follower.name
        parameter_count += follower.parameter_count
        taken.add(follower.index)
    return replace(
        layer, name=name, operation=operation, hidden=tuple(hidden), parameter_count=parameter_count
    )


def fuse(network: Network, overwritten: Container[str]) -> Network:
    """For inference. A merged layer takes the name of its last blob. An in-place Dropout disappears."""
    readers = defaultdict(list)
    for layer in network.layers:
        for name in layer.inputs:
            readers[name].append(layer)
    layers: list[Layer] = []
    taken: set[int] = set()
    for layer in network.layers:
        if layer.index not in taken:
            with np.errstate(all="ignore"):
                layers.append(replace(_extend(layer, readers, overwritten, taken), index=len(layers)))
    return replace(network, layers=tuple(layers))
