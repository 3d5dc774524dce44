"""The orders in which a design may have streamed a tensor."""

from dataclasses import dataclass

import numpy as np

from ...dumps import Layout
from ...network import Array, Shape
from .evidence import Evidence

CHW, HWC = Layout("chw"), Layout("hwc")


@dataclass(frozen=True)
class StreamOrder:
    """A tensor of ``shape`` as one list. The dump itself is in the order that ``is_stored``."""

    layout: Layout
    shape: Shape
    is_stored: bool = False

    def flat(self, values: Array) -> Array:
        return self.layout.store(values).ravel()

    def shaped(self, flat: Array) -> Array:
        if np.ma.isMaskedArray(flat):
            return np.ma.masked_array(self.shaped(np.ma.getdata(flat)), self.shaped(np.ma.getmaskarray(flat)))
        return self.layout.load(flat, self.shape)

    @property
    def words(self) -> str:
        """To follow a place or a distance."""
        return f" in {str(self.layout).upper()} order" if len(self.shape) == 4 else ""


def orders_of(shape: Shape, stored: Layout = CHW) -> list[StreamOrder]:
    """That of the dump first. A test bench may have changed it, so the usual ones follow."""
    has_several = len(shape) == 4 and shape[1] > 1 and shape[2] * shape[3] > 1
    layouts = dict.fromkeys((stored, CHW, HWC) if has_several else (stored,))
    return [StreamOrder(layout, shape, layout == stored) for layout in layouts]


def stream_orders(evidence: Evidence) -> list[StreamOrder]:
    source = evidence.reading.observed.source
    stored = source.storage.layout if source else HWC if evidence.site.tensor.axes else CHW
    return orders_of(evidence.output.shape, stored)
