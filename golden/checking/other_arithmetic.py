"""Errors that look like another arithmetic, or like the design's own scales, and not like a fault."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..network import Array, Inputs, Network, run_layers
from .diagnosis.tracing import Step
from .result import Finding, Result, Row

BARE_COMMAND = "macc9 infer -i X --weights W --bias B --dump Y -o design.toml"
REDO_COMMAND = "macc9 infer design.toml --redo -i X --dump DUMP -o found.toml"

_MOST_VALUES = 200_000
# Errors of rounding are a few LSB, or a small share of the signal. They are like noise: none is far larger
# than the others, and the border has no more of them.
_SMALL_SHARE, _SMALL_CODES = 0.03, 1.0
_PEAK_RATIO, _BORDER_RATIO = 8, 2
_FEWEST_WRONG = 8
_SAME_PATTERN = 0.9
_SAME_GAIN = 0.02


class _Pair(NamedTuple):
    """The golden model's codes and the dump's, with a row for each channel. ``border`` flags columns."""

    expected: Array
    found: Array
    border: Array


def with_other_arithmetic(
    result: Result, network: Network, inputs: Inputs, steps: Sequence[Step], command: str
) -> Result:
    """Only for arithmetic that came from flags or from a description. A runtime's has its dialects.

    ``command`` is the one to suggest. With none, nothing is changed.
    """
    row, numerics = result.first_mismatch, network.numerics
    if (
        not command
        or row is None
        or row.finding is None
        or not (numerics.weight_format or numerics.format == "integers")
    ):
        return result
    pair = _pair(network, inputs, next(step for step in steps if step.row.name == row.name))
    if pair is None or row.finding.layer is not None or numerics.misfits:
        return result
    encoding = network.tensors[row.name].encoding
    is_calibrated = bool(numerics.weight_format and encoding and not encoding.format.is_ap_fixed)
    # An earlier layer that matches shows that the design does use macc9's scales.
    if is_calibrated and row is result.rows[0] and (ratio := _own_scale(row, pair)):
        text = (
            f"The dump has the pattern of this layer, at {ratio:.3g} times the size. "
            "macc9 chose this model's scales itself, so other ones are no fault. "
            f"Give it your design's own integers: {BARE_COMMAND}"
        )
        own = Finding("unknown", text, None)
        return replace(result, rows=tuple(one if one.match else _with(one, own) for one in result.rows))
    if row.confidence == "confirmed" and row.cause != "rounding":
        return result
    if not _is_like_noise(pair.found - pair.expected, pair):
        return result
    finding = row.finding
    if finding.cause in ("weights", "batch-norm"):
        text = (
            "The errors are small and are spread over the layer. This looks like other arithmetic, such as "
            "weights that are rounded in another way, or batch norm as a stage of its own. "
            f"To find it from your design's own integers, run: {BARE_COMMAND}"
        )
        other = Finding("unknown", text, None)
    else:
        lead = (
            "To find your design's own arithmetic"
            if finding.confidence
            else "This looks like other arithmetic, such as another place of rounding, or batch norm as a "
            "stage of its own. To find it"
        )
        other = replace(finding, explanation=f"{finding.explanation} {lead}, run: {command}")
    return replace(
        result,
        rows=tuple(replace(one, finding=other) if one.finding is finding else one for one in result.rows),
    )


def _with(row: Row, finding: Finding) -> Row:
    return row if row.cause in ("truncated", "unwritten") else replace(row, finding=finding)


def _pair(network: Network, inputs: Inputs, step: Step) -> _Pair | None:
    reading, layer = step.reading, step.tensor
    if layer.encoding is None or reading.size != reading.expected_size or reading.is_blank is not None:
        return None
    index = next(one.index for one in network.layers if one.name == layer.name)
    *_, (_, expected) = islice(run_layers(network, inputs), index, index + 1)
    border = np.ones(expected.shape[2:], bool)
    border[tuple(slice(1, -1) for _ in border.shape)] = False
    flags = np.tile(border.ravel(), len(expected))
    every = expected.size // _MOST_VALUES | 1
    ours, theirs = (
        one.reshape(expected.shape)
        .swapaxes(0, 1)
        .reshape(expected.shape[1], -1)[:, ::every]
        .astype(np.float64)
        - layer.encoding.zero_point
        for one in (expected, reading.values)
    )
    return _Pair(ours, theirs, flags[::every]) if np.isfinite(theirs).all() else None


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2))) if values.size else 0.0


def _is_like_noise(errors: Array, pair: _Pair) -> bool:
    size = _rms(errors)
    inner, outer = _rms(errors[:, ~pair.border]), _rms(errors[:, pair.border])
    return bool(
        size <= max(_SMALL_SHARE * _rms(pair.expected), _SMALL_CODES)
        and np.abs(errors).max() <= max(_PEAK_RATIO * size, 1)
        and np.count_nonzero(errors) >= min(_FEWEST_WRONG, errors.size / 4)
        and errors.any(axis=1).mean() >= (0.5 if errors.shape[1] > 1 else 0)
        and (pair.border.all() or outer <= _BORDER_RATIO * inner)
    )


def _own_scale(row: Row, pair: _Pair) -> float | None:
    """The dump's size beside ours, if it has our pattern at another size.

    A fault that was reproduced exactly shows that the design uses our weights and scales, and it stands.
    """
    is_exact_fault = row.confidence == "confirmed" and row.cause != "scale"
    ours, theirs = (one - one.mean(axis=int(one.shape[1] > 1), keepdims=True) for one in pair[:2])
    if is_exact_fault or not ours.any() or not theirs.any():
        return None
    ratio = _rms(theirs) / _rms(ours)
    if row.cause == "scale":
        is_a_shift = abs(np.log2(ratio) - round(np.log2(ratio))) < 0.3 and "binary point" in str(
            row.finding and row.finding.explanation
        )
        return None if row.confidence == "confirmed" and is_a_shift else ratio
    likeness = float(np.mean(ours * theirs)) / (_rms(ours) * _rms(theirs))
    is_other_size = abs(ratio - 1) > _SAME_GAIN + 2 * (1 - likeness) ** 0.5
    return ratio if likeness > _SAME_PATTERN and is_other_size else None
