"""A dump that is one array, whose length has to tell which layers it holds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from ...errors import Macc9Error
from ...network import Action, Layer, Network, Tensor
from ..naming import convolutions, numbered
from ..options import DumpOptions
from .collector import Collector
from .fitting import Fit, Selection, exact_fit, fit_one, possible_fits, with_recorded_layout
from .matching import match_numbers
from .model import Model
from .sources import Source

_MAX_SINGLE_LAYERS = 1000
_TELLING_KINDS = ("layer", "convolutional", "maxpool", "connected")


def read_unnamed(source: Source, model: Model, dump: Collector) -> None:
    contents = source.load()
    if model.picked:
        selections = [Selection([model.slot(name) for name in model.picked])]
    else:
        selections = _selections(source, model, dump.path.name)
    if shaped := [one for one in selections if _has_shape(source, one)]:
        shaped = shaped[:1] if shaped[0] is selections[0] else shaped
        fits = [replace(fit_one(contents, one.slots[0], source.options), selection=one) for one in shaped]
        fit = _only(fits, "shape", model)
    else:
        usual, *others = possible_fits(contents, selections, source.options)
        usual = [fit.with_found_rows() for fit in usual]
        others = [[_with_evident_rows(fit) for fit in fits] for fits in others]
        fit = exact_fit(usual) or _unusual_fit(usual[0], others, model)
    dump.scope = dump.scope._replace(is_whole=True)
    if not model.picked:
        dump.notes.append(f"Took {dump.path.name} as {fit.selection.description}.")
    dump.add(fit)


def _selections(source: Source, model: Model, file_name: str) -> list[Selection]:
    """What the array may hold, the usual thing first. A file that is named like a layer holds that layer."""
    names = (source.name, file_name.rpartition(".")[0])
    called = next(filter(None, (_blob_called(replace(source, name=name), model) for name in names)), None)
    groups: dict[tuple[str, ...], str] = {(called,): called} if called else {}
    for words, tensors in _groups(model.network):
        if group := tuple(tensor.name for tensor in tensors if isinstance(tensor, Layer)):
            groups.setdefault(group, group[0] if len(group) == 1 else f"{words}, joined")
        if groups and file_name.lower() == "check.txt":
            break
    slots = {name: model.slot(name) for name in model.blobs}
    return [
        Selection([slots[name] for name in group], words)
        for group, words in groups.items()
        if called is None or called in group
    ]


def _blob_called(source: Source, model: Model) -> str | None:
    if (name := model.find(source.name)) in model.blobs:
        return name
    if not (found := numbered(source.name)) or found.kind not in _TELLING_KINDS:
        return None
    if name := match_numbers([source], model).get(source):
        return name
    raise Macc9Error(
        f"{source.load().source} is named like a layer that {model.network.source} does not have. "
        "Say which layers it holds with --layers"
    )


def _with_evident_rows(fit: Fit) -> Fit:
    """One length in seven would do for detections, so each row must also begin with an image and a class."""
    found = fit.with_found_rows()
    if found is fit or not found.is_exact or found.storage(found.selection.slots[-1]).is_integer:
        return fit
    labels = found.layers()[-1].values[..., :2]
    return found if (labels == np.rint(labels)).all() else fit


def _groups(network: Network) -> Iterator[tuple[str, Iterable[Tensor]]]:
    yield "the outputs of all convolutions", convolutions(network)
    yield "all layers", network.layers
    for kind, words in (("maxpool", "max pools"), ("connected", "connected layers")):
        both = [layer for layer in network.layers if layer.kind in ("convolutional", kind)]
        yield f"the convolutions and {words}", both
    yield "the network's outputs", network.outputs
    yield "the inputs of the last layers", [network.tensors[n] for o in network.outputs for n in o.inputs[:1]]
    for layer in network.layers[-_MAX_SINGLE_LAYERS:]:
        yield layer.name, [layer]


def _has_shape(source: Source, selection: Selection) -> bool:
    contents, (slot, *more) = source.load(), selection.slots
    if more or sum(side > 1 for side in contents.shape or ()) < 2:
        return False
    return with_recorded_layout(contents, slot, DumpOptions()).layout is not None


def _only(fits: Sequence[Fit], clue: str, model: Model) -> Fit:
    """A detector's head is as long as its input, which is where hardware stops. Other doubts need a flag."""
    raw, heads = [fit for fit in fits if not _is_head(fit)], [fit for fit in fits if _is_head(fit)]
    if len(raw) == len(heads) == 1:
        is_finished = not _resembles(raw[0], 0, model) and _resembles(heads[0], 0, model)
        return heads[0] if is_finished else raw[0]
    if len(fits) > 1:
        names = " or ".join(fit.selection.description for fit in fits[:6])
        raise Macc9Error(f"{fits[0].contents.source}: its {clue} fits {names}. Say which with --layers")
    return fits[0]


def _is_head(fit: Fit) -> bool:
    tensor = fit.selection.slots[0].tensor
    return isinstance(tensor, Layer) and tensor.operation.core.action is Action.DETECT


def _unusual_fit(default: Fit, others: Sequence[Sequence[Fit]], model: Model) -> Fit:
    """For contents that do not have the length of ``default``.

    The beginning of ``default`` is a dump cut short, never a dump of fewer layers.
    """
    rivals = list(filter(None, map(exact_fit, others)))
    if default.reading.deep:
        rivals = [
            fit
            for fit in rivals
            if fit.selection.slots != default.selection.slots[: len(fit.selection.slots)]
        ]
    first, length = default.selection.slots[0], len(default.contents)
    rivals = [fit for fit in rivals if fit.is_likeliest] or rivals
    if rivals and length not in accumulate(map(default.length, default.selection.slots)):
        if any(fit.selection.slots[0] != first for fit in rivals) and _resembles(default, 0, model):
            rivals = [fit for fit in rivals if fit.selection.slots[0] == first]
        if rivals:
            return _only(rivals, "length", model)
    # The length is wrong. It is a dump of more layers only if the first of those is in its place.
    for fit, *_ in others:
        pairs = enumerate(zip(fit.selection.slots, default.selection.slots, strict=False))
        position = next((position for position, (ours, theirs) in pairs if ours != theirs), 0)
        if position and fit.total_length > length > default.total_length and _resembles(fit, position, model):
            return fit
    return default


def _resembles(fit: Fit, position: int, model: Model) -> bool:
    try:
        return model.resembles(fit.layers()[position])
    except Macc9Error:
        return False
