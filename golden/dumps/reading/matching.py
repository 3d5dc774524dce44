"""Which layer a name such as ``layer10_out`` or ``conv3`` stands for."""

import re
from collections.abc import Mapping, Sequence

from ...errors import Macc9Error
from ...network import Layer
from ..naming import convolutions, file_stems, identifier
from .model import Model
from .sources import Source

_OTHER_ROLES = re.compile(
    r"(?:^|[^a-z])(?:in|ifm|inputs?|w|weights?|b|bias|biases|scales?|multipliers?|sum|biased)(?:[^a-z]|$)"
)
_OUTPUT_WORDS = re.compile(r"(?:_(?:out|output|ofm|expected|golden|dump|data|fix|aquant|int8))+$")
_LAYER_NUMBER = re.compile(r"(?:layer|conv)_?([0-9]{1,9})")
_ONLY_NUMBER = re.compile(r"(?:[a-z]+_)*(?:l|out|output|ofm|pool|maxpool|dump)?([0-9]{1,9})(?:_[a-z]+)*")


def match_sources(sources: Sequence[Source], model: Model) -> dict[Source, Layer]:
    """By the user's list, by name, by a number in the name, or else by order."""
    network = model.network
    by_own_name = any(source.name in network.tensors for source in sources)
    if model.picked and len(model.picked) == len(sources) and not by_own_name:
        return dict(zip(sources, model.picked, strict=True))
    if matched := match_names(sources, model):
        return matched
    for layers in (convolutions(network), network.layers):
        pairs = dict(zip(sources, layers, strict=False))
        if len(layers) == len(sources) and all(model.fit(*pair).is_exact for pair in pairs.items()):
            return pairs
    return {}


def match_names(sources: Sequence[Source], model: Model) -> dict[Source, Layer]:
    network = model.network
    stems = file_stems([layer.name for layer in network.layers])
    known = {stems[layer.name].lower(): layer for layer in network.layers}
    matched: dict[Source, Layer] = {}
    numbers: dict[Source, int] = {}
    for source in sources:
        stem = identifier(source.name).lower()
        layer = network.tensors.get(source.name) or known.get(stem) or known.get(_OUTPUT_WORDS.sub("", stem))
        if isinstance(layer, Layer):
            matched[source] = layer
        elif layer is None and not _OTHER_ROLES.search(stem):
            stem = stem.replace("conv2d", "conv")
            if found := _LAYER_NUMBER.search(stem) or _ONLY_NUMBER.fullmatch(stem):
                numbers[source] = int(found[1])
    # Beside keys that are layer names, "conv7" is some other blob rather than a count.
    if matched and isinstance(next(iter(matched.values())).label, str):
        return matched
    return matched | _match_numbers(numbers, model)


def _match_numbers(numbers: Mapping[Source, int], model: Model) -> dict[Source, Layer]:
    """Files may count all layers or only convolutions, from 0 or from 1. Their sizes tell which."""
    countings = [
        {source: layers[n - first] for source, n in numbers.items() if 0 <= n - first < len(layers)}
        for layers in (model.network.layers, convolutions(model.network))
        for first in (0, 1)
    ]
    scores = [_score(counting, model) for counting in countings]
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
        model.fit(source, layer)
        for source, layer in counting.items()
        if "conv" not in source.name.lower() or layer.kind == "convolutional"
    ]
    return sum(fit.is_exact for fit in fits), sum(fit.is_exact and fit.is_likeliest for fit in fits)
