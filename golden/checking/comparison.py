"""Checking a dump, or arrays from a test bench, against the golden model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..dumps import Dump
from ..errors import Macc9Error, shorten
from ..network import Array, Inputs, Layer, Network, Tensor, format_shape, run_layers
from ..network.running import fit_inputs
from .cause import Fault
from .difference import Position, measure, shown_shape
from .reading import ABSENT, Observed, Reading
from .result import Label, Result, Row
from .search import Search
from .tolerance import EXACT, Tolerance
from .tracing import Tracer
from .value_trace import ValueTrace, trace_value

Outputs = Mapping[Any, ArrayLike]


@dataclass(frozen=True)
class Inquiry:
    """How to compare and diagnose.

    ``explain`` is a layer and a position to trace. ``more_faults`` are tried when no listed one fits.
    """

    tolerance: Tolerance = EXACT
    explain: tuple[Label, Position] | None = None
    more_faults: Sequence[Fault] = ()
    on_progress: Callable[[int, int], None] = lambda done, total: None


def find_layer(network: Network, label: Label) -> Layer:
    """The layer with this name or number."""
    layers = network.layers
    layer = network.tensors.get(str(label))
    if isinstance(layer, Layer):
        return layer
    if str(label).isdecimal() and int(label) < len(layers):
        return layers[int(label)]
    raise Macc9Error(
        f"expected a layer's number (0 to {len(layers) - 1}) or its name, such as {layers[0].name}, "
        f"found {shorten(str(label))}"
    )


def check(
    network: Network, inputs: Inputs, actual: Outputs, *, atol: float = 0, rtol: float = 0, ulp: int = 0
) -> Result:
    """Compare the outputs of some or all layers with the golden model's, and name the fault.

    ``actual`` maps a layer's number or name to its values, in CHW order and of any shape. In a
    quantised network, integers are codes and floats are real values. The comparison is of bits,
    unless a tolerance is given: ``atol + rtol * |expected|``, or ``ulp`` steps.
    """
    if not isinstance(actual, Mapping):
        raise Macc9Error(f"expected outputs by layer, such as {{0: values}}, found {type(actual).__name__}")
    observed = {find_layer(network, label).name: Observed(np.asarray(values)) for label, values in actual.items()}
    if len(observed) < len(actual):
        raise Macc9Error("expected each layer once, found one both by number and by name")
    return check_observed(network, inputs, observed, Inquiry(Tolerance(atol, rtol, ulp)))


def observe(dump: Dump) -> dict[str, Observed]:
    """The layers that ``dump`` has or should have."""
    observed = {name: Observed.of(layer) for name, layer in dump.layers.items()} | dict.fromkeys(dump.absent, ABSENT)
    if dump.length_fault and dump.length_fault.kind == "empty":
        observed[dump.length_fault.layer or next(iter(observed), "")] = ABSENT
    return observed


def notes_on(dump: Dump) -> tuple[str, ...]:
    return *dump.assumed, *(f"{fault.message}." for fault in dump.length_faults[:1])


def check_dump(network: Network, inputs: Inputs, dump: Dump, inquiry: Inquiry) -> Result:
    result = check_observed(network, inputs, observe(dump), inquiry, joined=dump.joined)
    return replace(result, actual=dump.source, notes=(*notes_on(dump), *result.notes))


def new_row(tensor: Tensor, expected: Array, reading: Reading, tolerance: Tolerance) -> Row:
    label, kind = (tensor.label, tensor.kind) if isinstance(tensor, Layer) else (tensor.name, "")
    return Row(tensor.name, label, kind, shown_shape(expected.shape), measure(expected, reading, tolerance))


def check_observed(
    network: Network, inputs: Inputs, observed: Mapping[str, Observed], inquiry: Inquiry, *, joined: bool = False
) -> Result:
    if not observed:
        raise Macc9Error("expected the output of at least one layer, found none")
    layers = {layer.name: layer for layer in network.layers if layer.name in observed}
    needed = max(layer.index for layer in layers.values()) + 1
    compared = []
    with np.errstate(all="ignore"):
        for layer, expected in islice(run_layers(network, inputs), needed):
            if layer.name in observed:
                reading = Reading(observed[layer.name], expected, layer.encoding)
                compared.append((new_row(layer, expected, reading, inquiry.tolerance), reading))
        result = Result(
            tuple(row for row, _ in compared),
            inquiry.tolerance,
            expected=f"{network.source} ({network.arithmetic})" if network.source else "the golden model",
            network_layers=len(network.layers),
        )
        if result.match and inquiry.explain is None:
            return result
        search = Search(inquiry.more_faults)
        tracer = Tracer(network, fit_inputs(network, inputs), layers, search, inquiry.tolerance, joined=joined)
        return follow_rows(result, tracer, ((layers[row.name], row, reading, None) for row, reading in compared), inquiry)


def follow_rows(
    result: Result, tracer: Tracer, steps: Iterable[tuple[Tensor, Row, Reading, Array | None]], inquiry: Inquiry
) -> Result:
    """``result`` with each row diagnosed, and with traces of the asked-for or the first wrong values."""
    wanted = inquiry.explain and _index_to_explain(result, *inquiry.explain)
    rows: list[Row] = []
    traces: dict[str, ValueTrace] = {}
    for tensor, row, reading, fallback in steps:
        inquiry.on_progress(len(rows), len(result.rows))
        rows.append(row := tracer.follow(tensor, row, reading, fallback))
        first = row.own_difference and row.own_difference.first
        index = None
        if wanted:
            index = wanted[1] if wanted[0] == row.name else None
        elif first and row.cause != "truncated" and row in replace(result, rows=tuple(rows)).headline_rows:
            index = first.index
        if index is not None and tracer.site:
            is_known = index < reading.size and (reading.is_blank is None or not reading.is_blank[index])
            if trace := trace_value(tracer.site, index, reading.values[index] if is_known else None):
                traces[row.name] = trace
    notes = ("Only a value of a convolution or a max pool that can be recomputed can be explained.",)
    return replace(
        result,
        rows=tuple(rows),
        traces=tuple(traces.values())[-1:],
        notes=result.notes + (notes if wanted and not traces else ()),
    )


def _index_to_explain(result: Result, label: Label, position: Position) -> tuple[str, int]:
    row = next((row for row in result.rows if str(label) in (row.name, str(row.layer))), None)
    if row is None:
        first = result.rows[0].layer
        raise Macc9Error(f"expected a layer of the dump to explain, such as {first}, found {shorten(str(label))}")
    if len(position) != len(row.shape) or not all(0 <= at < size for at, size in zip(position, row.shape, strict=True)):
        raise Macc9Error(f"expected a position inside layer {row.layer} ({format_shape(row.shape)}), found {position}")
    return row.name, int(np.ravel_multi_index(position, row.shape))
