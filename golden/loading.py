"""Opening a model of any kind."""

import re
from pathlib import Path
from typing import Literal

from .darknet import read_darknet
from .errors import Macc9Error
from .files import StrPath, read_text
from .images.preprocessing import Mean, with_preprocessing
from .layers import Order
from .network import Network

WEIGHTS_SUFFIXES = {".weights": "Darknet", ".caffemodel": "Caffe"}
MODEL_SUFFIXES = {".cfg": "Darknet", ".prototxt": "Caffe"}
CAFFE_LAYER = re.compile(r"^[ \t]*layers?\s*+:?\s*+[{<]", re.MULTILINE)


def model_kind(model: StrPath) -> str:
    """By the suffix or, for another name such as ``deploy.txt``, by the contents."""
    suffix = Path(model).suffix.lower()
    if suffix in WEIGHTS_SUFFIXES:
        raise Macc9Error(f"{model}: expected the model (.cfg, .prototxt or .m9) first, found a weights file")
    if suffix in MODEL_SUFFIXES:
        return MODEL_SUFFIXES[suffix]
    from .quantization import is_quantized_file

    if is_quantized_file(model):
        return "quantised"
    return "Caffe" if CAFFE_LAYER.search(read_text(model, "a .cfg or .prototxt")) else "Darknet"


def _refuse(model: StrPath, reason: str, given: dict[str, object]) -> None:
    for what, value in given.items():
        if value is not None:
            raise Macc9Error(f"{model}: expected no {what}, since {reason}; found {value}")


def load(
    model: StrPath,
    weights: StrPath | None = None,
    *,
    dialect: str | None = None,
    order: Order | None = None,
    resize: Literal["stretch", "letterbox"] | None = None,
    mean: Mean | None = None,
    scale: float | None = None,
    channel_order: Literal["rgb", "bgr"] | None = None,
) -> Network:
    """Read a Darknet ``.cfg``, a Caffe ``.prototxt`` or a quantised ``.m9``.

    Without ``weights`` the first two give a network that has its shapes, and runs only if it has no
    parameters.

    ``dialect`` is the Darknet program to match: ``yolo2_light``, ``darknet`` or ``alexeyab``; by
    default the first of those that has all that the cfg uses. ``order`` is ``direct`` (the default:
    fused batch norm and one window sum for each channel, as the PE computes) or ``gemm`` (the
    program as shipped, and for Caffe each layer apart).

    The other options change how a picture becomes the input: ``(resized - mean) * scale``. ``mean`` is
    one value, one for each channel, or a ``.binaryproto`` or ``.npy`` file.
    """
    _choose("resize", resize, ("stretch", "letterbox"))
    _choose("channel_order", channel_order, ("rgb", "bgr"))
    network = _read(model, weights, dialect, order)
    return with_preprocessing(network, resize=resize, mean=mean, scale=scale, channel_order=channel_order)


def _choose(name: str, given: str | None, choices: tuple[str, ...]) -> None:
    if given not in (None, *choices):
        raise Macc9Error(f"{name}: expected {' or '.join(choices)}, found {given!r}")


def _read(model: StrPath, weights: StrPath | None, dialect: str | None, order: Order | None) -> Network:
    kind = model_kind(model)
    if kind == "quantised":
        from .quantization import load_quantized

        given: dict[str, object] = {"weights file": weights, "dialect": dialect, "order": order}
        _refuse(model, "a quantised model holds its own", given)
        return load_quantized(model)
    if weights is not None and (found := WEIGHTS_SUFFIXES.get(Path(weights).suffix.lower(), kind)) != kind:
        raise Macc9Error(f"{weights}: expected weights for the {kind} model {model}, found {found}'s")
    if kind == "Caffe":
        from .caffe import read_caffe

        _refuse(model, "a dialect is a Darknet program and this is a Caffe model", {"dialect": dialect})
        return read_caffe(model, weights, order=order or "direct")
    return read_darknet(model, weights, dialect=dialect, order=order or "direct")
