"""The names of layers in files, and lists of layers such as ``0,2,4-8``."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from ..errors import Macc9Error
from ..network import Layer, Network, Tensor


def convolutions(network: Network) -> list[Layer]:
    """The layers of a ``check.txt``."""
    return [layer for layer in network.layers if layer.kind == "convolutional"]


def other_blobs(network: Network) -> dict[str, Tensor]:
    """Inputs, and blobs hidden in fused layers, each with the tensor whose shape it has."""
    hidden = {name: layer for layer in network.layers for name, _ in layer.hidden}
    return {**{tensor.name: tensor for tensor in network.inputs}, **hidden}


def identifier(name: str) -> str:
    """``name`` as it can stand in a file name or in C."""
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:100] or "unnamed"


def file_stems(names: Sequence[str]) -> dict[str, str]:
    """An :func:`identifier` for each name, all different even where letter case does not count."""
    stems: dict[str, str] = {}
    taken: set[str] = set()
    for position, name in enumerate(names):
        stem = identifier(name)
        while stem.lower() in taken:
            stem += f"_{position}"
        taken.add(stem.lower())
        stems[name] = stem
    return stems


def pick_layers(network: Network, text: str) -> list[Layer]:
    """The layers in a list of numbers, ranges, names, kinds, ``conv``, ``last`` and ``all``, in its order."""
    picked = [layer for item in text.split(",") if item.strip() for layer in _pick(network, item.strip())]
    if not picked:
        raise Macc9Error(f"expected a list with at least one layer of {network.source}, found {text!r}")
    by_kind = any(item.strip().lower() in _kinds(network) for item in text.split(","))
    unique = list(dict.fromkeys(picked))
    return sorted(unique, key=lambda layer: layer.index) if by_kind else unique


def _kinds(network: Network) -> set[str]:
    return {"conv", *(layer.kind for layer in network.layers)} - {*network.tensors, *other_blobs(network)}


def _pick(network: Network, item: str) -> Sequence[Layer]:
    layers, word = network.layers, item.lower()
    if isinstance(named := network.tensors.get(item) or other_blobs(network).get(item), Layer):
        return [named]
    if word in ("all", "last"):
        return layers if word == "all" else layers[-1:]
    if word in _kinds(network):
        return [layer for layer in layers if layer.kind == ("convolutional" if word == "conv" else word)]
    if found := re.fullmatch(r"([0-9]{1,9})(?:\s*(?:-|\.\.)\s*([0-9]{1,9}))?", item):
        first, last = int(found[1]), int(found[2] or found[1])
        if first <= last < len(layers):
            return layers[first : last + 1]
    near = get_close_matches(item, [layer.name for layer in layers], n=1)
    hint = f". Did you mean {near[0]}?" if near else ""
    raise Macc9Error(f"expected a layer from 0 to {len(layers) - 1}, a range or a name, found {item!r}{hint}")
