"""Turn an hls4ml model object into a macc9 description: ``describe(hls_model, "design.toml")``."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

Keys = dict[str, Any]


def type_name(precision: Any) -> str:
    """Such as ``ap_ufixed<8,0,AP_RND,AP_SAT>``, whichever backend the model is for."""
    modes = [f"AP_{getattr(precision, name)}" for name in ("rounding_mode", "saturation_mode")]
    return (
        f"ap_{'' if precision.signed else 'u'}fixed<{precision.width},{precision.integer},{','.join(modes)}>"
    )


class Describer:
    def __init__(self, tables_file: str) -> None:
        self.tables_file, self.arrays = tables_file, {}
        self.layers: list[Keys] = []
        # Padding and flattening become part of the layer that follows them.
        self.sources: dict[str, str] = {}
        self.padding: dict[str, list[int]] = {}

    def table(self, layer: Any, name: str, **keys: str) -> Keys:
        weights = layer.weights[name]
        # Iterating gives the decimal text that the C++ reads, which is not always the whole value.
        values = np.array([float(text) for text in weights]).reshape(weights.data.shape)
        self.arrays[array := f"{layer.name}_{name}"] = values
        return {
            "file": self.tables_file,
            "array": array,
            "real": True,
            "type": type_name(weights.type.precision),
            **keys,
        }

    def weighted(self, layer: Any, layout: str) -> Keys:
        accumulator = type_name(layer.get_attr("accum_t").precision)
        if "AP_WRAP" not in accumulator or layer.get_attr("strategy", "latency").lower() != "latency":
            raise ValueError(
                f"{layer.name}: only the Latency strategy with an accumulator that wraps is covered"
            )
        tables = {"weights": self.table(layer, "weight", layout=layout), "bias": self.table(layer, "bias")}
        return {**tables, "product": [accumulator], "accumulator": accumulator}

    def keys(self, layer: Any) -> Keys:
        get = layer.get_attr
        padding = self.padding.get(layer.inputs[0]) or [get(f"pad_{side}", 0) for side in SIDES]
        window = {"stride": [get("stride_height"), get("stride_width")], "padding": padding}
        match layer.class_name, re.sub("_", "", str(get("activation")).lower()):
            case "Conv2D" | "PointwiseConv2D", _:
                return {"kind": "conv", **window, **self.weighted(layer, "hwio")}
            case "Dense", _:
                return {"kind": "connected", **self.weighted(layer, "hwio")}
            case "BatchNormalization", _:
                return {
                    "kind": "batchnorm",
                    "scale": self.table(layer, "scale"),
                    "bias": self.table(layer, "bias"),
                }
            case "Pooling2D", _ if get("pool_op") == "Max":
                size, accumulator = [get("pool_height"), get("pool_width")], get("accum_t").precision
                return {"kind": "maxpool", "size": size, **window, "each_input": [type_name(accumulator)]}
            case "Merge", _ if get("op").lower() == "add":
                return {"kind": "add"}
            case "Activation", "linear" | "relu" as activation:
                return {"kind": "activation", "activation": activation}
            case "ParametrizedActivation", "leakyrelu":
                slope = {"values": float(get("activ_param")), "type": type_name(get("param_t").precision)}
                return {"kind": "activation", "activation": "leaky", "slope": slope}
        raise ValueError(f"{layer.name}: this example does not cover {layer.class_name} layers like this one")

    def add(self, layer: Any) -> None:
        inputs, output = [self.sources[name] for name in layer.inputs], layer.outputs[0]
        if layer.class_name == "ZeroPadding2D":
            self.padding[output] = [layer.get_attr(f"pad_{side}") for side in SIDES]
        if layer.class_name in ("ZeroPadding2D", "Reshape"):
            self.sources[output] = inputs[0]
            return
        self.sources[output] = layer.name
        result = type_name(layer.get_output_variable().type.precision)
        self.layers.append({"name": layer.name, "inputs": inputs, **self.keys(layer), "type": result})


SIDES = ("top", "left", "bottom", "right")


def describe(model: Any, path: str | Path) -> None:
    """Write the description, and its weights into an .npz file beside it."""
    tables = Path(path).with_suffix(".tables.npz")
    describer, (first, *layers) = Describer(tables.name), model.get_layers()
    variable = first.get_output_variable()
    *pixels, channels = map(int, variable.shape)
    describer.sources[first.outputs[0]] = first.name
    for layer in layers:
        describer.add(layer)
    source = {"name": first.name, "shape": [channels, *pixels], "type": type_name(variable.type.precision)}
    np.savez(tables, **describer.arrays)
    document = {"version": 1, "layout": "hwc", "input": source, "layer": describer.layers}
    Path(path).write_text(tomlkit.dumps(document), encoding="utf-8")
