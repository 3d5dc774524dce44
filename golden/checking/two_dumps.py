"""Comparing two dumps, with as much of the model as the user has."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from ..dumps import Dump, DumpLayer
from ..errors import Macc9Error, shorten
from ..network import Array, Inputs, Network, Tensor
from ..network.running import fit_inputs
from .comparison import Inquiry, follow_rows, new_row, notes_on, observe
from .reading import ABSENT, Observed, Reading
from .result import Result, Row
from .search import Search
from .tracing import Tracer

_NAMES_SHOWN = 5


def compare_dumps(
    first: Dump, second: Dump, inquiry: Inquiry, network: Network | None = None, inputs: Inputs | None = None
) -> Result:
    """``first`` is taken to be right, unless the model shows that it is not."""
    notes = [*notes_on(first), *notes_on(second)]
    if first.length_fault and not second.length_fault:
        notes.append(f"Took {second.source} for the reference, since it is whole.")
        first, second = second, first
    theirs = observe(second)
    if first.length_fault and first.length_fault.kind == "empty":
        raise Macc9Error(f"{first.source}: expected values to compare with, found that the dump is empty")
    pairs = _pairs(first, second, theirs)
    notes += _left_out(first, pairs) + _left_out(second, pairs.values())

    steps, own_steps = [], []
    with np.errstate(all="ignore"):
        for name, other in pairs.items():
            layer, observed = first.layers[name], theirs[other]
            tensor = layer.tensor or Tensor(name=name, shape=layer.shape)
            expected, own = _reference(layer, second.layers.get(other))
            if own.resolution is not None and own.resolution.size == observed.values.size:
                resolution = own.resolution.reshape(observed.values.shape)
                observed = replace(observed, resolution=np.maximum(resolution, 0 if observed.resolution is None else observed.resolution))
            reading = Reading(observed, expected, tensor.encoding)
            row = new_row(tensor, expected, reading, inquiry.tolerance)
            row = row if layer.tensor else replace(row, layer=_label(name))
            steps.append((tensor, row, reading, expected))
            own_steps.append((tensor, row, Reading(own, expected, tensor.encoding), expected))
        result = Result(
            tuple(step[1] for step in steps),
            inquiry.tolerance,
            expected=first.source,
            actual=second.source,
            notes=tuple(dict.fromkeys(notes)),
        )
        if result.match and inquiry.explain is None:
            return result

        def tracer(dump: Dump) -> Tracer:
            known = fit_inputs(network, inputs) if network and inputs is not None else {}
            dumped = {step[0].name: step[0] for step in steps}
            search = Search(inquiry.more_faults)
            return Tracer(network, known, dumped, search, inquiry.tolerance, joined=dump.joined, is_second_dump=network is None)

        result, unexplained = follow_rows(result, tracer(second), steps, inquiry), result
        if network is None or not network.has_weights:
            return result
        mirror = follow_rows(unexplained, tracer(first), own_steps, inquiry)
    rows = tuple(_at_fault(row, other, first.source) for row, other in zip(result.rows, mirror.rows, strict=True))
    merged = replace(result, rows=rows)
    is_mirrored = merged.headline_rows and merged.headline_rows[-1] not in result.rows
    return replace(merged, traces=mirror.traces) if is_mirrored and inquiry.explain is None else merged


def _at_fault(in_second: Row, in_first: Row, source: str) -> Row:
    """The account of a layer by the dump that has more to answer for."""

    def guilt(row: Row) -> tuple[bool, bool]:
        return row.cause not in (None, "rounding") and row.origin == "own", row.cause not in (None, "rounding")

    if in_first.finding is None or (in_second.finding and guilt(in_second) >= guilt(in_first)):
        return in_second
    explanation = f"It is {source} that differs from the model. {in_first.finding.explanation}"
    return replace(in_first, finding=replace(in_first.finding, explanation=explanation))


def _reference(layer: DumpLayer, other: DumpLayer | None) -> tuple[Array, Observed]:
    """The layer as the golden model would give it: with a batch axis, and as integers if it is in codes."""
    own = Observed.of(layer)
    values = own.values
    if layer.tensor is None:
        if other is not None and other.values.size == values.size and values.ndim < len(other.shape):
            values = values.reshape(other.shape)
        values = values if values.ndim == 4 else values[None] if values.ndim else values.reshape(1, 1)
        is_integer = all(one.storage.is_integer and not one.storage.fraction_bits for one in (layer, other or layer))
        if other is not None and other.values.dtype == np.float32 and not is_integer:
            values = values.astype(np.float32, copy=False)
    else:
        values = values.reshape(layer.shape) if values.size == np.prod(layer.shape) else values.reshape(1, -1)
        is_integer = layer.tensor.encoding is not None
        template = values.astype(np.float64 if is_integer else np.float32, copy=False)
        values = Reading(own, template, layer.tensor.encoding).values.reshape(values.shape)
    return values.astype(np.int64) if is_integer and not np.any(values % 1) else values, own


def _label(name: str) -> int | str:
    return int(found[1]) if (found := re.fullmatch(r"layer_([0-9]{2,9})", name)) else name


def _pairs(first: Dump, second: Dump, theirs: Mapping[str, Observed]) -> dict[str, str]:
    """Layers of the same name; failing that, of the same number; failing that, the only ones."""
    if pairs := {name: name for name in first.layers if name in theirs}:
        return pairs
    if all(layer.tensor is None for layer in first.layers.values()):
        if len(theirs) == 1 and (len(first.layers) == 1 or next(iter(theirs.values())) is ABSENT):
            return dict(zip(first.layers, theirs, strict=False))
        ours, others = _by_number(first.layers), _by_number(theirs)
        if pairs := {name: others[number] for number, name in ours.items() if number in others}:
            return pairs
    hint = ". --model tells which layers a joined file holds" if 1 in (len(first.layers), len(theirs)) else ""
    raise Macc9Error(
        f"expected a layer in common, found {_listed(first.layers)} in {first.source} "
        f"and {_listed(theirs)} in {second.source}{hint}"
    )


def _by_number(names: Collection[str]) -> dict[int, str]:
    numbered = {int(found[0]): name for name in names if len(found := re.findall(r"[0-9]{1,9}", name)) == 1}
    return numbered if len(numbered) == len(names) else {}


def _listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(shorten(name) for name in list(names)[:_NAMES_SHOWN]) + more


def _left_out(dump: Dump, paired: Collection[str]) -> list[str]:
    names = [name for name in dump.layers if name not in paired]
    return [f"Not compared, since only {dump.source} has them: {_listed(names)}."] if names else []
