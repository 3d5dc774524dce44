"""Reading version 1, whose records were named after the Python classes of release 0.1.0.

Most are records of today's schema under another name. Its integer operations become lists of steps.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...formats import Arithmetic, FixedFormat, Overflow, Requantizer, Rounding
from ...layers import in_float
from ...network import Array, Network, Numerics, Tensor
from ...quantization import recipe
from ...quantization.yolo2_light import light_convolution
from .records import build, unpack

_GONE: dict[str, Any] = {
    "FixedFormat": FixedFormat,
    "Arithmetic": Arithmetic,
    "Requantizer": Requantizer,
    "FixedConvolution": recipe.convolution,
}
_MODES = {"Rounding": Rounding, "Overflow": Overflow}
_SENTENCE = re.compile(
    r"(?P<format>\S+?)(?: data, (?P<weight_format>\S+) weights, (?P<acc_format>\S+) accumulator)?"
    r"(?:, (?!Caffe|dialect )(?P<notes>.+?))?"
    r"(?:, (?P<framework>Caffe))?"
    r"(?:, dialect (?P<dialect>\w+)(?: \(for (?P<dialect_reason>.+)\))?)?"
    r"(?:, order (?P<order>\w+))?"
)
_MAX_LENGTH = 1000


def read_network(record: Mapping[str, Any], arrays: Mapping[str, Array]) -> Network:
    rest = dict(record["fields"])
    inputs = _value(rest.pop("inputs"), arrays, ())
    tensors, layers = {tensor.name: tensor for tensor in inputs}, []
    for entry in rest.pop("layers"):
        layer = _value(entry, arrays, [tensors[name] for name in entry["fields"]["inputs"]])
        layers.append(tensors.setdefault(layer.name, layer))
    numerics = _numerics(rest.pop("arithmetic"))
    fields = {key: _value(item, arrays, ()) for key, item in rest.items()}
    return build("network", fields | {"inputs": inputs, "layers": tuple(layers), "numerics": numerics})


def _value(value: Any, arrays: Mapping[str, Array], sources: Sequence[Tensor]) -> Any:
    """``sources`` are the tensors that the layer being read takes."""
    match value:
        case list():
            return tuple(_value(item, arrays, sources) for item in value)
        case {"class": name, "value": member}:
            return _MODES[name](member)
        case {"class": str(name), "fields": dict(stored)}:
            fields = {key: _value(item, arrays, sources) for key, item in stored.items() if key != "origin"}
            return _record(name, fields, sources)
    return unpack(value, arrays)


def _record(name: str, fields: dict[str, Any], sources: Sequence[Any]) -> Any:
    match name:
        case "FixedSum":
            return recipe.rectified_sum(len(sources), **fields)
        case "FixedAverage":
            return recipe.global_average(
                sources[0].encoding.format, fields["input_zero_point"], fields["requantizer"]
            )
        case "FloatOperation":
            return in_float(fields["operation"], fields["input_encodings"], fields["output_encoding"])
        case "FloatActivated":
            wrapped = fields["activation"]
            target = wrapped.after[0].encoding if wrapped.after else None
            return recipe.activated(fields["core"], wrapped.before[0].encoding, wrapped.inner, target)
        case "LightConvolution":
            core = fields.pop("integers")
            return light_convolution(core.weights, core.window, core.groups, **fields)
    if name in _GONE:
        return _GONE[name](**fields)
    return build(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower(), fields)


def _numerics(sentence: str) -> Numerics:
    """The arithmetic was stored only as a sentence. One that the user wrote is kept whole, as a note."""
    if len(sentence) > _MAX_LENGTH or not (match := _SENTENCE.fullmatch(sentence)):
        return Numerics(notes=(sentence,))
    notes = (match["notes"],) if match["notes"] else ()
    fields: dict[str, Any] = {**match.groupdict(), "notes": notes}
    return Numerics(**fields)
