"""No fault is named where the golden model itself had to wrap or saturate one of its numbers."""

from collections.abc import Mapping
from dataclasses import replace

from ..network import Array, Layer, Network
from ..network.running import input_misfits
from .result import Finding, Result

_INPUT_ADVICE = "If the input holds codes, add --input-codes. Otherwise give it a wider type"
_LAYER_ADVICE = "Give that number the type that it has in your design: see --weight-format and --bias-format"


def with_misfits(result: Result, network: Network, inputs: Mapping[str, Array]) -> Result:
    """Findings that rest on such a number become ``unknown``, and say so."""
    doubts = {name: f"{sentence} {_LAYER_ADVICE}" for name, sentence in reversed(network.numerics.misfits)}
    doubts |= {
        name: f"{sentence} {_INPUT_ADVICE}" for name, sentence in input_misfits(network, inputs).items()
    }
    dumped = {row.name for row in result.rows}
    reached: dict[str, str | None] = {}
    for tensor in network.tensors.values():
        sources = tensor.inputs if isinstance(tensor, Layer) else ()
        inherited = (reached.get(name) for name in sources if name not in dumped)
        reached[tensor.name] = doubts.get(tensor.name) or next(filter(None, inherited), None)
    changed = {
        id(row.finding): _in_doubt(row.finding, doubt)
        for row in result.rows
        if row.finding
        and row.origin != "inherited"
        and row.cause != "truncated"
        and (doubt := reached.get(row.name))
    }
    return replace(
        result,
        rows=tuple(replace(row, finding=changed.get(id(row.finding), row.finding)) for row in result.rows),
    )


def _in_doubt(finding: Finding, doubt: str) -> Finding:
    return Finding("unknown", f"The golden model may be what differs here. In {doubt}.", None, finding.layer)
