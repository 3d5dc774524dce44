"""A design stores all its layers in one order, whatever the shapes of single arrays suggest."""

from dataclasses import replace

from ..dumps import Dump, DumpLayer, DumpOptions, Layout, read_dump
from ..dumps.forms.form import Progress
from ..files import StrPath
from ..network import Inputs, Network

_CHW, _HWC = Layout("chw"), Layout("hwc")


def read_in_one_layout(
    path: StrPath,
    network: Network,
    options: DumpOptions,
    inputs: Inputs | None,
    on_progress: Progress = lambda done, total: None,
) -> Dump:
    """As ``read_dump``. Shapes make a dump HWC only if none says CHW, so one odd layer is a fault."""
    dump = read_dump(path, network, options, inputs=inputs, on_progress=on_progress)
    layers = dump.layers.values()
    if {layer.storage.layout for layer in layers} != {_CHW, _HWC} or any(
        layer.axes for layer in network.layers
    ):
        return dump
    layout = _CHW if any(map(_is_plainly_chw, layers)) else _HWC
    return read_dump(path, network, replace(options, layout=layout), inputs=inputs, on_progress=on_progress)


def _is_plainly_chw(layer: DumpLayer) -> bool:
    """A cube, a plane and a vector have the same shape in both orders."""
    chw, hwc = ([side for side in one.stored_shape(layer.shape) if side != 1] for one in (_CHW, _HWC))
    return layer.storage.layout == _CHW and chw != hwc
