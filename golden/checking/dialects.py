"""Whether a dump that differs from the model follows another runtime's arithmetic."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..errors import Macc9Error
from ..network import Inputs, Network, run_layers
from .diagnosis.tracing import Step
from .measuring.reading import Observed
from .measuring.tolerance import Tolerance
from .result import Finding, Result, Row


class Followed(NamedTuple):
    """With any of ``dialects``, the first so many compared ``layers`` match. ``network`` has the first."""

    dialects: tuple[str, ...]
    layers: int
    network: Network


def followed_dialects(
    network: Network,
    inputs: Inputs,
    observed: Mapping[str, Observed],
    rows: Sequence[Row],
    tolerance: Tolerance,
) -> Followed | None:
    """The other dialects that stay right for longest, if that is longer than the network's own does."""
    own = next((place for place, row in enumerate(rows) if not row.match), None)
    if own is None:
        return None
    best = Followed((), own, network)
    for name, read in network.other_dialects.items():
        try:
            other = replace(read(), other_dialects={})
            count = _matching_layers(other, inputs, observed, rows, tolerance)
        except (Macc9Error, OSError):
            continue  # That runtime cannot compute this model, or the file is gone.
        if count > best.layers:
            best = Followed((name,), count, other)
        elif count == best.layers > own:
            best = best._replace(dialects=(*best.dialects, name))
    return best if best.dialects else None


def _matching_layers(
    network: Network,
    inputs: Inputs,
    observed: Mapping[str, Observed],
    rows: Sequence[Row],
    tolerance: Tolerance,
) -> int:
    count = 0
    for layer, expected in run_layers(network, inputs):
        if layer.name == rows[count].name:
            if not Step.measured(layer, expected, observed[layer.name], tolerance).row.match:
                break
            if (count := count + 1) == len(rows):
                break
    return count


def with_dialects(result: Result, own_rows: Sequence[Row], followed: Followed, own: str | None) -> Result:
    """``result`` is that of the followed dialect. The layers that it reproduces differ by rounding alone."""
    first, *others = followed.dialects
    rest = result.rows[followed.layers :]
    extent = f"every value before layer {rest[0].layer} matches" if rest else "every compared value matches"
    explanation = (
        f"The dump follows the arithmetic of {first}, not of {own}: with --dialect {first}, {extent}."
    )
    if rest:
        explanation += " From there on, the layers are compared in that dialect."
    if others:
        explanation += f" On this dump, {' and '.join(others)} would give the same."
    finding, rows, is_first = Finding("rounding", explanation, "confirmed"), [], True
    for row in own_rows[: followed.layers]:
        if not row.match:
            row = replace(row, finding=finding, origin="own" if is_first else "inherited")
            is_first = False
        rows.append(row)
    return replace(result, rows=(*rows, *rest), dialects=followed.dialects)
