"""The names of layers in files, and lists of layers such as ``0,2,4-8``."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from ..errors import Macc9Error
from ..network import Layer, Network


def convolutions(network: Network) -> list[Layer]:
    """The layers of a ``check.txt``."""
    return [layer for layer in network.layers if layer.kind == "convolutional"]


def layers_by_name(network: Network) -> dict[str, Layer]:
    """Each layer under the names of the blobs hidden in it, and then under its own."""
    return {name: layer for layer in network.layers for name in (*dict(layer.hidden), layer.name)}


def blob_stems(network: Network) -> dict[str, str]:
    """:func:`file_stems` of the layers, the blobs hidden in them, and the inputs."""
    names = [*(layer.name for layer in network.layers), *layers_by_name(network), *network.tensors]
    return file_stems(list(dict.fromkeys(names)))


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


def pick_names(network: Network, text: str) -> list[str]:
    """The layers and hidden blobs in a list of numbers, ranges, names, kinds, ``conv``, ``last`` and ``all``.

    They keep the list's order, unless it has a kind.
    """
    items, owners = [item.strip() for item in text.split(",") if item.strip()], layers_by_name(network)
    groups = ([item] if item in owners else [layer.name for layer in _pick(network, item)] for item in items)
    names = list(dict.fromkeys(name for group in groups for name in group))
    if not names:
        raise Macc9Error(f"expected a list with at least one layer of {network.source}, found {text!r}")
    by_kind = any(item.lower() in _kinds(network) for item in items)
    return [name for name in owners if name in names] if by_kind else names


def pick_layers(network: Network, text: str) -> list[Layer]:
    """As :func:`pick_names`, where a hidden blob stands for the layer that it is part of."""
    return list(dict.fromkeys(map(layers_by_name(network).__getitem__, pick_names(network, text))))


def _kinds(network: Network) -> set[str]:
    return {"conv", *(layer.kind for layer in network.layers)} - {*layers_by_name(network)}


def _pick(network: Network, item: str) -> Sequence[Layer]:
    layers, word = network.layers, item.lower()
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
