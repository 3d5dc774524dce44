"""From observed values to the range that each channel's codes should cover."""

import numpy as np

from ..layers import Region
from ..layers.heads import OBJECTNESS, AnchorHead
from ..network import Array, Input, Tensor
from .observing import Observed
from .settings import Settings
from .structure import Structure

__all__ = ["default_headroom", "picture_range", "wanted_range"]

Range = tuple[Array, Array]

# A few photos do not show what a quiet channel can do, so each range grows this far toward the tensor's.
PULL_TOWARD_TENSOR = 0.15
# One weight scale for all filters must absorb the channels' ratios, so they are kept smaller.
PULL_WITH_ONE_WEIGHT_SCALE = 0.3
# A sigmoid gives 0.0001 and 0.998 here. Lower scores are never looked at; higher ones must stay apart.
SCORE_LOGITS = (-9.0, 6.0)


def default_headroom(bits: int) -> float:
    """Room for values beyond those seen: none to spare at 8 bits, a factor of 4 at 16."""
    return 2 ** (max(bits - 8, 0) / 4)


def picture_range(tensor: Tensor, seen: Observed) -> Range | None:
    """All that a picture can become, if ``tensor`` is an input and was given pictures."""
    if not isinstance(tensor, Input):
        return None
    steps = tensor.preprocessing
    mean = np.zeros(1) if steps.mean is None else steps.mean
    ends = np.array([-mean.max(), 255 / steps.divisor - mean.min()]) * steps.scale
    low, high = min(ends.min(), 0), max(ends.max(), 0)
    slack = (high - low) / 1000
    inside = low - slack <= seen.low.min() and seen.high.max() <= high + slack
    if not inside or 0 < seen.high.max() - seen.low.min() < (high - low) / 8:
        return None
    return np.full_like(seen.low, low), np.full_like(seen.high, high)


def wanted_range(
    tensor: Tensor, seen: Observed, head: AnchorHead | None, structure: Structure, settings: Settings
) -> Range:
    """``head`` is the detection head that reads ``tensor``, if nothing else does."""
    low, high = seen.low, seen.high
    if head is not None:
        low, high = _head_range(head, low, high)
    if isinstance(tensor, Input) or not settings.data_by_channel:
        pull = 1.0
    elif tensor.name in structure.inner:
        pull = PULL_TOWARD_TENSOR if settings.weights_by_channel else PULL_WITH_ONE_WEIGHT_SCALE
    else:
        pull = 1.0 if head is None else 0.0
    return (1 - pull) * low + pull * low.min(), (1 - pull) * high + pull * high.max()


def _head_range(head: AnchorHead, low: Array, high: Array) -> Range:
    """Channels of one meaning share a range, since most classes are absent from any few photos."""
    entry = np.arange(len(low)) % (head.classes + 5)
    meaning = np.digitize(entry, (2, OBJECTNESS, OBJECTNESS + 1))
    low = np.array([low[meaning == kind].min(initial=0) for kind in range(4)])[meaning]
    high = np.array([high[meaning == kind].max(initial=0) for kind in range(4)])[meaning]
    if getattr(head, "new_coords", False):
        return low, high
    is_logit = entry == OBJECTNESS if isinstance(head, Region) else entry >= OBJECTNESS
    return (
        np.where(is_logit, np.maximum(low, SCORE_LOGITS[0]), low),
        np.where(is_logit, np.maximum(high, SCORE_LOGITS[1]), high),
    )
