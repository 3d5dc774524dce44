"""What a dump holds besides layers: inputs, stages such as ``layer_00.sum``, and Caffe's fused blobs."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ..dumps import Dump
from ..dumps.naming import layers_by_name
from ..layers.folding import recover
from ..network import Array, Inputs, Layer, Network, Tensor, run_layers
from ..network.running import encode_inputs, forward, run_parts
from .coverage import with_precision
from .diagnosis.tracing import Step
from .inquiry import Inquiry
from .measuring.reading import Observed
from .measuring.tolerance import Tolerance
from .result import Result, Row


def with_inner_values(result: Result, network: Network, inputs: Inputs, dump: Dump) -> Result:
    """Wrong ones get a row: a fused blob before its layer, the others only if no layer is wrong."""
    values = _right_values(network, inputs, dump.extras)
    steps = []
    for name, extra in dump.extras.items():
        if name in values:
            encoding = extra.tensor.encoding if extra.tensor else None
            tensor = Tensor(name=name, shape=extra.shape, encoding=encoding)
            step = Step.measured(tensor, values[name], Observed.of(extra), result.tolerance)
            steps.append(with_precision(step, values[name]))
    wrong = {step.row.name: step for step in steps if not (step.row.match and result.rows)}
    rows = []
    for row in result.rows:
        layer = network.tensors[row.name]
        assert isinstance(layer, Layer)
        rows += [
            _inside(wrong.pop(name), row) for name in layer.inner_names if name in wrong and not row.match
        ]
        rows.append(row)
    if all(row.match for row in rows):
        answers = Inquiry(result.tolerance).answer(list(wrong.values())).rows
        rows += [_with_hint(row) if row.name in network.parts else row for row in answers]
    else:
        rows = _after_earlier_part(rows, wrong, network, result.tolerance)
    unpaired = tuple(name for name in dump.extras if name not in values)
    return replace(result, rows=tuple(rows), unpaired=unpaired)


def _with_hint(row: Row) -> Row:
    hint = f"It is inside a fused layer. For a closer look at it, add --until {shlex.quote(row.name)}"
    return row if row.match else replace(row, symptom=f"{row.symptom or 'it differs'}. {hint}")


def _after_earlier_part(
    rows: list[Row], wrong: Mapping[str, Step], network: Network, tolerance: Tolerance
) -> list[Row]:
    """A wrong inner tensor comes first if its layer was not dumped, and lies before all that are wrong."""
    places = {name: place for place, name in enumerate(layers_by_name(network))}
    first, row = next((number, row) for number, row in enumerate(rows) if not row.match)
    earliest = min((name for name in wrong if name in network.parts), key=places.__getitem__, default=None)
    if earliest is None or places[earliest] > places[row.name]:
        return rows
    (answer,) = Inquiry(tolerance).answer([wrong[earliest]]).rows
    return [*rows[:first], _with_hint(answer), *rows[first:]]


def _inside(blob: Step, layer: Row) -> Row:
    symptom = (
        f"{blob.row.difference.mismatches:,} values are wrong in this blob, which is part of {layer.layer}"
    )
    return replace(blob.row, origin=layer.origin, finding=layer.finding, symptom=symptom)


def _right_values(network: Network, inputs: Inputs, names: Collection[str]) -> dict[str, Array]:
    """Codes for the tensors that have an encoding, and real values for all else."""
    # A dump may hold an input from before or after its cast, so one that is cast here is left out.
    kept = [tensor.name for tensor in network.inputs if tensor.takes_codes or not tensor.encoding]
    found = {name: x for name, x in encode_inputs(network, inputs).items() if name in kept}
    with_stages = {name.rpartition(".")[0] for name in names}

    def compute(layer: Layer, arguments: Sequence[Array]) -> Array:
        found.update(recover(layer, arguments))
        if any(part.name in names for part in layer.parts):
            found.update({part.name: values for part, values in run_parts(layer, arguments)})
        stages = layer.operation.stages(*arguments) if layer.name in with_stages else {}
        found.update({f"{layer.name}.{stage}": values for stage, values in stages.items()})
        return forward(layer, arguments)

    if any(name not in network.tensors for name in names):
        for _ in run_layers(network, inputs, compute):
            pass
    return found
