"""What a dump holds besides layers: inputs, stages such as ``layer_00.sum``, and Caffe's fused blobs."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..dumps import Dump
from ..layers.folding import recover
from ..network import Array, Inputs, Layer, Network, Tensor, run_layers
from ..network.running import encode_inputs, forward, run_parts
from .coverage import with_precision
from .diagnosis.tracing import Step
from .inquiry import Inquiry
from .measuring.reading import Observed
from .result import Result, Row


def with_inner_values(result: Result, network: Network, inputs: Inputs, dump: Dump) -> Result:
    """Wrong ones get a row: a fused blob before its layer, the others only if no layer is wrong."""
    values = _right_values(network, inputs, dump.extras)
    steps = []
    for name, layer in dump.extras.items():
        if name in values:
            encoding = layer.tensor.encoding if layer.tensor else None
            tensor = Tensor(name=name, shape=layer.shape, encoding=encoding)
            step = Step.measured(tensor, values[name], Observed.of(layer), result.tolerance)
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
        rows += Inquiry(result.tolerance).answer(list(wrong.values())).rows
    unpaired = tuple(name for name in dump.extras if name not in values)
    return replace(result, rows=tuple(rows), unpaired=unpaired)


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
