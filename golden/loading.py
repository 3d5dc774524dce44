"""Opening a model of any kind."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

from .errors import Macc9Error
from .files import StrPath
from .images.preprocessing import Mean, Numbers, with_preprocessing
from .layers import Order
from .network import Network
from .network.preprocessing import Fit
from .readers.table import find_reader, reader_of_weights


def load(
    model: StrPath,
    weights: StrPath | None = None,
    *,
    dialect: str | None = None,
    order: Order | None = None,
    resize: Fit | None = None,
    mean: Mean | None = None,
    scale: float | None = None,
    channel_order: Literal["rgb", "bgr"] | None = None,
    input_shape: Sequence[int] | None = None,
    until: str | None = None,
    preprocess: str | None = None,
    divisor: float | None = None,
    std: Numbers | None = None,
    pad_value: float | None = None,
    head: str | None = None,
) -> Network:
    """Read a Darknet ``.cfg``, a Caffe ``.prototxt`` or a quantised ``.m9``.

    Without ``weights`` the first two give a network that has its shapes, and runs only if it has no
    parameters.

    ``dialect`` is the Darknet program to match: ``yolo2_light``, ``darknet`` or ``alexeyab``; by
    default the first of those that has all that the cfg uses. ``order`` is ``direct`` (the default:
    fused batch norm and one window sum for each channel, as the PE computes) or ``gemm`` (the
    program as shipped, and for Caffe each layer apart).

    For an imported model, ``input_shape`` gives the sizes that its file leaves open, in the file's layout.
    ``until`` names the tensors, with commas between them, at which the network ends.

    The other options make a picture the input: ``(resized / divisor - mean) / std * scale``.
    ``mean`` is one value, one for each channel, or a ``.binaryproto`` or ``.npy`` file. ``preprocess`` names
    a whole set of these steps, and ``head`` the layout of a detector's output; see docs/detection.md.
    """
    _choose("resize", resize, get_args(Fit))
    _choose("channel_order", channel_order, ("rgb", "bgr"))
    shape = None if input_shape is None else tuple(map(int, input_shape))
    network = _read(model, weights=weights, dialect=dialect, order=order, input_shape=shape, until=until)
    return with_preprocessing(
        replace(network, output_layout=head) if head else network,
        resize=resize,
        mean=mean,
        scale=scale,
        channel_order=channel_order,
        preprocess=preprocess,
        divisor=divisor,
        std=std,
        pad_value=pad_value,
    )


def _choose(name: str, given: str | None, choices: tuple[str, ...]) -> None:
    if given not in (None, *choices):
        raise Macc9Error(f"{name}: expected {' or '.join(choices)}, found {given!r}")


def _read(model: StrPath, **options: object) -> Network:
    reader = find_reader(model)
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        if name not in reader.options:
            what = "weights file" if name == "weights" else name.replace("_", " ")
            raise Macc9Error(f"{model}: this {reader.name} model takes no {what}. Leave out {value}")
    if "weights" in given and (owner := reader_of_weights(str(given["weights"]))) and owner is not reader:
        raise Macc9Error(
            f"{given['weights']} holds {owner.name} weights, but {model} is a {reader.name} model. Give "
            "that model's own weights"
        )
    return reader.function()(model, **given)
