"""The stretch of network between what a dump shows and one more layer that it shows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...errors import Macc9Error
from ...layers import Identity
from ...network import Array, Layer, Network, Tensor
from .fault import Fault
from .site import Feed, Site

# A fault may change a shape so that later layers cannot run, or make NaN that cannot be encoded.
IMPOSSIBLE = (Macc9Error, ValueError)


def hidden_path(network: Network, layer: Layer, dumped: Collection[str]) -> list[Tensor]:
    """The inputs and undumped layers that ``layer`` depends on, in running order, and then ``layer``."""
    found: dict[str, Tensor] = {}
    waiting: list[Tensor] = [layer]
    while waiting:
        tensor = waiting.pop()
        if tensor.name not in found:
            found[tensor.name] = tensor
            sources = tensor.inputs if isinstance(tensor, Layer) else ()
            waiting += [network.tensors[name] for name in sources if name not in dumped]
    return sorted(found.values(), key=lambda tensor: tensor.index if isinstance(tensor, Layer) else -1)


@dataclass(frozen=True, eq=False)
class Segment:
    """``sites`` in running order. Only the last is dumped, so a fault in any of them shows there.

    ``uncertainty`` bounds how far the hardware's own copy of each dumped input may be from ours.
    """

    sites: tuple[Site, ...]
    uncertainty: Mapping[str, float] = field(default_factory=dict)
    style: Fault | None = None

    @classmethod
    def along(
        cls, path: Sequence[Tensor], known: Mapping[str, Array], uncertainty: Mapping[str, float]
    ) -> "Segment":
        """``known`` holds the network's real inputs, and the dumped layers."""
        sites: dict[str, Site] = {}
        for tensor in path:
            if isinstance(tensor, Layer):
                inputs = tuple(sites[name].output if name in sites else known[name] for name in tensor.inputs)
                sites[tensor.name] = Site(tensor, tensor.operation, inputs)
            else:
                sites[tensor.name] = Site(tensor, Feed(tensor.encoding), (known[tensor.name],), is_input=True)
        return cls(tuple(sites.values()), uncertainty)

    @classmethod
    def given(cls, tensor: Tensor, values: Array) -> "Segment":
        """A layer that cannot be recomputed: all that is known of it is ``values``."""
        return cls(
            (
                Site(
                    Tensor(name=tensor.name, shape=tensor.shape, encoding=tensor.encoding),
                    Identity(),
                    (values,),
                ),
            )
        )

    @property
    def last(self) -> Site:
        return self.sites[-1]

    def producer_of(self, site: Site) -> Site | None:
        """The undumped layer that writes the only input of ``site``, if there is one."""
        return next((one for one in self.sites if (one.name,) == site.sources and not one.is_input), None)

    @property
    def can_run(self) -> bool:
        try:
            return self.last.output is not None
        except IMPOSSIBLE:
            return False

    def restyled(self, style: Fault | None) -> "Segment":
        """All sites computed in ``style``. The last is not run until it is needed."""
        if style is None:
            return self
        sites: dict[str, Site] = {}
        for site in self.sites:
            moved = _rewired(site, {name: sites[name].output for name in site.sources if name in sites})
            sites[site.name] = style.apply(moved) or moved
        is_same = all(new is old for new, old in zip(sites.values(), self.sites, strict=True))
        return self if is_same else Segment(tuple(sites.values()), self.uncertainty, style)

    def run(self, fault: Fault, places: Collection[Site], filters: Array | None = None) -> Array | None:
        """The last site's output with ``fault`` in ``places``, or ``None`` if it occurs in none of them.

        With ``filters``, a convolution's output may hold only those.
        """
        changed: dict[str, Array] = {}
        try:
            if fault.kind == "style":
                other = self.restyled(fault)
                return None if other is self else _right_output(other.last, filters)
            for site in self.sites[:-1]:
                moved = _rewired(site, changed)
                faulty = _faulty_output(moved, fault) if site in places else None
                if faulty is not None:
                    changed[site.name] = site.passed_on(np.ma.filled(faulty, site.zero))
                elif moved is not site:
                    changed[site.name] = moved.output
            moved = _rewired(self.last, changed)
            faulty = _faulty_output(moved, fault, filters) if self.last in places else None
            return _right_output(moved, filters) if faulty is None and moved is not self.last else faulty
        except IMPOSSIBLE:
            return None

    def run_with(self, replaced: Mapping[str, Array]) -> Array:
        """The last site's output if these tensors had these values."""
        changed = dict(replaced)
        for site in self.sites:
            if site.name not in replaced:
                changed[site.name] = _rewired(site, changed).output
        return changed[self.last.name]


def _rewired(site: Site, changed: Mapping[str, Array]) -> Site:
    if not site.sources:
        return site
    inputs = [changed.get(name, old) for name, old in zip(site.sources, site.inputs, strict=True)]
    return site if all(new is old for new, old in zip(inputs, site.inputs, strict=True)) else site.on(*inputs)


def _right_output(site: Site, filters: Array | None) -> Array:
    if filters is None or site.datapath is None:
        return site.output
    return site.datapath.narrowed(filters).layer.forward(*site.inputs)


def can_sit_in(site: Site, fault: Fault) -> bool:
    if fault.at not in (None, site.name) or (fault.actions and site.action not in fault.actions):
        return False
    if fault.kind == "convolution":
        return isinstance(site.datapath, fault.datapath)
    if fault.kind == "steps":
        return site.sum_steps is not None
    return site.is_input or fault.kind != "input"


def _faulty_output(site: Site, fault: Fault, filters: Array | None = None) -> Array | None:
    if fault.kind in ("layer", "input"):
        return fault.apply(site)
    datapath = site.datapath
    if datapath is None:
        return fault.apply(site.sum_steps)
    part: Any = datapath if filters is None else datapath.narrowed(filters)
    output = fault.apply(part.sum_steps if fault.kind == "steps" else part)
    if output is None or filters is not None or datapath.layer.flatten_axis is None:
        return output
    return output.reshape(site.operation.output_shape(site.inputs[0].shape))
