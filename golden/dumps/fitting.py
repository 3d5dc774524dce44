"""Working out, from its length, which layers an array holds and how it stores them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..errors import Macc9Error
from ..network import Shape, Tensor
from .contents import Contents
from .layout import Layout
from .options import MAX_WIDTH, DumpOptions
from .readings import readings, settle_numbers
from .result import DumpLayer
from .storage import Storage, code_bits

_BLOCKS = (2, 4, 8, 16, 32, 64, 128)


class Slot(NamedTuple):
    """A tensor that a dump may hold."""

    name: str
    shape: Shape
    tensor: Tensor | None = None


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

    def storage(self, slot: Slot) -> Storage:
        return Storage.of(self.reading, code_bits(slot.tensor), binary=self.contents.kind == "bytes")

    def length(self, slot: Slot) -> int:
        return self.storage(slot).length(slot.shape, self.contents.kind)

    @property
    def total_length(self) -> int:
        return sum(map(self.length, self.selection.slots))

    @property
    def is_exact(self) -> bool:
        try:
            return self.contents.written_length <= self.total_length <= len(self.contents)
        except Macc9Error:
            return False  # A value of this type does not fit such a word.

    def layers(self) -> list[DumpLayer]:
        """Each slot's share of the contents. The last takes any surplus."""
        layers, start = [], 0
        for slot in self.selection.slots:
            stop = None if slot is self.selection.slots[-1] else start + self.length(slot)
            layer = DumpLayer(
                **slot._asdict(), storage=self.storage(slot), contents=self.contents.part(start, stop)
            )
            layers.append(self._checked(layer))
            start = stop or 0
        return layers

    def padding_hint(self) -> str:
        """Advice for contents of the wrong length that padded channels would explain."""
        layouts = (Layout("chw", block) for block in _BLOCKS)
        fitting = [
            one for one in layouts if replace(self, reading=replace(self.reading, layout=one)).is_exact
        ]
        names = " or ".join(f"{order}{layout.block}" for layout in fitting for order in ("chw", "hwc"))
        return f"Its length fits padded channels: try --layout {names}" if fitting else ""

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
    contents = settle_numbers(contents, options, bits)
    likely = readings(contents, options, bits, modelled=any(tensors))
    return [[Fit(contents, selection, reading) for reading in likely] for selection in selections]


def fit_one(contents: Contents, slot: Slot, options: DumpOptions) -> Fit:
    """The best way to read ``contents`` as one tensor, even if its length is wrong."""
    (fits,) = possible_fits(
        contents, [Selection([slot])], with_recorded_layout(contents, slot.shape, options)
    )
    return next((fit for fit in fits if fit.is_exact), fits[0])


def with_recorded_layout(contents: Contents, shape: Shape, options: DumpOptions) -> DumpOptions:
    """Take the order of the axes from a recorded shape, unless a flag gives it."""
    if options.layout is None and contents.shape is not None:
        for layout in (Layout("chw"), Layout("hwc"), Layout("cwh"), Layout("whc")):
            if _squeezed(layout.stored_shape(shape)) == _squeezed(contents.shape):
                return replace(options, layout=layout)
    return options


def _squeezed(shape: Shape) -> Shape:
    return tuple(side for side in shape if side != 1)


def fit_unnamed(
    contents: Contents,
    selections: Sequence[Selection],
    options: DumpOptions,
    starts_right: Callable[[DumpLayer], bool],
) -> Fit:
    """The selection that ``contents`` hold. The first of ``selections`` is what a dump usually is.

    The beginning of that one is a dump cut short, never a dump of fewer layers. ``starts_right`` tells
    whether a layer's values resemble the expected ones.
    """
    usual, *others = possible_fits(contents, selections, options)
    if exact := [fit for fit in usual if fit.is_exact]:
        return exact[0]
    default = usual[0]
    rivals = [fit for fits in others if (fit := next((fit for fit in fits if fit.is_exact), None))]
    same_type = [fit for fit in rivals if fit.reading.type == default.reading.type]
    rivals = same_type or rivals
    if rivals and not _ends_between_layers(default):
        first = default.selection.slots[0]
        if any(fit.selection.slots[0] != first for fit in rivals) and _starts_like(default, starts_right):
            rivals = [fit for fit in rivals if fit.selection.slots[0] == first]
        if len(rivals) > 1:
            names = " or ".join(fit.selection.description for fit in rivals[:6])
            raise Macc9Error(f"{contents.source}: its length fits {names}. Say which with --layers")
        if rivals:
            return rivals[0]
    # The length is wrong. It is a dump of more layers only if the first of those is in its place.
    for fit, *_ in others:
        pairs = enumerate(zip(fit.selection.slots, default.selection.slots, strict=False))
        position = next((position for position, (ours, theirs) in pairs if ours != theirs), 0)
        longer = position and fit.total_length > len(fit.contents) > default.total_length
        if longer and _starts_like(fit, starts_right, position):
            return fit
    return default


def _ends_between_layers(fit: Fit) -> bool:
    length = 0
    for slot in fit.selection.slots:
        length += fit.length(slot)
        if length == len(fit.contents):
            return True
    return False


def _starts_like(fit: Fit, starts_right: Callable[[DumpLayer], bool], position: int = 0) -> bool:
    try:
        return starts_right(fit.layers()[position])
    except Macc9Error:
        return False


def describe(layer: DumpLayer) -> str:
    """How a layer was read, or nothing if the file records it all."""
    storage, contents = layer.storage, layer.contents
    words = []
    if contents.holds_reals and not contents.typed:
        words.append(f"real numbers, to {layer.precision}" if layer.precision else "real numbers")
    elif not contents.holds_reals:
        unsized = contents.kind == "numbers" and storage.width == MAX_WIDTH
        words.append(
            ("integer" if unsized else storage.type_name) + (" values" if layer.codes is None else " codes")
        )
        if storage.fraction_bits is not None:
            words[0] += f" with {storage.fraction_bits} fraction bits"
    if layer.precision is not None and layer.precision.base == 2:
        words.append(f"exact to {layer.precision}")
    if storage.pack > 1:
        end = "low" if storage.lane_order == "lsb" else "high"
        words.append(f"{storage.pack} to a {storage.word_bits}-bit word, the first in the {end} bits")
    elif storage.word_bits > storage.width:
        words.append(f"in {storage.word_bits}-bit words")
    if storage.byte_order == "big" or (contents.kind == "bytes" and storage.word_bytes > 1):
        words.append(f"{storage.byte_order}-endian")
    if layer.tensor is not None and (words or storage.layout != Layout()):
        words.append(f"in {str(storage.layout).upper()} order")
    return f"Read as {', '.join(words)}." if words else ""
