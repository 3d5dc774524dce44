"""Which layer a name such as ``layer10_out`` or ``conv3`` stands for."""

import re
from collections.abc import Mapping, Sequence

from ...errors import Macc9Error
from ...network import Layer
from ..naming import convolutions, identifier
from .model import OUTPUT_WORDS, Model
from .sources import Source

LAYER_NUMBER = re.compile(r"(?:layer|conv)_?([0-9]{1,9}+)(?!x[0-9])")

_ONLY_NUMBER = re.compile(r"(?:[a-z]+_)*(?:l|out|output|ofm|pool|maxpool|dump)?([0-9]{1,9})(?:_[a-z]+)*")
_OTHER_ROLES = re.compile(
    r"(?:^|[^a-z])(?:in|ifm|inputs?|w|weights?|b|bias|biases|scales?|multipliers?|sum|biased)(?:[^a-z]|$)"
)


def match_sources(sources: Sequence[Source], model: Model) -> dict[Source, str]:
    """By name, by the user's list, by a number in the name, or else by order."""
    network = model.network
    named = {source: name for source in sources if (name := model.find(source.name))}
    rest = [source for source in sources if source not in named]
    if blobs := [source for source, name in named.items() if name in model.blobs]:
        # Beside Caffe's blob names, "conv7" is some other blob rather than a count.
        if isinstance(network.layers[0].label, str) or not _numbers(rest):
            return named
        # layer_10 is a name of ours, but beside layer_9 it counts the way that file does.
        extras = {source: name for source, name in named.items() if name not in model.blobs}
        return extras | match_numbers([*blobs, *rest], model)
    if len(model.picked) == len(rest):
        return named | dict(zip(rest, model.picked, strict=True))
    if numbered := match_numbers(rest, model):
        return named | numbered
    for layers in (convolutions(network), network.layers):
        pairs = {source: layer.name for source, layer in zip(rest, layers, strict=False)}
        if len(layers) == len(rest) and all(model.fit(*pair).is_exact for pair in pairs.items()):
            return named | pairs
    return named


def names_a_layer(source: Source) -> bool:
    """Whether its name, such as ``layer_20``, can mean nothing but the output of a layer."""
    return bool(re.fullmatch(r"layer_?[0-9]+", OUTPUT_WORDS.sub("", identifier(source.name).lower())))


def match_numbers(sources: Sequence[Source], model: Model) -> dict[Source, str]:
    return {source: layer.name for source, layer in _best_counting(_numbers(sources), model).items()}


def _numbers(sources: Sequence[Source]) -> dict[Source, int]:
    numbers = {}
    for source in sources:
        stem = identifier(source.name).lower().replace("conv2d", "conv")
        found = LAYER_NUMBER.search(stem) or _ONLY_NUMBER.fullmatch(stem)
        if found and not _OTHER_ROLES.search(stem):
            numbers[source] = int(found[1])
    return numbers


def _best_counting(numbers: Mapping[Source, int], model: Model) -> dict[Source, Layer]:
    """Files may count all layers or only convolutions, from 0 or from 1. Their sizes tell which."""
    countings = [
        {source: layers[n - first] for source, n in numbers.items() if 0 <= n - first < len(layers)}
        for layers in (model.network.layers, convolutions(model.network))
        for first in (0, 1)
    ]
    # One size may fit by chance, so a counting that has a place for every file beats one that has not.
    is_whole = [len(counting) == len(numbers) for counting in countings]
    scores = [
        _score(counting, model) if whole or not is_whole[0] else (0, 0)
        for counting, whole in zip(countings, is_whole, strict=True)
    ]
    best = [counting for counting, score in zip(countings, scores, strict=True) if score == max(scores)]
    says_conv = all("conv" in source.name.lower() for source in numbers)
    if not any(max(scores)) or (best[0] is countings[0] and not says_conv):
        return countings[0]
    for source in numbers:
        meanings = sorted({counting[source].name for counting in best if source in counting})
        if len(meanings) > 1:
            raise Macc9Error(
                f"{source.load().source}: it could be {' or '.join(meanings)}. List the layers with --layers"
            )
    return best[0]


def _score(counting: Mapping[Source, Layer], model: Model) -> tuple[int, int]:
    """How many files have their layer's length, and how many of them with no unusual width or packing."""
    fits = [
        model.fit(source, layer.name)
        for source, layer in counting.items()
        if "conv" not in source.name.lower() or layer.kind == "convolutional"
    ]
    return sum(fit.is_exact for fit in fits), sum(fit.is_exact and fit.is_likeliest for fit in fits)
