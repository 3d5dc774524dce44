"""A network's results as real values."""

from .network import Array, Inputs, Network, run_layers


def run(network: Network, inputs: Inputs) -> dict[str, Array]:
    """Every layer's output by name, as real values, in the shape that a dump holds.

    ``inputs`` is one array, or one for each input name. A Darknet network's outputs have no batch
    axis unless several images were given.
    """
    outputs = {layer.name: layer.decode(output) for layer, output in run_layers(network, inputs)}
    keep_batch = network.batched or len(next(iter(outputs.values()))) > 1
    return outputs if keep_batch else {name: output[0] for name, output in outputs.items()}
