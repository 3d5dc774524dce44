"""The report's pictures, as data URIs."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure
from PIL import Image

from ...network import Array
from ..result import Row

DECADES = 2
"""A heat map's colours reach this far below its largest error."""
RIGHT, NOT_A_NUMBER = (232, 238, 242), (21, 101, 192)

STYLE: Any = {"svg.hashsalt": "macc9", "font.size": 9}

_MOST_CELLS = 208
_MOST_TICKS = 30


def _uri(media: str, data: bytes) -> str:
    return f"data:{media};base64,{base64.b64encode(data).decode()}"


def _png(pixels: Array) -> str:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    return _uri("image/png", stream.getvalue())


def svg(figure: Figure) -> str:
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", metadata={"Date": None})
    return _uri("image/svg+xml", stream.getvalue())


def _colours(levels: Array) -> Array:
    return colormaps["YlOrRd"](0.2 + 0.8 * levels, bytes=True)[..., :3]


def colour_bar() -> str:
    return _png(_colours(np.linspace(0, 1, 64)[None]))


def heat_map(errors: Array) -> str:
    """A large map is reduced by taking maxima, so that one wrong value stays visible."""
    errors = np.atleast_2d(errors)
    for axis, length in enumerate(errors.shape):
        errors = np.maximum.reduceat(errors, np.arange(0, length, -(-length // _MOST_CELLS)), axis)
    largest = errors[np.isfinite(errors)].max(initial=0) or 1
    with np.errstate(all="ignore"):
        pixels = _colours(np.clip(1 + np.log10(errors / largest) / DECADES, 0, 1))
    pixels[errors == 0], pixels[np.isinf(errors)] = RIGHT, NOT_A_NUMBER
    return _png(pixels)


def depth_chart(rows: Sequence[Row]) -> str:
    """Errors and the share of wrong values, layer by layer."""
    with rc_context(STYLE):
        figure = Figure(figsize=(10.4, 2.5), layout="constrained")
        errors, shares = figure.subplots(1, 2)
        places = np.arange(len(rows))
        series = {
            "largest": ([row.difference.max_abs_error for row in rows], "o-", "#37474f"),
            "rms": ([row.difference.rms_error for row in rows], ".--", "#90a4ae"),
            "largest of its own": (
                [row.own_difference.max_abs_error if row.own_difference else 0 for row in rows],
                "D",
                "#c62828",
            ),
        }
        for label, (values, style, colour) in series.items():
            if any(values):
                errors.semilogy(
                    places, [value or np.nan for value in values], style, color=colour, label=label, ms=5
                )
        if errors.lines:
            errors.legend(frameon=False)
        colours = ["#f0a830" if row.severity == "mild" else "#c62828" for row in rows]
        shares.bar(
            places,
            [100 * row.difference.mismatches / max(row.difference.values, 1) for row in rows],
            color=colours,
        )
        shares.set_ylim(0, 100)
        ticks = places[:: -(-len(rows) // _MOST_TICKS)]
        labels = [str(rows[tick].layer)[:24].encode("ascii", "replace").decode() for tick in ticks]
        for axes, title in ((errors, "Absolute error"), (shares, "Wrong values, %")):
            axes.set_xticks(ticks, labels, rotation=90 * (max(map(len, labels)) > 3), parse_math=False)
            axes.set(xlim=(-0.6, len(rows) - 0.4), xlabel="layer")
            axes.set_title(title, loc="left")
            axes.spines[["top", "right"]].set_visible(False)
        return svg(figure)
