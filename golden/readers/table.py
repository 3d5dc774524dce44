"""Which reader opens which file. A reader is imported only when a file needs it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..errors import Macc9Error
from ..files import StrPath, read_text
from ..network import Network

Read = Callable[..., Network]
CAFFE_LAYER = re.compile(r"^[ \t]*layers?\s*+:?\s*+[{<]", re.MULTILINE)


@dataclass(frozen=True)
class Reader:
    """``function()`` gives ``read(model, **options)``, which gets those ``options`` that the user set.

    An option that is not listed is refused. ``weights_suffix`` is that of a separate weights file.
    """

    name: str
    suffix: str
    function: Callable[[], Read]
    options: tuple[str, ...] = ()
    weights_suffix: str | None = None


def _darknet() -> Read:
    from .darknet import read_darknet

    return read_darknet


def _caffe() -> Read:
    from .caffe import read_caffe

    return read_caffe


def _onnx() -> Read:
    from .onnx import read_onnx

    return read_onnx


def _tflite() -> Read:
    from .tflite import read_tflite

    return read_tflite


def _description() -> Read:
    from .description import read_description

    return read_description


def _quantized() -> Read:
    from .m9 import load_quantized

    return load_quantized


DARKNET = Reader("Darknet", ".cfg", _darknet, ("weights", "dialect", "order"), ".weights")
CAFFE = Reader("Caffe", ".prototxt", _caffe, ("weights", "order"), ".caffemodel")
QUANTIZED = Reader("quantised", ".m9", _quantized)
READERS = (
    DARKNET,
    CAFFE,
    Reader("ONNX", ".onnx", _onnx, ("dialect", "order", "until", "input_shape")),
    Reader("TFLite", ".tflite", _tflite, ("dialect", "until", "input_shape")),
    Reader("described", ".toml", _description),
    QUANTIZED,
)
FILE_SUFFIXES = {suffix for reader in READERS for suffix in (reader.suffix, reader.weights_suffix) if suffix}


def model_suffixes() -> str:
    *first, last = (reader.suffix for reader in READERS)
    return f"{', '.join(first)} or {last}"


def reader_of_weights(path: StrPath) -> Reader | None:
    suffix = Path(path).suffix.lower()
    return next((reader for reader in READERS if reader.weights_suffix == suffix), None)


def find_reader(model: StrPath) -> Reader:
    """By the suffix or, for another name such as ``deploy.txt``, by the contents."""
    if reader_of_weights(model):
        raise Macc9Error(
            f"{model} is a weights file. Give the model ({model_suffixes()}) first, and then its weights"
        )
    for reader in READERS:
        if reader.suffix == Path(model).suffix.lower():
            return reader
    from .m9 import is_quantized_file

    if is_quantized_file(model):
        return QUANTIZED
    return CAFFE if CAFFE_LAYER.search(read_text(model, f"a model ({model_suffixes()})")) else DARKNET
