"""The names of layers in files, and lists of layers such as ``0,2,4-8``."""

import re
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from ..errors import Macc9Error, brief_names
from ..network import Layer, Network

_NAMES_SHOWN = 5

# The words for kinds of layer. Of two in one name, the earlier here counts.
_KIND_WORDS = {
    "layer": "[a-z]*layer",
    "convolutional": "[a-z]*conv(?:olution|olutional)?",
    "maxpool": "(?:max_?)?pool(?:ing)?",
    "avgpool": "(?:avg|average)_?pool(?:ing)?",
    "connected": "fc|ip|dense|connected",
    **{kind: kind for kind in ("upsample", "shortcut", "route", "concat", "softmax", "relu", "bn")},
}
_OUTPUT_WORDS = re.compile(r"(?:_(?:out|output|ofm|expected|golden|dump|data|fix|aquant|int_8))+$")
_OTHER_ROLES = re.compile(
    r"_(?:in|ifm|inputs?|w|weights?|b|bias|biases|scales?|multipliers?|sum|biased|split)_"
)


class Numbered(NamedTuple):
    """``conv3`` has the ``kind`` convolutional, ``layer3`` the kind ``layer``, and ``out_3`` none."""

    kind: str | None
    number: int


def name_key(name: str) -> str:
    """What the spellings of one name share: ``layer_02``, ``Layer2_out`` and ``/layer/2:0`` give the same."""
    return _OUTPUT_WORDS.sub("", _words(name.removesuffix(":0")))


def numbered(name: str) -> Numbered | None:
    """The layer's number in a name. There is none in ``conv3x3``, nor in ``layer0_weights``."""
    words = re.sub(r"(?<=[a-z])_[123]_d(?=_)", "", f"_{_words(name)}_")
    if _OTHER_ROLES.search(words):
        return None
    if re.fullmatch("conv2d|max_pooling2d|dense", name):
        words += "0_"  # Keras gives the first layer of a kind no number.
    for kind, word in _KIND_WORDS.items():
        if found := re.search(f"_(?<!avg_)(?<!average_)(?:{word})_([0-9]+)_(?!x_[0-9])", words):
            return Numbered(kind, int(found[1]))
    found = re.fullmatch(r"(?:_[a-z]+)*_([0-9]+)(?:_[a-z]+)*_", words)
    return found and Numbered(None, int(found[1]))


def is_named_like_a_layer(name: str) -> bool:
    return bool((found := numbered(name)) and found.kind)


def is_a_kind(name: str) -> bool:
    """Whether ``name`` is just the word for a kind of layer, such as ``fc``."""
    return bool(re.fullmatch("|".join(_KIND_WORDS.values()), name_key(name)))


def _words(name: str) -> str:
    words = re.findall(r"[^\W\d_]+|[0-9]{1,18}", name[:1000].lower())
    return "_".join(word.lstrip("0") or "0" for word in words)


def some_of(names: Collection[object]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(brief_names(str(name))[:80] for name in list(names)[:_NAMES_SHOWN]) + more


def convolutions(network: Network) -> list[Layer]:
    """The layers of a ``check.txt``."""
    return [layer for layer in network.layers if layer.kind == "convolutional"]


def layers_by_name(network: Network) -> dict[str, Layer]:
    """Each layer under the names of the blobs hidden in it, and then under its own."""
    return {name: layer for layer in network.layers for name in (*layer.inner_names, layer.name)}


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
        stem = identifier(brief_names(name))
        while stem.lower() in taken:
            stem += f"_{position}"
        taken.add(stem.lower())
        stems[name] = stem
    return stems


def pick_names(network: Network, text: str) -> list[str]:
    """:func:`pick` among the layers, and the blobs hidden in them."""
    layers = {layer.name: Numbered(layer.kind, index) for index, layer in enumerate(network.layers)}
    names = layers_by_name(network)
    items = (item.strip().removesuffix(";...") for item in text.split(","))
    # A bare number is a layer's, even where tensors have numbers too.
    spelled = (one if one in names or one.isdecimal() else network.aliases.get(one, one) for one in items)
    return pick(",".join(spelled), list(names), layers)


def pick_layers(network: Network, text: str) -> list[Layer]:
    """As :func:`pick_names`, where a hidden blob stands for the layer that it is part of."""
    return list(dict.fromkeys(map(layers_by_name(network).__getitem__, pick_names(network, text))))


def pick(text: str, names: Sequence[str], layers: Mapping[str, Numbered | None]) -> list[str]:
    """Those of ``names`` in a list of numbers, ranges, names, kinds, ``conv``, ``last`` and ``all``.

    They keep the list's order, unless it has a kind. Only ``layers`` can be picked by more than their name.
    """
    if not isinstance(text, str):
        raise Macc9Error(f"layers: expected a list as text, such as '0,2,4-8', found {text!r:.40}")
    items = [item.strip() for item in text.split(",") if item.strip()]
    if not items:
        raise Macc9Error(f"--layers: expected a list with at least one layer, found {text!r}")
    picked: dict[str, None] = {}
    has_kind = False
    for item in items:
        kind = {"conv": "convolutional", "pool": "maxpool"}.get(item.lower(), item.lower())
        of_kind = [name for name, one in layers.items() if one and one.kind == kind and item not in names]
        picked |= dict.fromkeys(of_kind or _pick(item, names, layers))
        has_kind |= bool(of_kind)
    return [name for name in names if name in picked] if has_kind else list(picked)


def _pick(item: str, names: Sequence[str], layers: Mapping[str, Numbered | None]) -> list[str]:
    if item in names:
        return [item]
    if item.lower() in ("all", "last"):
        return list(layers) if item.lower() == "all" else list(layers)[-1:]
    numbers = {name: one.number for name, one in layers.items() if one}
    if found := re.fullmatch(r"([0-9]{1,9})(?:\s*(?:-|\.\.)\s*([0-9]{1,9}))?", item):
        span = range(int(found[1]), int(found[2] or found[1]) + 1)
        if span and len({number for number in numbers.values() if number in span}) == len(span):
            return [name for name, number in numbers.items() if number in span]
    elif same := [name for name in names if name_key(name) == name_key(item)]:
        return same
    near = get_close_matches(item, names, n=1)
    hint = f"Did you mean {near[0]}?" if near else f"There are {some_of(layers)}"
    has_no_gap = numbers and sorted(numbers.values()) == list(range(len(numbers)))
    known = (
        f"from 0 to {len(numbers) - 1}, a range, a name or a known kind" if has_no_gap else "that is there"
    )
    raise Macc9Error(f"--layers: expected a layer {known}, found {item!r:.80}. {hint}")
