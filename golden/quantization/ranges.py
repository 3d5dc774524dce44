"""From observed values to the range that each channel's codes should cover."""

import math
from collections import defaultdict

import numpy as np

from ..layers.heads import OBJECTNESS, AnchorHead, as_anchor_head
from ..network import Action, Array, Input, Layer, Network, Operation, Tensor
from .observing import Observed
from .settings import Settings
from .structure import Structure

__all__ = ["default_headroom", "head_inputs", "picture_range", "wanted_range"]

Range = tuple[Array, Array]

# Extremes of few values understate the next picture's. The doubt is 1 up to this many values, and falls
# with the root of their number. At full doubt a range grows by the margin, and a channel's range moves
# half-way to its tensor's.
FEW_VALUES = 400
MARGIN = 0.4
PULL = 0.5
# The least pull bounds the ratio of two channels' scales, which the multipliers or the weights must absorb.
LEAST_PULL = 0.02
LEAST_PULL_WITH_ONE_WEIGHT_SCALE = 0.3
# A sigmoid gives 0.0001 and 0.998 here. Lower scores are never looked at; higher ones must stay apart.
SCORE_LOGITS = (-9.0, 6.0)


def default_headroom(bits: int) -> float:
    """Room for values beyond those seen: none to spare at 8 bits, a factor of 4 at 16."""
    return 2 ** (max(bits - 8, 0) / 4)


def head_inputs(network: Network) -> dict[str, Operation]:
    """Tensors that only become a detector's results, each with its YOLO head or SSD softmax."""
    readers: dict[str, list[Layer]] = defaultdict(list)
    for layer in network.layers:
        for name in layer.inputs:
            readers[name].append(layer)
    found: dict[str, Operation] = {}
    scores: set[str] = set()
    for tensor in reversed(network.layers):
        if len(readers[tensor.name]) != 1:
            continue
        (reader,) = readers[tensor.name]
        operation = reader.operation.core
        if as_anchor_head(operation) or (operation.action is Action.SOFTMAX and reader.name in scores):
            found[tensor.name] = operation
        elif operation.action is Action.DETECT or (operation.moves_values and reader.name in scores):
            scores.add(tensor.name)
        elif operation.moves_values and reader.name in found and found[reader.name].action is Action.SOFTMAX:
            found[tensor.name] = found[reader.name]
    return found


def picture_range(tensor: Tensor, seen: Observed) -> Range | None:
    """All that a picture can become, if ``tensor`` is an input and was given pictures."""
    if not isinstance(tensor, Input):
        return None
    steps = tensor.preprocessing
    mean = np.zeros(1) if steps.mean is None else steps.mean
    std = 1 if steps.std is None else steps.std
    ends = np.array([-mean / std, (255 / steps.divisor - mean) / std]) * steps.scale
    low, high = min(ends.min(), 0), max(ends.max(), 0)
    slack = (high - low) / 1000
    inside = low - slack <= seen.low.min() and seen.high.max() <= high + slack
    if not inside or 0 < seen.high.max() - seen.low.min() < (high - low) / 8:
        return None
    return np.full_like(seen.low, low), np.full_like(seen.high, high)


def wanted_range(
    tensor: Tensor, seen: Observed, head: Operation | None, structure: Structure, settings: Settings
) -> Range:
    """``head`` is what :func:`head_inputs` gives for ``tensor``."""
    low, high = seen.low, seen.high
    if head and (anchored := as_anchor_head(head)):
        low, high = _head_range(anchored, low, high)
    elif head is not None:
        # Photos with none of the objects never show how high a score can go.
        low, high = np.minimum(low, -SCORE_LOGITS[1]), np.maximum(high, SCORE_LOGITS[1])
    if settings.data_by_channel and tensor.name in structure.inner and not isinstance(tensor, Input):
        doubt = _doubt(seen.count)
        pull = max(
            PULL * doubt, LEAST_PULL if settings.weights_by_channel else LEAST_PULL_WITH_ONE_WEIGHT_SCALE
        )
    else:
        doubt = _doubt(seen.count * len(low))
        pull = 0.0 if head is not None and settings.data_by_channel else 1.0
    growth = 1 + MARGIN * doubt if settings.headroom is None else 1.0
    return growth * (low + pull * (low.min() - low)), growth * (high + pull * (high.max() - high))


def _doubt(values: int) -> float:
    return math.sqrt(min(FEW_VALUES / values, 1))


def _head_range(head: AnchorHead, low: Array, high: Array) -> Range:
    """Channels of one meaning share a range, since most classes are absent from any few photos."""
    entry = np.resize([*head.entries_before_classes, *[OBJECTNESS + 1] * head.classes], len(low))
    meaning = np.digitize(entry, (2, OBJECTNESS, OBJECTNESS + 1))
    low = np.array([low[meaning == kind].min(initial=0) for kind in range(4)])[meaning]
    high = np.array([high[meaning == kind].max(initial=0) for kind in range(4)])[meaning]
    if getattr(head, "new_coords", False):
        return low, high
    is_logit = entry >= OBJECTNESS if head.scores_classes_apart else entry == OBJECTNESS
    return (
        np.where(is_logit, np.maximum(low, SCORE_LOGITS[0]), low),
        np.where(is_logit, np.maximum(high, SCORE_LOGITS[1]), high),
    )
