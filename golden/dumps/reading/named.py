"""A dump with an array for each layer: a folder, an ``.npz``, or several arrays in one text file."""

import math
from collections.abc import Container, Mapping
from dataclasses import replace

from ...errors import Macc9Error
from ...network import Input, Layer, Tensor
from ..naming import numbered, some_of
from .collector import Collector
from .fitting import Fit
from .matching import Matches, match_sources
from .model import Model
from .sources import Source, Sources
from .unnamed import read_unnamed


def read_named(found: Sources, model: Model, dump: Collector) -> None:
    # A runtime that keeps every tensor also gives the weights, whose names are much like the layers'.
    others = [one for one in found.arrays if one.name in model.network.other_names]
    sources, tensors = (
        [one for one in found.arrays if one.name not in model.network.other_names],
        model.network.tensors,
    )
    if others and not sources:
        raise Macc9Error(
            f"{dump.path}: it holds only tensors that no layer computes, such as {others[0].name}"
        )
    if len(sources) == 1 and found.scope.is_whole and sources[0].options.form:
        sources = [_as_output(sources[0], tensors)]
    if first := next((source for source in sources if source.name in tensors), None):
        model.adopt_batch(first, first.name)
    matched = match_sources(sources, model)
    rest = [source for source in sources if source not in matched]
    # Caffe's ReLU and batch norm work in place, so a dump of every layer may have their names too.
    is_complete = {layer.name for layer in model.network.layers} <= set(matched.values())
    spare = (None, "relu", "bn") if is_complete else (None,)
    strays = [one.label for one in rest if (number := numbered(one.name)) and number.kind not in spare]
    if strays and not model.picked:
        layers = [layer.name for layer in model.network.layers]
        raise Macc9Error(
            f"{dump.path}: expected only outputs of the model's {len(layers)} layers, found "
            f"{some_of(strays)}. The layers are {some_of(layers)}. Fix the name, or list the layers to check "
            "with --layers"
        )
    taken = _take(matched, model, dump)
    if not rest or any(name in model.blobs for name in matched.values()):
        _add_absent(set(matched.values()), model, dump)
    elif len(rest) == 1:
        read_unnamed(rest[0], model, dump)
        taken[rest[0]] = rest[0].name
    else:
        raise Macc9Error(
            f"{dump.path}: expected arrays named after layers, such as {model.network.layers[0].name}, found "
            f"{some_of([source.label for source in rest])}. List their layers in order with --layers"
        )
    if renamed := [f"{source.label} as {name}" for source, name in taken.items() if source.name != name]:
        dump.notes.append(f"Took {some_of(renamed)}.")
    unread = [one.label for one in sources if one not in taken and not _is_left_out(one, matched, model)]
    left = [f"{len(others)} tensor{'s' * (len(others) > 1)} that no layer computes (such as weights)"] * bool(
        others
    )
    dump.scope = dump.scope._replace(unread=(*unread, *left, *dump.scope.unread))


def _is_left_out(source: Source, matched: Matches, model: Model) -> bool:
    """By ``--layers``. The verdict names it as a layer, not as a file."""
    name = matched.get(source)
    return bool(name and model.picked and name not in model.picked and not model.slot(name).is_extra)


def _take(matched: Matches, model: Model, dump: Collector) -> Matches:
    """Add the wanted layers and all extras to ``dump``, in the network's order. Gives those added."""
    places = {name: place for place, name in enumerate(model.blobs)}
    # Of several files for one layer, --form chooses those of its kind.
    chosen = {name for source, name in matched.items() if source.options.form}
    taken = {}
    for source, name in sorted(matched.items(), key=lambda pair: places.get(pair[1], -1)):
        if _is_left_out(source, matched, model) or (name in chosen and not source.options.form):
            continue
        if _is_other_input(fit := model.fit(source, name)):
            continue
        if source.has_unknown_suffix and not source.options.form and not fit.is_exact:
            raise Macc9Error(
                f"{fit.contents.source} is named like {name}, but its suffix is not known and its length is "
                "not that layer's. Give its --form, or move it out of the folder"
            )
        dump.add(fit)
        taken[source] = name
    return taken


def _is_other_input(fit: Fit) -> bool:
    """Under the input's name, people also keep the picture from before it was prepared."""
    (slot,) = fit.selection.slots
    if not isinstance(slot.tensor, Input):
        return False
    return not fit.is_exact or (slot.tensor.encoding is None and fit.storage(slot).is_integer)


def _add_absent(present: Container[str], model: Model, dump: Collector) -> None:
    for name in model.blobs:
        if name in model.picked and name not in present:
            if name not in model.network.tensors:
                raise Macc9Error(f"{dump.path}: expected an array for {name}, found none")
            dump.add_absent(name, math.prod(model.slot(name).shape))


def _as_output(source: Source, tensors: Mapping[str, Tensor]) -> Source:
    """One file of an export. A layer's input is the output of the layer before."""
    owner, _, role = source.name.rpartition(".")
    layer = tensors.get(owner)
    if source.name in tensors or not isinstance(layer, Layer):
        return source
    roles = {f"input{n if len(layer.inputs) > 1 else ''}": name for n, name in enumerate(layer.inputs)}
    if not isinstance(tensors.get(roles.get(role, "")), Layer):
        raise Macc9Error(f"{source.label}: expected a layer's output, found the {role} of {owner}")
    return replace(source, name=roles[role])
