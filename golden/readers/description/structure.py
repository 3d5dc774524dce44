"""The layers of a Darknet cfg as entries of a description, which then needs only numbers and steps."""

from typing import Any

from ...geometry import Window
from ...layers.activation import activation_of
from ...network import Action, Layer, Network


def window_keys(window: Window) -> dict[str, Any]:
    padding = [*window.pad_before, *window.pad_after]
    keys = {"size": window.size, "stride": window.stride, "padding": padding, "dilation": window.dilation}
    found = {
        key: int(value[0]) if len(set(value)) == 1 else list(map(int, value)) for key, value in keys.items()
    }
    return {
        key: value for key, value in found.items() if (key, value) not in (("padding", 0), ("dilation", 1))
    }


def entry_of(network: Network, layer: Layer) -> dict[str, Any] | None:
    """None for a layer that has no integer form: it keeps its own operation."""
    operation: Any = layer.operation
    keys: dict[str, Any] = {"name": layer.name, "inputs": list(layer.inputs)}
    if (activation := activation_of(operation).name) != "linear":
        keys["activation"] = activation
    if operation.action is Action.CONVOLVE and operation.flatten_axis is None:
        sizes = {"filters": operation.filters, "groups": operation.groups, **window_keys(operation.window)}
        return keys | {"kind": "conv", **sizes}
    if operation.action is Action.CONVOLVE:
        return keys | {"kind": "connected", "filters": operation.filters}
    if operation.action is Action.MAX_POOL:
        return keys | {"kind": "maxpool", **window_keys(operation.window)}
    if operation.action is Action.AVERAGE:
        window = getattr(operation, "window", None)
        return keys | {"kind": "avgpool"} | (window_keys(window) if window else {})
    if operation.is_plain_sum(*network.input_shapes(layer)):
        return keys | {"kind": "add"}
    if operation.action is Action.CONCATENATE and operation.groups == 1:
        return keys | {"kind": "concat"}
    if operation.action is Action.UPSAMPLE and operation.moves_values:
        return keys | {"kind": "upsample", "stride": operation.stride}
    return None
