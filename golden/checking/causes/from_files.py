"""Faults that need more than the network and its input: the picture, the float model or the dump."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, Literal

import numpy as np
from PIL import Image

from ...dumps import Dump
from ...files import StrPath
from ...formats import Encoding, Overflow
from ...images import is_picture, prepare_picture, read_picture
from ...layers import Convolution
from ...layers.convolution import as_float_convolution
from ...network import Array, Input, Layer, Network, Operation
from ...quantization import Settings, calibrate
from ..diagnosis.cause import Edit
from ..replay.fault import Fault
from ..replay.site import Feed, Site
from . import CATALOG, overflow, rounding

Resize = Callable[[Image.Image, tuple[int, int]], Image.Image]


def _centred(plane: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Bilinear with no antialiasing. Pillow truncates bytes here, so this goes through floats."""
    resized = plane.convert("F").transform(
        size, Image.Transform.EXTENT, (0, 0, *plane.size), Image.Resampling.BILINEAR
    )
    return Image.fromarray(np.rint(np.asarray(resized)).astype(np.uint8))


_RESIZES: dict[str, Resize] = {
    "pixel centres aligned, as OpenCV does": _centred,
    "Pillow's bilinear filter": partial(Image.Image.resize, resample=Image.Resampling.BILINEAR),
    "Pillow's bicubic filter": partial(Image.Image.resize, resample=Image.Resampling.BICUBIC),
    "the nearest pixel": partial(Image.Image.resize, resample=Image.Resampling.NEAREST),
}
_ADVICE = "Give both sides the same tensor: `macc9 export` writes ours, and -i takes a .npy."


def _other_input(tensor: Input, explanation: str, values: Callable[[], Array]) -> Fault:
    def feed(site: Site) -> Array | None:
        return site.operation.forward(values()) if site.name == tensor.name else None

    return Fault("input", explanation, "input", feed)


def dumped_inputs(network: Network, dump: Dump) -> Iterator[Fault]:
    for tensor in network.inputs:
        if layer := dump.extras.get(tensor.name):
            explanation = f"The design had another input: the one in its dump. {_ADVICE}"
            yield _other_input(tensor, explanation, partial(layer.values.astype, np.float32))


def other_resizings(network: Network, paths: Sequence[StrPath]) -> Iterator[Fault]:
    """The pictures at ``paths``, one for each input, fitted to it in other ways."""
    for tensor, path in zip(network.inputs, paths, strict=False):
        if is_picture(path):
            ours, pixels = tensor.preprocessing.resize, cache(partial(read_picture, path, tensor.shape[1]))
            other: Literal["stretch", "letterbox"] = "stretch" if ours == "letterbox" else "letterbox"
            refitted = replace(tensor, preprocessing=replace(tensor.preprocessing, resize=other))
            explanation = (
                f"The picture is fitted by {other}, and the golden model's by {ours} (see --resize)."
            )
            yield _other_input(tensor, explanation, partial(_prepared, pixels, refitted))
            for words, resize in _RESIZES.items():
                explanation = f"The picture is resized with {words}. {_ADVICE}"
                yield _other_input(tensor, explanation, partial(_prepared, pixels, tensor, resize))


def _prepared(pixels: Callable[[], Array], tensor: Input, resize: Resize | None = None) -> Array:
    planes, size = pixels(), (tensor.shape[3], tensor.shape[2])
    if resize is not None:
        planes = np.stack([np.asarray(resize(Image.fromarray(plane), size)) for plane in planes])
    return prepare_picture(planes, tensor)[None]


def other_quantizations(network: Network, read: Callable[[], Network], settings: Settings) -> Iterator[Fault]:
    """``network`` was quantised from the float model that ``read`` gives. Do that again, with a mistake."""
    model = cache(read)
    for cause in CATALOG.causes:
        for explanation, edit in cause.edits.items():
            yield Fault(cause.name, explanation, "layer", partial(_edited, network, model, settings, edit))
    if not settings.arithmetic.is_ap_fixed:
        return
    changes: list[tuple[str, str, dict[str, Any]]] = [
        *(("rounding", f"are rounded {words}", {"rounding": mode}) for mode, words in rounding.MODES.items()),
        *(
            ("overflow", overflow.MODES[mode], {"overflow": mode})
            for mode in (Overflow.WRAP, Overflow.SATURATE)
        ),
    ]
    for name, words, change in changes:
        for other in _with_mode(settings, change):
            explanation = f"Weights, input and results all {words}: try --format '{other.format}'."
            yield Fault(name, explanation, "style", partial(_recast, model, other))


def _with_mode(settings: Settings, change: dict[str, Any]) -> Iterator[Settings]:
    """The change made to ``--format`` alone, and to all three formats."""
    ours = settings.arithmetic
    data, weights, sums = (str(replace(one, **change)) for one in (ours.data, ours.weights, ours.accumulator))
    others = (
        replace(settings, format=data),
        replace(settings, format=data, weight_format=weights, acc_format=sums),
    )
    return (
        other for arithmetic, other in {one.arithmetic: one for one in others}.items() if arithmetic != ours
    )


def _cast_alone(model: Network, layer: Layer, settings: Settings) -> Operation:
    """``layer`` in ``ap_fixed``. A convolution follows it, since a network's last layers may stay float."""
    inputs = tuple(Input(name=name, shape=model.tensors[name].shape) for name in dict.fromkeys(layer.inputs))
    weights, bias = np.zeros((1, layer.shape[-1], 1, 1), np.float32), np.zeros(1, np.float32)
    reader = Layer(
        name=f"{layer.name} (read)",
        shape=(*layer.shape[:-1], 1),
        index=1,
        operation=Convolution(weights, bias, flatten_axis=len(layer.shape) - 1),
        inputs=(layer.name,),
    )
    network = Network(inputs=inputs, layers=(replace(layer, index=0), reader))
    return calibrate(network, settings).apply(network).layers[0].operation


def _recast(model: Callable[[], Network], settings: Settings, site: Site) -> Site | None:
    if site.is_input:
        return site.running(Feed(Encoding.of(settings.arithmetic.data)))
    layer = model().tensors[site.name]
    if isinstance(layer, Layer) and site.format and not site.operation.moves_values:
        return site.running(_cast_alone(model(), layer, settings))
    return None


def _edited(
    network: Network, model: Callable[[], Network], settings: Settings, edit: Edit, site: Site
) -> Array | None:
    """Exact in ``ap_fixed``. In ``intN`` the scales would change too, so the layer runs in float."""
    if site.datapath is None or site.format is None:
        return None
    layer = model().tensors[site.name]
    assert isinstance(layer, Layer)
    convolution = as_float_convolution(layer.operation)
    operation = convolution and edit(convolution)
    if operation is None:
        return None
    if settings.arithmetic.is_ap_fixed:
        return _cast_alone(model(), replace(layer, operation=operation), settings).forward(*site.inputs)
    x = network.tensors[site.sources[0]].decode(site.inputs[0]).astype(np.float32)
    return site.tensor.encode(operation.forward(x))
