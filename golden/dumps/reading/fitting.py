"""Ways to read one array as one or more tensors, and whether its length agrees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ...errors import Macc9Error
from ...network import Layer, Shape, Tensor
from ..contents import Contents, Grid, last_nonzero
from ..layout import Layout
from ..options import MAX_WIDTH, DumpOptions
from ..result import DumpLayer
from ..storage import Storage, code_bits
from .axes import indexed_layouts, squeezed
from .guessing import readings, settle_numbers

_BLOCKS = (2, 4, 8, 16, 32, 64, 128)


class Slot(NamedTuple):
    """A tensor that a dump may hold. Inputs, inner stages and blobs hidden in fused layers are extras.

    ``axes`` are its order in the model's file, which a dump has too unless it is said to have another.
    """

    name: str
    shape: Shape
    tensor: Tensor | None = None
    is_extra: bool = False
    axes: tuple[int, ...] = ()

    @property
    def layout(self) -> Layout:
        order = "".join("nchw"[axis] for axis in self.axes) if len(self.axes) == 4 else "chw"
        return Layout(order.removeprefix("n"))

    @property
    def is_sized_by_data(self) -> bool:
        operation = self.tensor.operation.core if isinstance(self.tensor, Layer) else None
        return not getattr(operation, "fixed_shape", True)


class Selection(NamedTuple):
    """Tensors that may follow each other in one array, and the words for them."""

    slots: Sequence[Slot]
    description: str = ""


@dataclass(frozen=True, eq=False)
class Fit:
    """One way to read ``contents``."""

    contents: Contents
    selection: Selection
    reading: DumpOptions
    is_likeliest: bool

    def layouts(self, slot: Slot) -> list[Layout]:
        """Several if the file has an index for each axis, and their ranges do not tell which is which."""
        given, grid = self.reading.layout or slot.layout, self._grids.get(slot.name)
        return indexed_layouts(grid, slot.shape, given) if grid else [given]

    @cached_property
    def _grids(self) -> dict[str, Grid]:
        return {
            slot.name: grid for slot, grid in zip(self.selection.slots, self.contents.grids, strict=False)
        }

    def storage(self, slot: Slot) -> Storage:
        reading = replace(self.reading, layout=self.layouts(slot)[0])
        return Storage.for_tensor(reading, slot.tensor, binary=self.contents.kind == "bytes")

    def length(self, slot: Slot) -> int:
        return self.storage(slot).length(slot.shape, self.contents.kind)

    @cached_property
    def total_length(self) -> int:
        try:
            return sum(map(self.length, self.selection.slots))
        except Macc9Error:
            return -1  # A value of this type does not fit such a word.

    @property
    def is_exact(self) -> bool:
        least = self.contents.written_length if self.reading.deep else len(self.contents)
        return least <= self.total_length <= len(self.contents)

    def with_found_rows(self) -> "Fit":
        """A last layer whose number of rows depends on the data has as many as are left."""
        *before, last = self.selection.slots
        if not last.is_sized_by_data or self.total_length < 0:
            return self
        storage = self.storage(last)
        values, _ = storage.from_contents(self.contents.part(sum(map(self.length, before)), None))
        used = max(last_nonzero(values) + 1, 0 if self.reading.deep else len(values) + 1 - storage.pack)
        row = storage.layout.size(last.shape) // last.shape[-2]
        rows = max(1, min(-(-used // row), len(values) // row))
        last = last._replace(shape=(*last.shape[:-2], rows, last.shape[-1]))
        return replace(self, selection=self.selection._replace(slots=[*before, last]))

    def layers(self) -> list[DumpLayer]:
        """Each slot's share of the contents. The last takes any surplus, but for unused words."""
        layers, start = [], 0
        for slot in self.selection.slots:
            takes_rest = slot is self.selection.slots[-1] and not self.is_exact
            stop = None if takes_rest else start + self.length(slot)
            layer = DumpLayer(
                name=slot.name,
                tensor=slot.tensor,
                shape=slot.shape,
                storage=self.storage(slot),
                contents=self.contents.part(start, stop),
            )
            layers.append(self._checked(layer))
            start = stop or 0
        return layers

    def surplus_hint(self) -> str:
        """Advice for contents that are too long, if unused memory or padded channels would explain it."""
        if self.contents.written_length <= self.total_length:
            return "The surplus is all zeros or X. If the memory is deeper than its contents, give --deep"
        layouts = (Layout("chw", block) for block in _BLOCKS)
        fitting = [
            one for one in layouts if replace(self, reading=replace(self.reading, layout=one)).is_exact
        ]
        names = " or ".join(f"{order}{layout.block}" for layout in fitting for order in ("chw", "hwc"))
        rows = (replace(self.reading.layout or Layout(), row=row) for row in _BLOCKS)
        lengths = [
            one.row for one in rows if replace(self, reading=replace(self.reading, layout=one)).is_exact
        ]
        hints = [f"padded channels: try --layout {names}"] * bool(names)
        hints += [f"padded rows: try --row-length {row}" for row in lengths[-1:]]
        return ". ".join(f"Its length fits {hint}" for hint in hints)

    def _checked(self, layer: DumpLayer) -> DumpLayer:
        storage = layer.storage
        if not storage.is_integer or not len(layer.contents):
            return layer
        if layer.tensor is not None and layer.tensor.encoding is None and storage.fraction_bits is None:
            raise Macc9Error(
                f"{self.contents.source}: {layer.name} is float32 in the model, but the dump seems to hold "
                f"{'integers' if self.contents.kind == 'numbers' else f'{storage.width}-bit values'}. "
                "Give the binary point with --fraction-bits, or a float type such as --type float16, "
                "or check against the quantised model"
            )
        roomy = storage.pack == 1 and storage.width < storage.word_bits <= MAX_WIDTH
        if roomy and self.reading.width is None and self.contents.kind != "numbers":
            # Bits above the code are compared too, unless all of them are zero.
            wide = layer.reread(width=storage.word_bits)
            if wide.stored.min(initial=0) < 0 or int(wide.stored.max(initial=0)) >> storage.width:
                return wide
        return layer


