"""Faults that need more than the network and its input: the picture itself, or the float model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from PIL import Image

from ..files import StrPath
from ..images import is_picture, prepare_picture, read_picture
from ..network import Array, Input, Layer, Network
from ..quantization import Settings, quantize
from .cause import Fault
from .causes.rounding import MODES
from .site import Feed, Site

_FILTERS = {
    "Pillow's bilinear filter": Image.Resampling.BILINEAR,
    "Pillow's bicubic filter": Image.Resampling.BICUBIC,
    "the nearest pixel": Image.Resampling.NEAREST,
}
_ADVICE = "Give both sides the same tensor: `macc9 export` writes ours, and -i takes a .npy."


def other_resizings(network: Network, paths: Sequence[StrPath]) -> Iterator[Fault]:
    """The pictures at ``paths``, one for each input, fitted to it in other ways."""
    for tensor, path in zip(network.inputs, paths, strict=False):
        if not is_picture(path):
            continue
        pixels = cache(partial(read_picture, path, tensor.shape[1]))
        ours = tensor.preprocessing.resize
        other = "stretch" if ours == "letterbox" else "letterbox"
        refitted = replace(tensor, preprocessing=replace(tensor.preprocessing, resize=other))  # type: ignore[arg-type]
        ways: dict[str, Callable[[], Array]] = {
            f"The picture is fitted by {other}, and the golden model's by {ours} (see --resize).": partial(_prepared, pixels, refitted, None),
            f"The picture is resized with pixel centres aligned, as OpenCV does. {_ADVICE}": partial(_prepared, pixels, tensor, _centred),
        }
        for words, filter in _FILTERS.items():
            ways[f"The picture is resized with {words}. {_ADVICE}"] = partial(_prepared, pixels, tensor, partial(_filtered, filter))
        for explanation, values in ways.items():
            yield Fault("input", explanation, "layer", partial(_fed_with, tensor.name, cache(values)))


def _fed_with(name: str, values: Callable[[], Array], site: Site) -> Array | None:
    return site.operation.forward(values()) if site.is_input and site.tensor.name == name else None


def _prepared(pixels: Callable[[], Array], tensor: Input, resize: Callable[[Image.Image, tuple[int, int]], Image.Image] | None) -> Array:
    planes = pixels()
    if resize is not None:
        planes = np.stack([resize(Image.fromarray(plane), (tensor.shape[3], tensor.shape[2])) for plane in planes])
    return prepare_picture(planes, tensor)[None]


def _filtered(filter: Image.Resampling, plane: Image.Image, size: tuple[int, int]) -> Image.Image:
    return plane.resize(size, filter)


def _centred(plane: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Bilinear with no antialiasing. Pillow truncates bytes here, so this goes through floats."""
    resized = plane.convert("F").transform(size, Image.Transform.EXTENT, (0, 0, *plane.size), Image.Resampling.BILINEAR)
    return Image.fromarray(np.rint(resized).astype(np.uint8))


def other_rounding_modes(read: Callable[[], Network], settings: Settings) -> Iterator[Fault]:
    """The float model that ``read`` gives, cast to the same ``ap_fixed`` types with another mode, weights included."""
    arithmetic = settings.arithmetic
    if not arithmetic.is_ap_fixed:
        return
    for mode, words in list(MODES.items())[:2]:
        formats = (arithmetic.data, arithmetic.weights, arithmetic.accumulator)
        if any(format.rounding is not mode for format in formats):
            data, weights, sums = (str(replace(format, rounding=mode)) for format in formats)
            other = cache(partial(_quantized, read, replace(settings, format=data, weight_format=weights, acc_format=sums)))
            explanation = f"Weights, input and results are all rounded {words}: try --format '{data}'."
            yield Fault("rounding", explanation, "style", partial(_as_in, other))


def _as_in(other: Callable[[], Network], site: Site) -> Site | None:
    tensor = other().tensors.get(site.tensor.name)
    if tensor is None or not (site.sources or site.is_input):
        return None
    return site.running(tensor.operation if isinstance(tensor, Layer) else Feed(tensor.encoding))


def _quantized(read: Callable[[], Network], settings: Settings) -> Network:
    return quantize(read(), settings)
