"""What a match is worth: how exact it is, what it leaves out, and when it is too little for a pass."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from ..dumps import Dump
from ..errors import Macc9Error, brief_names
from ..network import Array, Layer, Network
from .diagnosis.tracing import Step
from .measuring.precision import precision_of
from .result import Result
from .wording import format_layers

_HARDWARE_KINDS = ("convolutional", "connected", "maxpool")


def with_precision(step: Step, expected: Array, *, is_reference_exact: bool = True) -> Step:
    if not step.row.match:
        return step
    with np.errstate(all="ignore"):
        words, is_too_coarse = precision_of(step.reading, expected, is_reference_exact=is_reference_exact)
    return step._replace(row=replace(step.row, precision=words, is_too_coarse=is_too_coarse))


def with_skipped_layers(result: Result, network: Network) -> Result:
    compared = {row.name for row in result.rows}
    skipped = tuple(layer.label for layer in network.layers if layer.name not in compared)
    return replace(result, network_layers=len(network.layers), skipped_layers=skipped)


def with_fused_layers(result: Result, fused: Mapping[Layer, Layer]) -> Result:
    """``fused`` maps each layer that was computed but not written to the one that was written instead."""
    return replace(result, fused_layers={one.label: last.label for one, last in fused.items()})


def gaps(network: Network, names: Collection[str]) -> list[Layer]:
    """The layers that are not among ``names``, although others of their kind are."""
    kinds = {layer.kind for layer in network.layers if layer.name in names}
    return [layer for layer in network.layers if layer.kind in kinds and layer.name not in names]


def doubts_on_dump(dump: Dump, network: Network | None) -> Iterator[str]:
    """Why a match of the layers in ``dump`` is no pass."""
    yield from dump.scope.doubts
    if network is None or dump.scope.is_whole or dump.options.layers or not dump.layers:
        return
    found = [layer for layer in network.layers if layer.name in dump.layers]
    missing = gaps(network, dump.layers)
    if not missing and found[-1].index == len(found) - 1:
        missing = [layer for layer in network.layers[len(found) :] if layer.kind in _HARDWARE_KINDS]
    # A run that stops leaves every layer up to some point, and none after.
    if missing and missing[0].index > found[-1].index:
        yield (
            f"{dump.source} has nothing after layer {brief_names(str(found[-1].label))}, "
            "so the run may have stopped before "
            f"{format_layers([layer.label for layer in missing])}. The values that are there match. "
            f"If the dump is complete, give --layers {_as_list(found)}"
        )


def _as_list(layers: list[Layer]) -> str:
    if len(layers) > 1 and layers[-1].index == len(layers) - 1:
        return f"0-{layers[-1].index}"
    # A bare number would be taken for a layer's.
    spellings = (
        [str(one.label), *(alias for alias in one.aliases if not alias.isdecimal())] for one in layers
    )
    return shlex.quote(",".join(min(names, key=len) for names in spellings))


def refusing_doubts(result: Result, doubts: Iterable[str] = ()) -> Result:
    """A mismatch stands whatever else is in doubt. A match does not."""
    if not result.match:
        return result
    for doubt in doubts:
        raise Macc9Error(doubt)
    for row in result.rows:
        if row.is_too_coarse:
            raise Macc9Error(
                f"{result.actual}: layer {row.layer} is given to {row.precision}, which rounds away "
                "almost all of its values, so a match would prove nothing. Dump it with more digits"
            )
    return result
