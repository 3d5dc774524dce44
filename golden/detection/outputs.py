"""The outputs that objects or classes are read from: computed here, or finished from a user's dump."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..dumps import Dump
from ..errors import Macc9Error
from ..network import Array, Compute, Inputs, Layer, Network, placeholder, run_layers
from ..network.running import blank_inputs, forward
from .objects import heads


def final_layers(network: Network) -> list[Layer]:
    """A detector's heads, or a classifier's last layer."""
    return [layer for layer, _ in heads(network)] or [network.layers[-1]]


def final_outputs(network: Network, inputs: Inputs, compute: Compute = forward) -> dict[str, Array]:
    wanted, results = final_layers(network), run_layers(network, inputs, compute)
    return {layer.name: layer.decode(output) for layer, output in results if layer in wanted}


def _decodes_boxes(network: Network, layer: Layer) -> bool:
    """Whether it weighs the shares of a softmax, as in the DFL head of YOLOv8. The host usually does that."""
    source = network.tensors[layer.inputs[0]]
    while isinstance(source, Layer) and source.operation.moves_values:
        source = network.tensors[source.inputs[0]]
    return (
        network.has_weights and isinstance(source, Layer) and source.kind == "softmax" and layer.shape[1] == 1
    )


def outputs_from_dump(network: Network, dump: Dump) -> dict[str, Array]:
    """The final outputs, from the latest layers in ``dump``. Only layers without weights are computed."""
    if dump.length_fault:
        raise Macc9Error(dump.length_fault.message)
    wanted = final_layers(network)
    needed = {layer.name for layer in wanted}
    for layer in reversed(network.layers):
        if layer.name in needed and layer.name not in dump.layers:
            if network.macs(layer) and not _decodes_boxes(network, layer):
                raise Macc9Error(
                    f"{dump.source} does not have the output of {layer.name}. Dump that layer too, or say "
                    "what the dump holds with --layers"
                )
            needed.update(layer.inputs if layer.operation.reads_values else ())

    def compute(layer: Layer, arguments: Sequence[Array]) -> Array:
        if layer.name not in needed:
            return placeholder(layer.shape)
        if layer.name in dump.layers:
            values = dump.layers[layer.name].values.astype(np.float32)
            if unknown := np.count_nonzero(np.isnan(values)):
                raise Macc9Error(
                    f"{dump.source}: {unknown:,} of its {values.size:,} values in {layer.name} are NaN, X "
                    "or a skipped address. Run 'macc9 check' to find the fault"
                )
            return layer.encode(values)
        return layer.operation.forward(*arguments)

    return final_outputs(replace(network, has_weights=True), blank_inputs(network), compute)
