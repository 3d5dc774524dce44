"""Choosing an encoding for every tensor."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from ..formats import Encoding, FixedFormat
from ..network import Array, Inputs, Network, Tensor
from .observing import Observed, Progress, every_tensor
from .ranges import Range, default_headroom, head_inputs, picture_range, wanted_range
from .settings import Settings
from .structure import Role, Structure

__all__ = ["choose_encodings", "stated_encodings"]

HISTOGRAM_BINS = 4096
KEPT_SHARE = 0.9999
CLIPPING_CANDIDATES = 2 ** -np.linspace(0, 4, 33)
# Below this width rounding costs more than clipping does, and ranges are chosen by squared error.
MINMAX_FROM_BITS = 8
SMALLEST_SCALE = 2.0**-100


def stated_encodings(structure: Structure) -> dict[str, Encoding]:
    """What the formats say by themselves: all for ``ap_fixed``, and a scale of one for ``intN``."""
    return {
        tensor.name: Encoding.of(structure.group_format(group))
        for group in structure.groups
        for tensor in group
    }


def choose_encodings(
    structure: Structure,
    seen: Mapping[str, Observed],
    samples: Collection[Inputs],
    settings: Settings,
    progress: Progress,
) -> dict[str, Encoding]:
    """Cover the observed ranges; where the settings ask, clip them after a second pass."""
    heads = head_inputs(structure.network)
    encodings: dict[str, Encoding] = {}
    exact: set[str] = set()
    for group in structure.groups:
        ranges = {}
        for tensor in group:
            if structure.roles.get(tensor.name) is Role.MOVE:
                continue
            record = seen[tensor.name]
            if known := picture_range(tensor, record):
                exact.add(tensor.name)
            ranges[tensor] = known or wanted_range(
                tensor, record, heads.get(tensor.name), structure, settings
            )
        encodings |= _cover(group, ranges, structure, settings)

    def method(group: list[Tensor]) -> str:
        if any(tensor.name in heads for tensor in group) or exact.issuperset(_makers(group, structure)):
            return "minmax"
        narrow = structure.group_format(group).bits < MINMAX_FROM_BITS
        return settings.ranges or ("mse" if narrow else "minmax")

    clipped = {
        name for group in structure.groups if method(group) != "minmax" for name in _makers(group, structure)
    }
    counts = {}
    if clipped:
        watched = {name: encodings[name] for name in clipped}
        counts = _histograms(structure.network, watched, progress(samples, "Choosing ranges"))
    for group in structure.groups:
        first, makers = encodings[group[0].name], _makers(group, structure)
        factor = 1.0 if exact.issuperset(makers) else settings.headroom or default_headroom(first.format.bits)
        if method(group) != "minmax":
            factor *= _clipping(np.sum([counts[name] for name in makers], axis=0), first, method(group))
        for tensor in group:
            encodings[tensor.name] = _scaled(encodings[tensor.name], factor, settings.powers_of_two)
    return encodings


def _makers(group: list[Tensor], structure: Structure) -> list[str]:
    return [tensor.name for tensor in group if structure.roles.get(tensor.name) is not Role.MOVE]


def _cover(
    group: list[Tensor], ranges: Mapping[Tensor, Range], structure: Structure, settings: Settings
) -> dict[str, Encoding]:
    """The finest encodings that hold ``ranges`` and keep the group's ties."""
    format = structure.group_format(group)
    slots: dict[object, int] = {}
    slots_of = {
        tensor: [
            slots.setdefault(key if settings.data_by_channel else None, len(slots))
            for key in structure.scale_keys(tensor)
        ]
        for tensor in group
    }
    low, high, votes = np.zeros((3, len(slots)))
    for tensor, (own_low, own_high) in ranges.items():
        np.minimum.at(low, slots_of[tensor], own_low)
        np.maximum.at(high, slots_of[tensor], own_high)
        np.add.at(votes, slots_of[tensor], 1 / len(own_low))
    if not (format.signed or settings.has_zero_points):
        low[:] = 0
    silent = high - low < SMALLEST_SCALE
    low[silent], high[silent] = (-int(format.signed), 1) if silent.all() else (low.min(), high.max())
    zero_point = _zero_point(low, high, votes, format) if settings.has_zero_points else 0
    scales = _scales(low, high, zero_point, format)
    return {tensor.name: Encoding(format, tuple(scales[slots_of[tensor]]), zero_point) for tensor in group}


def _scales(low: Array, high: Array, zero_point: int, format: FixedFormat) -> Array:
    below, above = max(zero_point - format.lowest, 0.5), max(format.highest - zero_point, 0.5)
    return np.maximum(-low / below, high / above)


def _zero_point(low: Array, high: Array, votes: Array, format: FixedFormat) -> int:
    """The one that adds least noise, against a zero point for each channel. Each tensor has one vote."""
    own = -low / (high - low)
    shares = np.linspace(own.min(), own.max(), 65)
    ideal = format.lowest + shares * (format.highest - format.lowest)
    candidates = map(int, np.union1d(np.floor(ideal), np.ceil(ideal)))
    return min(
        candidates,
        key=lambda zero_point: (votes * (_scales(low, high, zero_point, format) / (high - low)) ** 2).sum(),
    )


def _scaled(encoding: Encoding, factor: float, power_of_two: bool) -> Encoding:
    scales = np.array(encoding.scales) * factor
    if power_of_two:
        # The allowance lets 0..1 be Q7, at the price of its very last code.
        scales = np.ldexp(1.0, np.frexp(scales * 0.98)[1])
    distinct = scales if np.ptp(scales) else scales[:1]
    return replace(encoding, scales=tuple(distinct.tolist()))


def _histograms(
    network: Network, encodings: Mapping[str, Encoding], samples: Iterable[Inputs]
) -> dict[str, Array]:
    """How often each tensor's values fall on each part of its format's span."""
    counts = {name: np.zeros(HISTOGRAM_BINS) for name in encodings}
    for sample in samples:
        for tensor, values in every_tensor(network, sample):
            if encoding := encodings.get(tensor.name):
                format = encoding.format
                codes = values / encoding.step
                span = (format.lowest - encoding.zero_point, format.highest - encoding.zero_point)
                counts[tensor.name] += np.histogram(np.clip(codes, *span), HISTOGRAM_BINS, span)[0]
    return counts


def _clipping(counts: Array, encoding: Encoding, method: str) -> float:
    """The factor, at most 1, by which the scales shrink."""
    low, high = encoding.format.lowest - encoding.zero_point, encoding.format.highest - encoding.zero_point
    values = low + (np.arange(len(counts)) + 0.5) * (high - low) / len(counts)
    factors = CLIPPING_CANDIDATES[:, None]
    if method == "percentile":
        kept = (values >= (low - 0.5) * factors) & (values <= (high + 0.5) * factors)
        return float(CLIPPING_CANDIDATES[kept @ counts >= KEPT_SHARE * counts.sum()].min())
    errors = np.clip(np.rint(values / factors), low, high) * factors - values
    return float(CLIPPING_CANDIDATES[np.argmin(errors**2 @ counts)])
