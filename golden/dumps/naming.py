"""Which layers a list such as ``0,2,4-8``, or a file name such as ``layer10_out``, stands for."""

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches

from ..errors import Macc9Error
from ..network import Layer, Network, Tensor

_OTHER_ROLES = re.compile(
    r"(?:^|[^a-z])(?:in|ifm|inputs?|w|weights?|b|bias|biases|scales?|multipliers?|sum|biased)(?:[^a-z]|$)"
)
_OUTPUT_WORDS = re.compile(r"(?:_(?:out|output|ofm|expected|golden|dump|data|fix|aquant|int8))+$")


def convolutions(network: Network) -> list[Layer]:
    """The layers of a ``check.txt``."""
    return [layer for layer in network.layers if layer.kind == "convolutional"]


def other_blobs(network: Network) -> dict[str, Tensor]:
    """Inputs, and blobs hidden in fused layers, each with the tensor whose shape it has."""
    hidden = {name: layer for layer in network.layers for name, _ in layer.hidden}
    return {tensor.name: tensor for tensor in network.inputs} | hidden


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


def natural_order(name: str) -> list[int | str]:
    """A sort key that puts ``layer2`` before ``layer10``."""
    return [
        int(part) if index % 2 else part.lower()
        for index, part in enumerate(re.split(r"([0-9]{1,18})", name))
    ]


def pick_layers(network: Network, text: str) -> list[Layer]:
    """The layers in a list of numbers, ranges, names, kinds, ``conv``, ``last`` and ``all``, in its order."""
    picked = [layer for item in text.split(",") if item.strip() for layer in _pick(network, item.strip())]
    if not picked:
        raise Macc9Error(f"expected a list with at least one layer of {network.source}, found {text!r}")
    by_kind = any(item.strip().lower() in _kinds(network) for item in text.split(","))
    unique = list(dict.fromkeys(picked))
    return sorted(unique, key=lambda layer: layer.index) if by_kind else unique


def _kinds(network: Network) -> set[str]:
    return {"conv", *(layer.kind for layer in network.layers)} - set(network.tensors)


def _pick(network: Network, item: str) -> Sequence[Layer]:
    layers, word = network.layers, item.lower()
    if isinstance(named := network.tensors.get(item), Layer):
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


def match_names(
    names: Sequence[str], network: Network, fits: Callable[[str, Layer], bool], source: str
) -> dict[str, Layer]:
    """The layer that each name stands for, by the layer's own name or else by a number in it."""
    stems = file_stems([layer.name for layer in network.layers])
    known = {stems[layer.name].lower(): layer for layer in network.layers}
    matched: dict[str, Layer] = {}
    numbers: dict[str, int] = {}
    for name in names:
        stem = identifier(name).lower()
        layer = network.tensors.get(name) or known.get(stem) or known.get(_OUTPUT_WORDS.sub("", stem))
        if isinstance(layer, Layer):
            matched[name] = layer
        elif layer is None and not _OTHER_ROLES.search(stem):
            found = re.search(r"(?:layer|conv)_?([0-9]{1,9})", stem) or re.fullmatch(
                r"(?:[a-z]+_)*(?:l|out|output|ofm|pool|maxpool|dump)?([0-9]{1,9})(?:_[a-z]+)*", stem
            )
            if found:
                numbers[name] = int(found[1])
    # Beside keys that are layer names, "conv7" is some other blob rather than a count.
    if matched and isinstance(next(iter(matched.values())).label, str):
        return matched
    return matched | _match_numbers(numbers, network, fits, source)


def _match_numbers(
    numbers: dict[str, int], network: Network, fits: Callable[[str, Layer], bool], source: str
) -> dict[str, Layer]:
    """Files may count all layers or only convolutions, from 0 or from 1. Their sizes tell which."""
    countings = [
        {
            name: layers[number - first]
            for name, number in numbers.items()
            if 0 <= number - first < len(layers)
        }
        for layers in (network.layers, convolutions(network))
        for first in (0, 1)
    ]

    def agrees(name: str, layer: Layer) -> bool:
        return ("conv" not in name.lower() or layer.kind == "convolutional") and fits(name, layer)

    scores = [sum(agrees(name, layer) for name, layer in counting.items()) for counting in countings]
    best = [counting for counting, score in zip(countings, scores, strict=True) if score == max(scores)]
    says_conv = all("conv" in name.lower() for name in numbers)
    if max(scores) == 0 or (best[0] is countings[0] and not says_conv):
        return countings[0]
    for name in numbers:
        meanings = sorted({counting[name].name for counting in best if name in counting})
        if len(meanings) > 1:
            raise Macc9Error(
                f"{source}: {name} could be {' or '.join(meanings)}. List the layers with --layers"
            )
    return best[0]
