"""A dump with an array for each layer: a folder, an ``.npz``, or several C arrays."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from ...errors import Macc9Error
from ...network import Layer, Tensor
from .collector import Collector, some_of
from .fitting import Fit
from .matching import match_sources, names_a_layer
from .model import Model
from .sources import Source
from .unnamed import read_unnamed


def read_named(sources: Sequence[Source], model: Model, dump: Collector) -> None:
    if len(sources) == 1 and sources[0].options.form:
        sources = [_as_output(sources[0], model.network.tensors)]
    if first := next((source for source in sources if source.name in model.network.tensors), None):
        model.adopt_batch(first, first.name)
    matched = match_sources(sources, model)
    rest = [source for source in sources if source not in matched]
    if not model.picked and (strays := [source.label for source in rest if names_a_layer(source)]):
        raise Macc9Error(
            f"{dump.path}: expected outputs of the model's {len(model.network.layers)} layers, found "
            f"{some_of(strays)}. If that is meant, list the layers to check with --layers"
        )
    taken = _take(matched, model, dump)
    if not rest or any(name in model.blobs for name in matched.values()):
        _add_absent(set(matched.values()), model, dump)
    elif len(rest) == 1:
        read_unnamed(rest[0], model, dump)
        return
    else:
        raise Macc9Error(
            f"{dump.path}: expected arrays named after layers, such as {model.network.layers[0].name}, found "
            f"{some_of(source.label for source in rest)}. List their layers in order with --layers"
        )
    if renamed := [f"{source.label} as {name}" for source, name in taken.items() if source.name != name]:
        dump.notes.append(f"Took {some_of(renamed)}.")
    if ignored := [source.label for source in sources if source not in taken]:
        dump.notes.append(f"Ignored {some_of(ignored)}.")


def _take(matched: Mapping[Source, str], model: Model, dump: Collector) -> dict[Source, str]:
    """Add the wanted layers and all extras to ``dump``, in the network's order. Gives those added."""
    places = {name: place for place, name in enumerate(model.blobs)}
    taken = {}
    for source, name in sorted(matched.items(), key=lambda pair: places.get(pair[1], -1)):
        is_wanted = not model.picked or name in model.picked or model.slot(name).is_extra
        if is_wanted and not _is_other_input(fit := model.fit(source, name)):
            dump.add(fit)
            taken[source] = name
    return taken


def _is_other_input(fit: Fit) -> bool:
    """Under the input's name, people also keep the picture from before it was prepared."""
    (slot,) = fit.selection.slots
    if not slot.is_extra or slot.tensor is None:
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
