"""Opening a model of any kind."""

from pathlib import Path

from .darknet import read_darknet
from .errors import Macc9Error
from .files import StrPath
from .layers import Order
from .network import Network

WEIGHTS_SUFFIXES = (".weights", ".caffemodel")


def load(
    model: StrPath, weights: StrPath | None = None, *, dialect: str | None = None, order: Order | None = None
) -> Network:
    """Read a Darknet ``.cfg``, a Caffe ``.prototxt`` or a quantised ``.m9``.

    Without ``weights`` the first two give a network that has its shapes but cannot run.

    ``dialect`` is the Darknet program to match: ``yolo2_light``, ``darknet`` or ``alexeyab``; by
    default the first of those that has all that the cfg uses. ``order`` is ``direct`` (the default:
    fused batch norm and one window sum for each channel, as the PE computes) or ``gemm`` (the
    program as shipped).
    """
    suffix = Path(model).suffix.lower()
    if suffix in WEIGHTS_SUFFIXES:
        raise Macc9Error(f"{model}: expected the model (.cfg, .prototxt or .m9) first, found a weights file")
    return read_darknet(model, weights, dialect=dialect, order=order or "direct")
