"""A picture of where the cycles go."""

from collections.abc import Mapping

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from ...golden.errors import Macc9Error
from ...golden.files import StrPath, atomic_path
from ...golden.network import Network

__all__ = ["draw_utilization"]

_SUFFIXES = (".svg", ".png", ".pdf")
_BUSY, _IDLE, _NO_MACS = "#64b5f6", "#e3e7ea", "#ffe0b2"
_NARROWEST_LABEL = 0.018


def draw_utilization(
    network: Network, layer_cycles: Mapping[str, int], utilization: float, hardware: str, path: StrPath
) -> None:
    """A bar for each layer, as wide as its cycles and as high as its use of the multipliers.

    ``layer_cycles`` is by layer name, and ``utilization`` is that of all those layers together.
    """
    layers = [layer for layer in network.layers if layer_cycles.get(layer.name)]
    if not layers:
        raise Macc9Error(f"{path}: expected a layer that runs in RTL to draw, found none")
    cycles = np.array([layer_cycles[layer.name] for layer in layers])
    macs = np.array([network.macs(layer) for layer in layers])
    shares = utilization * (macs / max(macs.sum(), 1)) / (cycles / cycles.sum())
    starts = cycles.cumsum() - cycles

    with rc_context({"svg.hashsalt": "macc9", "svg.fonttype": "none", "text.parse_math": False}):
        figure = Figure(figsize=(10, 3.2), layout="constrained")
        axes = figure.subplots()
        for label, colour, heights in (
            ("idle", _IDLE, 1),
            ("multiplying", _BUSY, shares),
            ("a layer without MACs", _NO_MACS, macs == 0),
        ):
            axes.bar(starts, heights, cycles, align="edge", color=colour, ec="white", lw=0.6, label=label)
        for layer, start, width, share in zip(layers, starts, cycles, shares, strict=True):
            if width >= _NARROWEST_LABEL * cycles.sum():
                text = f"layer {layer.label}" + (f": {share:.0%}" if share else f" {layer.kind}")
                axes.text(start + width / 2, 0.03, text, rotation=90, ha="center", size=8)
        axes.set(xlim=(0, cycles.sum()), ylim=(0, 1), xlabel="cycles", ylabel="multipliers in use")
        axes.set_title(f"{utilization:.1%} utilisation: {hardware}", size=10)
        axes.xaxis.set_major_formatter(EngFormatter())
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside lower right", ncols=3, frameon=False, fontsize=8)
        with atomic_path(path) as scratch:
            suffix = scratch.suffix.lower()
            if suffix not in _SUFFIXES:
                raise Macc9Error(f"{path}: expected a name ending in {', '.join(_SUFFIXES)} for the plot")
            figure.savefig(scratch, metadata={"Date": None} if suffix == ".svg" else None)
