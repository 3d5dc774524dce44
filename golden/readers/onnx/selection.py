"""Which nodes are needed, in which order, and whether all of them are supported."""

from collections import defaultdict
from collections.abc import Container, Sequence
from difflib import get_close_matches
from heapq import heappop, heappush

from ...errors import Macc9Error, format_count, shorten
from .file import Model, Node

SHAPE_READERS = ("Shape", "Size")
NODES_SHOWN = 5
OPERATORS_SHOWN = 50


def final_tensors(model: Model, until: str | None) -> tuple[str, ...]:
    """The graph's outputs, or the tensors or nodes that ``until`` lists."""
    if until is None:
        return tuple(dict.fromkeys(model.outputs))
    known = {node.name: node.output for node in model.nodes if node.name}
    known |= {name: name for node in model.nodes for name in node.outputs if name}
    names = [until] if until in known else [name.strip() for name in until.split(",")]
    for name in names:
        if name not in known:
            near = get_close_matches(name, known, n=1)
            hint = f"Did you mean {near[0]}?" if near else "macc9 info lists them."
            raise Macc9Error(f"--until: no node or computed tensor is called {shorten(name, 80)}. {hint}")
    return tuple(dict.fromkeys(known[name] for name in names))


def _producers(model: Model) -> dict[str, Node | None]:
    producers: dict[str, Node | None] = dict.fromkeys([*model.stored, *(port.name for port in model.inputs)])
    for node in model.nodes:
        for name in filter(None, node.outputs):
            if name in producers:
                raise Macc9Error(f"{node.label} writes {shorten(name, 80)}, which exists already")
            producers[name] = node
    return producers


def needed_nodes(model: Model, outputs: Sequence[str]) -> list[Node]:
    """Those that lead to ``outputs``. They keep the file's order, unless one stands before its input."""
    producers, waiting = _producers(model), list(outputs)
    sources: dict[Node, set[Node]] = {}
    readers = defaultdict(list)
    while waiting:
        if (name := waiting.pop()) not in producers:
            raise Macc9Error(f"the tensor {shorten(name, 80)} is used, but nothing produces it")
        if (node := producers[name]) and node not in sources:
            sources[node] = set(filter(None, map(producers.get, node.inputs)))
            waiting.extend(filter(None, node.inputs))
            for source in sources[node]:
                readers[source].append(node)
    ready, ordered = sorted(node.number for node, before in sources.items() if not before), []
    while ready:
        ordered.append(node := model.nodes[heappop(ready)])
        for reader in readers[node]:
            sources[reader].remove(node)
            if not sources[reader]:
                heappush(ready, reader.number)
    if stuck := [node for node, before in sources.items() if before]:
        raise Macc9Error(f"the graph has a loop, which leads to {stuck[0].label}")
    return ordered


def refuse_unsupported(
    model: Model, nodes: Sequence[Node], supported: Container[str], on_constants: Container[str]
) -> None:
    """List every unsupported node. Operators ``on_constants`` may not read the data."""
    data = {port.name for port in model.inputs}
    failed: set[str] = set()
    refused: dict[str, list[Node]] = defaultdict(list)
    last_good: dict[str, None] = {}
    for node in nodes:
        reads_data = not data.isdisjoint(node.inputs) and node.operator not in SHAPE_READERS
        if node.operator not in supported or (reads_data and node.operator in on_constants):
            refused[node.operator + " (supported only on constants)" * (node.operator in supported)].append(
                node
            )
            if failed.isdisjoint(node.inputs):
                last_good |= dict.fromkeys(name for name in node.inputs if name in data)
            failed.update(filter(None, node.outputs))
        elif not failed.isdisjoint(node.inputs):
            failed.update(filter(None, node.outputs))
        if reads_data:
            data.update(filter(None, node.outputs))
    if refused:
        computed = [name for name in last_good if all(name != port.name for port in model.inputs)]
        raise Macc9Error(_refusal(refused, computed))


def _refusal(refused: dict[str, list[Node]], last_good: Sequence[str]) -> str:
    lines = ["these operators are not supported:"]
    for operator, nodes in list(refused.items())[:OPERATORS_SHOWN]:
        more = f" and {len(nodes) - NODES_SHOWN:,} more" if len(nodes) > NODES_SHOWN else ""
        name = operator if operator.isprintable() and len(operator) < 100 else shorten(operator)
        lines.append(f"  {name}: {', '.join(node.label for node in nodes[:NODES_SHOWN])}{more}")
    if len(refused) > OPERATORS_SHOWN:
        lines.append(f"  and {format_count(len(refused) - OPERATORS_SHOWN, 'more operator')}")
    if last_good:
        lines.append(f"To run the part before them, add --until {','.join(last_good[:NODES_SHOWN])!r}")
    return "\n".join(lines)