def possible_fits(
    contents: Contents, selections: Sequence[Selection], options: DumpOptions
) -> list[list[Fit]]:
    """For each selection, the ways to read it, the most likely first."""
    tensors = [slot.tensor for selection in selections for slot in selection.slots]
    bits = max(filter(None, map(code_bits, tensors)), default=None)
    contents = settle_numbers(contents, options, bits, modelled=any(tensors))
    likely = readings(contents, options, bits, modelled=any(tensors))
    fits = [
        [Fit(contents, selection, reading, reading is likely[0]) for reading in likely]
        for selection in selections
    ]
    # An index that starts at 1 may just count from there.
    lacks_its_start = contents.first_address > 1 and any(
        fit.total_length == contents.first_address + len(contents) for fit in fits[0]
    )
    if lacks_its_start and not any(map(exact_fit, fits)):
        return possible_fits(contents.from_address_zero(), selections, options)
    return fits


def fit_one(contents: Contents, slot: Slot, options: DumpOptions) -> Fit:
    """The best way to read ``contents`` as one tensor, even if its length is wrong."""
    (fits,) = possible_fits(contents, [Selection([slot])], with_recorded_layout(contents, slot, options))
    fits = [fit.with_found_rows() for fit in fits]
    return exact_fit(fits) or fits[0]


def exact_fit(fits: Sequence[Fit]) -> Fit | None:
    return next((fit for fit in fits if fit.is_exact), None)


def fit_flat(contents: Contents, name: str, options: DumpOptions) -> Fit:
    """With no model: one tensor of the shape that the file records, or else of all its whole words."""
    slot = Slot(name, (0,))
    ((fit, *_),) = possible_fits(contents, [Selection([slot])], replace(options, layout=None))
    storage = fit.storage(slot)
    words = -(-len(contents) // storage.word_bytes) if contents.kind == "bytes" else len(contents)
    shape = contents.shape if contents.shape and storage.pack == 1 else (words * storage.pack,)
    return replace(fit, selection=Selection([Slot(name, shape)]))


def with_recorded_layout(contents: Contents, slot: Slot, options: DumpOptions) -> DumpOptions:
    """Take the order of the axes from a recorded shape, unless a flag gives it."""
    if options.layout is None and contents.shape is not None:
        for layout in (slot.layout, Layout("chw"), Layout("hwc")):
            if squeezed(layout.stored_shape(slot.shape)) == squeezed(contents.shape):
                return replace(options, layout=layout)
    return options
