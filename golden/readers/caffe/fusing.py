"""Merging Caffe's layers into those that hardware runs.

A convolution or inner product takes in the BatchNorm, the Scale or Bias and the rectifier that follow
it, and a sum of two takes in its rectifier, as long as nothing else reads the values in between.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from typing import cast

import numpy as np

from ...layers import Activation, Affine, Convolution, FoldedNorm, Shortcut, Standardize
from ...layers.convolution import as_float_convolution
from ...layers.folding import BIASED, CONVOLVED, NORMALIZED, SUMMED
from ...network import Action, Layer, Network, Operation


def _neutral_norm(operation: Convolution) -> FoldedNorm:
    ones = np.ones(operation.filters, np.float32)
    return FoldedNorm(ones, -operation.bias, ones, 0.0, inside_root=True, own_bias=operation.bias)


def _merge(operation: Operation, stage: str, follower: Operation) -> tuple[Operation, str] | None:
    """``operation``, which has reached ``stage``, with ``follower`` in it; and the stage after that."""
    convolution = as_float_convolution(operation)
    if convolution and convolution.flatten_axis not in (None, 1):
        return None
    if not convolution and operation.action is not Action.ADD:
        return None
    rectified = cast(Convolution | Shortcut, operation)
    if rectified.activation.name != "linear":
        return None
    if follower.action is Action.ACTIVATE and (activation := cast(Activation, follower)).slope is not None:
        return replace(rectified, activation=activation), stage
    if convolution and follower.action is Action.NORMALIZE and stage == CONVOLVED:
        return _with_norm(convolution, cast(Standardize, follower))
    if convolution and follower.action is Action.SCALE and stage != BIASED:
        return _with_scale(convolution, cast(Affine, follower))
    return None


def _with_norm(operation: Convolution, follower: Standardize) -> tuple[Operation, str] | None:
    if follower.use_batch:
        return None
    mean, variance = follower.stored_statistics()
    norm = replace(
        _neutral_norm(operation), mean=mean - operation.bias, variance=variance, epsilon=follower.epsilon
    )
    return replace(operation, norm=norm, bias=np.zeros(operation.filters, np.float32)), NORMALIZED


def _with_scale(operation: Convolution, follower: Affine) -> tuple[Operation, str] | None:
    zeros = np.zeros(operation.filters, np.float32)
    shapes = {term.shape for term in (follower.scale, follower.bias) if term is not None}
    if follower.axis != 1 or follower.second_input or shapes - {zeros.shape}:
        return None
    before = operation.norm or _neutral_norm(operation)
    scaled = before if follower.scale is None else replace(before, scale=follower.scale)
    return replace(operation, norm=scaled, bias=zeros if follower.bias is None else follower.bias), BIASED


def _extend(
    layer: Layer, readers: dict[str, list[Layer]], overwritten: Container[str], taken: set[int]
) -> Layer:
    """``layer`` with all that can be merged into it, whose indices are added to ``taken``."""
    operation, name, stage = layer.operation, layer.name, CONVOLVED
    hidden, parameter_count = [], layer.parameter_count
    while len(readers[name]) == 1:
        (follower,) = readers[name]
        in_place = name in overwritten
        if not (in_place and follower.operation.action is Action.COPY):
            if (merged := _merge(operation, stage, follower.operation)) is None:
                break
            if not in_place:
                before_rectifier = SUMMED if operation.action is Action.ADD else BIASED
                hidden.append(
                    (name, before_rectifier if follower.operation.action is Action.ACTIVATE else stage)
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
