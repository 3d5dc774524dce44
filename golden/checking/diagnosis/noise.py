"""How far a correct design that rounds differently may be from the golden model."""

import math

import numpy as np

from ...network import Array
from ..replay.datapath import FloatDatapath
from ..replay.segment import IMPOSSIBLE, Segment
from ..replay.site import Site

UNIT = 2.0**-24
"""The largest relative error of one float32 rounding."""

# Roundings add up like a random walk. These margins lie well beyond its tail.
_TERMS_MARGIN = 16
_TOTAL_MARGIN = 4
_OTHER_LAYERS_MARGIN = 32
_UNKNOWN_HISTORY_MARGIN = 512
_SPREAD_MARGIN = 3


def rms(values: Array) -> float:
    finite = values[np.isfinite(values)].astype(np.float64)
    return math.sqrt(np.square(finite).mean()) if finite.size else 0.0


def own_noise(site: Site) -> Array | float:
    """For each output value, from the layer's own roundings alone."""
    output, datapath = site.output, site.datapath
    if output.dtype.kind != "f":
        return 1.0
    tiny = float(np.finfo(np.float32).tiny)
    if not site.sources:
        return _UNKNOWN_HISTORY_MARGIN * UNIT * (np.abs(output) + rms(output)) + tiny
    if not isinstance(datapath, FloatDatapath) or datapath.after:
        return _OTHER_LAYERS_MARGIN * UNIT * (np.abs(output) + rms(output)) + tiny
    bias, norm = np.abs(datapath.bias), datapath.layer.norm
    if norm is not None:
        bias += np.abs(datapath.layer.bias)
    terms = datapath.accumulate(np.abs(datapath.x), weights=np.abs(datapath.weights), bias=bias)
    total = math.sqrt(datapath.weights[0].size) * np.abs(output)
    return UNIT * (_TERMS_MARGIN * terms.reshape(output.shape) + _TOTAL_MARGIN * total) + tiny


def inherited_noise(segment: Segment) -> float:
    """From uncertain inputs and from undumped layers, found by shaking those and running again."""
    random = np.random.default_rng(0)
    shaken: dict[str, Array] = {}

    def shake(values: Array, reach: Array | float) -> Array:
        moved = values + random.uniform(-1, 1, values.shape) * reach
        if values.dtype.kind == "f":
            return moved.astype(values.dtype)
        return np.clip(np.rint(moved), values.min(), values.max()).astype(values.dtype)

    try:
        for site in segment.sites:
            for name, values in zip(site.sources, site.inputs, strict=False):
                if name not in shaken and segment.uncertainty.get(name):
                    shaken[name] = shake(values, segment.uncertainty[name])
            is_moved = any(name in shaken for name in site.sources)
            moved = site.on(*map(shaken.get, site.sources, site.inputs)) if is_moved else site
            if site is not segment.last and site.macs:
                is_float = site.format is None
                shaken[site.name] = shake(moved.output, own_noise(site) / 4 if is_float else 1)
            elif is_moved:
                shaken[site.name] = moved.output
    except IMPOSSIBLE:
        return 0.0
    if segment.last.name not in shaken:
        return 0.0
    spread = np.abs(shaken[segment.last.name].astype(np.float64) - segment.last.output)
    return _SPREAD_MARGIN * float(spread[np.isfinite(spread)].max(initial=0))
