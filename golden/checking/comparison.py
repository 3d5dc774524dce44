"""Checking a dump against the golden model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import Macc9Error
from ..network import Array, Inputs, Layer, Network, run_layers
from ..network.running import encode_inputs
from .difference import measure, shown_shape
from .reading import Observed, Reading
from .result import Finding, Label, Result, Row
from .tolerance import Tolerance

Outputs = Mapping[Label, ArrayLike | Observed] | Mapping[str, Array] | Mapping[int, Array]


def find_layer(network: Network, label: Label) -> Layer:
    """The layer with this name or number."""
    layers = network.layers
    layer = network.tensors.get(str(label))
    if isinstance(layer, Layer):
        return layer
    if str(label).isdecimal() and int(label) < len(layers):
        return layers[int(label)]
    raise Macc9Error(
        f"expected a layer's number (0 to {len(layers) - 1}) or name ({layers[0].name}...), found {label!r}"
    )


def check(
    network: Network, inputs: Inputs, actual: Outputs, *, atol: float = 0, rtol: float = 0, ulp: int = 0
) -> Result:
    """Compare ``actual``, the outputs of some or all layers by number or name, with the golden model."""
    tolerance = Tolerance(atol, rtol, ulp)
    observed = {
        find_layer(network, label).name: values
        if isinstance(values, Observed)
        else Observed(np.asarray(values))
        for label, values in actual.items()
    }
    if not observed:
        raise Macc9Error("expected the output of at least one layer, found none")
    rows: list[Row] = []
    seen = encode_inputs(network, inputs)
    diverged = False
    with np.errstate(all="ignore"):
        for layer, expected in run_layers(network, inputs):
            own = layer.operation.forward(*(seen[name] for name in layer.inputs)) if diverged else expected
            seen[layer.name] = own
            if layer.name not in observed:
                continue
            reading = Reading(observed[layer.name], expected.shape, layer.encoding)
            difference = measure(expected, reading, tolerance)
            row = Row(layer.name, layer.label, layer.kind, shown_shape(expected.shape), difference)
            if not row.match:
                inherited = measure(own, reading, tolerance).match
                row = replace(
                    row,
                    origin="inherited" if inherited else "own",
                    finding=Finding("unknown", "No known fault fits.", None),
                    symptom=f"{difference.mismatches:,} of {difference.values:,} values are wrong",
                )
                if reading.is_whole:
                    seen[layer.name], diverged = reading.values.reshape(own.shape).astype(own.dtype), True
            rows.append(row)
            if len(rows) == len(observed):
                break
    return Result(tuple(rows), tolerance, network_layers=len(network.layers))
