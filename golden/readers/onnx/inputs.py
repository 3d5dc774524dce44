"""The graph's inputs: their sizes, layout and type."""

from collections.abc import Sequence
from dataclasses import replace

from ...errors import Macc9Error, errors_at, shorten
from ...formats import Encoding
from ...network import Input, Shape, format_shape
from ...network.preprocessing import default_for_imported
from .file import CODE_FORMATS, MAX_AXES, REAL_TYPES, Port, numpy_type
from .layout import CHANNELS_LAST

PICTURE_CHANNELS = (1, 3, 4)


def _stated(port: Port) -> str:
    return ", ".join(str(size or "?") for size in port.sizes) if port.sizes else "no shape"


def _is_open(port: Port) -> bool:
    return port.sizes is None or any(isinstance(size, str) for size in port.sizes[1:])


def _given_shape(port: Port, given: Shape) -> Shape:
    """The batch may be left out."""
    if port.sizes is None or len(given) == len(port.sizes):
        return given
    if len(given) == len(port.sizes) - 1:
        return port.sizes[0] if isinstance(port.sizes[0], int) else 1, *given
    raise Macc9Error(
        f"it has {len(port.sizes)} axes ({_stated(port)}), but --input-shape is {format_shape(given)}"
    )


def _shape(port: Port, named_sizes: dict[str, int]) -> Shape:
    sizes = [named_sizes.get(size, 0) if isinstance(size, str) else size for size in port.sizes or ()]
    if port.sizes is None or not all(sizes[1:]):
        example = ",".join(str(size or 640) for size in [1, *sizes[1:]]) if sizes else "1,3,640,640"
        raise Macc9Error(f"its size is not fixed ({_stated(port)}). Give it, as in --input-shape {example}")
    return (sizes[0] or 1, *sizes[1:]) if sizes else ()


def _input(port: Port, shape: Shape) -> Input:
    if not 1 <= len(shape) <= MAX_AXES:
        raise Macc9Error(f"it must have 1 to {MAX_AXES} axes, but has {len(shape)}")
    if port.type not in (*REAL_TYPES, *CODE_FORMATS):
        raise Macc9Error(f"inputs of type {numpy_type(port.type)} are not supported")
    encoding = Encoding(CODE_FORMATS[port.type], (1.0,)) if port.type in CODE_FORMATS else None
    is_nhwc = len(shape) == 4 and shape[3] in PICTURE_CHANNELS and shape[1] > max(PICTURE_CHANNELS)
    return Input(
        name=port.name,
        shape=(shape[0], shape[3], shape[1], shape[2]) if is_nhwc else shape,
        axes=CHANNELS_LAST if is_nhwc else (),
        encoding=encoding,
        takes_codes=encoding is not None,
    )


def network_inputs(ports: Sequence[Port], given: Shape | None) -> list[Input]:
    """``given`` is for the first input with an open size, or else the first. Others share named sizes."""
    if not ports:
        raise Macc9Error("no output of the model depends on an input")
    chosen = next(filter(_is_open, ports), ports[0])
    shapes: dict[str, Shape] = {}
    named_sizes: dict[str, int] = {}
    if given is not None:
        with errors_at(f"input {shorten(chosen.name, 80)}"):
            shapes[chosen.name] = shape = _given_shape(chosen, given)
        named_sizes = {
            name: size
            for name, size in zip(chosen.sizes or (), shape, strict=False)
            if isinstance(name, str) and name
        }
    inputs = []
    for port in ports:
        with errors_at(f"input {shorten(port.name, 80)}"):
            inputs.append(_input(port, shapes.get(port.name) or _shape(port, named_sizes)))
    return inputs


def with_encoding(tensor: Input, stated: Encoding | None) -> Input:
    """``stated`` is the encoding that the readers of an integer input give it."""
    encoding = stated or tensor.encoding
    steps = default_for_imported(encoding if len(tensor.shape) == 4 else None)
    return replace(tensor, encoding=encoding, preprocessing=steps)
