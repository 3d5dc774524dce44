"""``wiring``: a layer takes its values from the wrong channel, source or tensor."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...network import Action, Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.fault import Fault
from ..replay.site import Site
from ..solving.channels import channel_sources, with_channels
from ..solving.copies import copied_channels, has_own_filters
from ..solving.kernels import kernel_figure
from ..solving.maps import format_map, is_one_swap, is_permutation, map_size, rule_of, sentence
from ..solving.sums import inversion_of
from ..wording import format_list, format_numbered

cause = Cause("wiring")

_JOINS = (Action.CONCATENATE, Action.ADD)
_MOST_SOURCES = 4
_NEAREST_LAYERS = 4


def _with_source(site: Site, number: int, values: Array) -> Array:
    inputs = list(site.inputs)
    inputs[number] = values.reshape(inputs[number].shape).astype(inputs[number].dtype)
    return site.on(*inputs).output


def _in_order(site: Site, order: tuple[int, ...]) -> Array:
    return site.on(*(site.inputs[number] for number in order)).output


def _source_words(evidence: Evidence, site: Site, number: int) -> tuple[str, int]:
    """A name for the source, and the code that stands for 0 in it."""
    network = evidence.surroundings.network
    tensor = network.tensors[site.sources[number]] if network else None
    label = getattr(tensor, "label", site.sources[number])
    return f"layer {label}", tensor.encoding.zero_point if tensor and tensor.encoding else 0


@cause.solver
def wrong_sources_of_a_join(evidence: Evidence) -> Iterator[Fault]:
    for site in evidence.layers:
        count = len(site.inputs)
        if site.action not in _JOINS or not 1 < count <= _MOST_SOURCES:
            continue
        names, zeros = zip(*(_source_words(evidence, site, number) for number in range(count)), strict=True)
        for number, x in enumerate(site.inputs):
            for zero in {zeros[number], 0}:
                text = f"The input from {names[number]} is empty: zeros stand in its place."
                yield cause.solved(
                    text,
                    site,
                    partial(_with_source, number=number, values=np.full_like(x, zero)),
                    kind="layer",
                )
        for order in list(itertools.permutations(range(count)))[1:]:
            text = f"The inputs are taken in the order {format_list([names[number] for number in order])}."
            yield cause.solved(text, site, partial(_in_order, order=order), kind="layer")


@cause.in_layer(
    "The route takes part {part} of its input, which is another than it should.",
    Action.CONCATENATE,
    part=range(4),
)
def other_part(site: Site, part: int) -> Array | None:
    is_another = part < (site.setting("groups") or 0) and part != site.setting("group_id")
    return site.with_setting("group_id", part).output if is_another else None


@cause.solver
def another_tensor(evidence: Evidence) -> Iterator[Fault]:
    if evidence.is_only_rounding:
        return
    for site in evidence.layers[-_NEAREST_LAYERS:]:
        for number, x in enumerate(site.inputs if site.sources else ()):
            for layer, values in evidence.surroundings.earlier_tensors(site.name, x[0].size):
                if layer.name != site.sources[number] and (values.dtype.kind == "f") == (x.dtype.kind == "f"):
                    right = _source_words(evidence, site, number)[0]
                    text = f"The layer reads layer {layer.label} in place of {right}."
                    yield cause.solved(
                        text, site, partial(_with_source, number=number, values=values), 1, "layer"
                    )
    for layer, values in evidence.surroundings.earlier_tensors(evidence.site.name, evidence.output[0].size):
        # A layer that only passes on its input may have lost its function: that is another cause.
        if values.size == evidence.output.size and (
            evidence.site.macs or layer.name not in evidence.site.sources
        ):
            text = f"The dump of this layer holds the output of layer {layer.label}."
            yield cause.solved_output(text, evidence.site, values.reshape(evidence.output.shape), 2)


@cause.solver
def repeated_channels(evidence: Evidence) -> Iterator[Fault]:
    sources = copied_channels(evidence)
    if sources is not None and not is_permutation(sources) and not has_own_filters(evidence):
        text = sentence(format_map(sources, "channel", "hold{s} the values of"), rule_of(sources))
        yield cause.solved_output(text, evidence.site, evidence.output[:, sources], map_size(sources))


@cause.slow_solver
def other_input_channels(evidence: Evidence) -> Iterator[Fault]:
    sources, inversion = channel_sources(evidence), inversion_of(evidence)
    if sources is None or inversion is None:
        return
    own = np.arange(len(sources))
    known = np.where(sources < 0, own, sources)
    reads_the_picture = any(
        site.is_input and (site.name,) == inversion.site.sources for site in evidence.segment.sites
    )
    if np.array_equal(known, own) or (reads_the_picture and np.array_equal(sources, [2, 1, 0])):
        return
    if is_one_swap(known):
        text = sentence(f"{format_numbered('input channel', np.flatnonzero(known != own))} are swapped")
    else:
        text = sentence(
            f"the kernels for {format_map(known, 'channel', 'are applied to input')}", rule_of(known)
        )
    if (sources < 0).any():
        text += f" No values arrive for {format_numbered('channel', np.flatnonzero(sources < 0))}."
    elif is_permutation(known) and inversion.datapath.layer.groups == 1:
        text += " Kernels that are loaded in the opposite order would do the same."
    size = map_size(known) + 6 * np.count_nonzero(sources < 0)
    apply = partial(with_channels, sources=sources)
    yield cause.solved(text, inversion.site, apply, size, changes_input=True, figure=kernel_figure(evidence))
