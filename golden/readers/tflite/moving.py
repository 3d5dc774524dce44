"""Operators that only copy values."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...errors import Macc9Error
from ...integer import Stepped
from ...layers import Permute, Reshape, Route, Slice, Upsample
from ...layers.resizing import Grid, Resize
from ...layers.selecting import DepthToSpace, Pad, Take
from ...layers.transposing import Rearranged
from ...network import Array, Operation, Shape, format_shape
from ...network.builder import check_size
from .activations import fused_activation
from .node import (
    FROM_FILE,
    Built,
    Codes,
    Node,
    Unsupported,
    encoding_of,
    file_axis,
    in_file_layout,
    is_laid_out_alike,
    our_axis,
    our_shape,
)


def check_same_codes(node: Node, places: Iterable[int]) -> None:
    if any(encoding_of(node.input(place)) != encoding_of(node.output) for place in places):
        raise Unsupported("with an input whose scale or zero point is not the output's")


def reshaped(shape: Shape, result: Shape) -> Operation:
    """From one shape to another, both as the file has them. The first axis follows the batch."""
    is_direct = is_laid_out_alike(shape) and is_laid_out_alike(result)
    sizes = our_shape(result) if is_direct else result
    if sizes and shape[:1] == result[:1]:
        sizes = (0, *sizes[1:])
    reshape = Reshape(sizes, 0, len(shape))
    return reshape if is_direct else in_file_layout(reshape, [shape], result)


def reshape(node: Node) -> Built:
    """RESHAPE, SQUEEZE and EXPAND_DIMS."""
    shape, kind = node.input().shape, node.operator.kind
    if kind == "SQUEEZE":
        axes = {file_axis(int(axis), len(shape)) for axis in node.option("SqueezeDims", ())} or range(
            len(shape)
        )
        sizes = [size for axis, size in enumerate(shape) if size != 1 or axis not in axes]
    elif kind == "EXPAND_DIMS":
        sizes = list(shape)
        sizes.insert(file_axis(node.integers(1, "axis", 1)[0], len(shape) + 1), 1)
    elif node.has_input(1) and len(node.input(1).shape) == 1:
        sizes = node.integers(1, "shape")
    else:
        sizes = [int(size) for size in node.option("NewShape", ())] or list(node.output.shape)
    if 0 in sizes:
        raise Unsupported("to an empty tensor")
    return Built(reshaped(shape, Reshape(tuple(sizes), 0, len(shape)).output_shape(shape)))


def transpose(node: Node) -> Built:
    rank = len(node.input().shape)
    order = [our_axis(axis, rank) for axis in node.integers(1, "order", rank)]
    if len(set(order)) < rank:
        raise Macc9Error("its order names an axis twice")
    return Built(Permute(tuple(order[axis] for axis in (FROM_FILE if rank == 4 else range(rank)))))


def concatenation(node: Node) -> Built:
    places = tuple(range(len(node.inputs)))
    check_same_codes(node, places)
    if fused_activation(node).name != "linear":
        raise Unsupported("with a fused activation")
    return Built(Route(our_axis(node.option("Axis"), len(node.input().shape))), places)


def pack(node: Node) -> Built:
    places, shape = tuple(range(len(node.inputs))), node.input().shape
    check_same_codes(node, places)
    if any(node.input(place).shape != shape for place in places):
        raise Macc9Error("its inputs differ in shape")
    axis = file_axis(node.option("Axis"), len(shape) + 1)
    widened = reshaped(shape, (*shape[:axis], 1, *shape[axis:]))
    return Built(Rearranged(Route(our_axis(axis, len(shape) + 1)), (widened,) * len(places)), places)


def pad(node: Node) -> Built:
    """PAD, PADV2 and MIRROR_PAD."""
    rank = len(node.input().shape)
    amounts = node.integers(1, "padding", 2 * rank)
    pairs = [(amounts[2 * axis], amounts[2 * axis + 1]) for axis in (FROM_FILE if rank == 4 else range(rank))]
    if node.operator.kind == "MIRROR_PAD":
        return Built(Pad(tuple(pairs), mode="symmetric" if node.option("Mode") else "reflect"))
    value = Codes.of(node.output).zero if node.is_integer else 0.0
    if node.has_input(2):
        fill = node.constant(2, "padding value")
        if fill.size != 1 or node.input(2).type != node.output.type:
            raise Macc9Error(f"its padding value must be one {node.output.type}")
        value = fill.item()
    if not node.is_integer:
        return Built(Pad(tuple(pairs), value))
    format = Codes.of(node.output).format
    return Built(
        Stepped(inner=Pad(tuple(pairs), value), inputs=((format, ()),), steps=(), output_format=format)
    )


def _selected(shape: Shape, picks: Sequence[slice | int], result: Shape | None = None) -> Operation:
    """``x[picks]``, as NumPy reads it; then with the shape ``result``, which may add axes of one."""
    indices = []
    for size, pick in zip(shape, picks, strict=True):
        if isinstance(pick, int) and not -size <= pick < size:
            raise Macc9Error(f"its index {pick} lies outside an axis of {size}")
        indices.append(range(size)[pick] if isinstance(pick, slice) else range(pick % size, pick % size + 1))
    kept = tuple(map(len, indices))
    check_size("an output", kept)
    axes = [axis for axis, size in enumerate(shape) if indices[axis] != range(size)]
    take = Take(
        tuple(our_axis(axis, len(shape)) for axis in axes),
        tuple(np.arange(indices[axis].start, indices[axis].stop, indices[axis].step) for axis in axes),
    )
    result = result or tuple(size for size, pick in zip(kept, picks, strict=True) if isinstance(pick, slice))
    return take if result == kept else Rearranged(take, after=(reshaped(kept, result),))


def slice_picks(node: Node) -> list[slice | int | None]:
    """A STRIDED_SLICE as an index of NumPy, with an entry for each axis. None adds an axis."""
    begins = node.integers(1, "start")
    ends, strides = (node.integers(place, what, len(begins)) for place, what in ((2, "end"), (3, "stride")))
    rank, rest = len(node.input().shape), None
    picks: list[slice | int | None] = []
    for place, (begin, end, stride) in enumerate(zip(begins, ends, strides, strict=True)):
        has = {
            name
            for name in ("Begin", "End", "Ellipsis", "NewAxis", "ShrinkAxis")
            if node.option(f"{name}Mask") >> place & 1
        }
        if not stride:
            raise Macc9Error("it has a stride of 0")
        if "Ellipsis" in has:
            rest = len(picks)
        elif "NewAxis" in has:
            picks.append(None)
        elif "ShrinkAxis" in has:
            picks.append(0 if "Begin" in has else begin)
        else:
            end += begin if node.option("Offset") else 0
            picks.append(slice(None if "Begin" in has else begin, None if "End" in has else end, stride))
    missing, rest = rank - sum(pick is not None for pick in picks), len(picks) if rest is None else rest
    if missing < 0:
        raise Macc9Error(f"it slices more axes than the {rank} of its input")
    return [*picks[:rest], *[slice(None)] * missing, *picks[rest:]]


def strided_slice(node: Node) -> Built:
    shape, picks = node.input().shape, slice_picks(node)
    own = [pick for pick in picks if pick is not None]
    operation = _selected(shape, own)
    if len(own) < len(picks):
        operation = _selected(shape, own, np.broadcast_to(0, shape)[tuple(picks)].shape)
    return Built(operation)


def plain_slice(node: Node) -> Built:
    shape = node.input().shape
    begins, sizes = (node.integers(place, what, len(shape)) for place, what in ((1, "start"), (2, "size")))
    ends = [
        side if size == -1 else begin + size for begin, size, side in zip(begins, sizes, shape, strict=True)
    ]
    if not all(0 <= begin < end <= side for begin, end, side in zip(begins, ends, shape, strict=True)):
        raise Macc9Error(f"its start and size lie outside an input of {format_shape(shape)}")
    return Built(_selected(shape, list(map(slice, begins, ends))))


def split(node: Node) -> list[Built]:
    """SPLIT and SPLIT_V."""
    is_even, count = node.operator.kind == "SPLIT", len(node.outputs)
    place = int(is_even)
    shape = node.input(place).shape
    axis = file_axis(node.integers(0 if is_even else 2, "axis", 1)[0], len(shape))
    sizes = [shape[axis] // count] * count if is_even else node.integers(1, "sizes", count)
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = shape[axis] - sum(sizes) - 1
    if min(sizes) < 1 or sum(sizes) != shape[axis]:
        raise Macc9Error(f"an axis of {shape[axis]} cannot be cut into {count} parts of these sizes")
    points = tuple(np.cumsum(sizes)[:-1].tolist())
    return [Built(Slice(our_axis(axis, len(shape)), part, count, points), (place,)) for part in range(count)]


def unpack(node: Node) -> list[Built]:
    shape = node.input().shape
    axis = file_axis(node.option("Axis"), len(shape))
    whole: list[slice | int] = [slice(None)] * len(shape)
    return [
        Built(_selected(shape, [*whole[:axis], part, *whole[axis + 1 :]]))
        for part in range(len(node.outputs))
    ]


def gather(node: Node) -> Built:
    shape, indices = node.input().shape, node.constant(1, "indices")
    if node.option("BatchDims") or indices.dtype.kind != "i":
        raise Unsupported("with batch axes")
    take = Take((file_axis(node.option("Axis"), len(shape)),), (indices.astype(np.intp),), "gather")
    return Built(in_file_layout(take, [shape], take.output_shape(shape)))


def _nearest_sources(node: Node, length: int, size: int) -> Array:
    aligns, is_centred = bool(node.option("AlignCorners")), bool(node.option("HalfPixelCenters"))
    ends = int(aligns and size > 1)
    step = np.float32(length - ends) / np.float32(size - ends)
    places = ((np.arange(size, dtype=np.float32) + np.float32(is_centred / 2)) * step).astype(np.float64)
    return np.minimum(np.floor(places + aligns / 2), length - 1).astype(np.intp)


def resize(node: Node) -> Built:
    """RESIZE_NEAREST_NEIGHBOR and RESIZE_BILINEAR."""
    (_, *image, channels), sizes = node.image(), node.integers(1, "size", 2)
    check_size("an output", (*sizes, channels))
    if node.operator.kind == "RESIZE_BILINEAR":
        if node.is_integer:
            raise Unsupported(f"on {node.output.type}")
        grid: Grid = "half_pixel" if node.option("HalfPixelCenters") else "asymmetric"
        return Built(
            Resize((2, 3), tuple(sizes), "linear", "align_corners" if node.option("AlignCorners") else grid)
        )
    if max(sizes) > 1 << 16:
        raise Unsupported("to more than 65,536 rows or columns")
    sources = tuple(_nearest_sources(node, *pair) for pair in zip(image, sizes, strict=True))
    factor = sizes[0] // image[0]
    if all(
        np.array_equal(one, np.arange(side).repeat(factor)) for one, side in zip(sources, image, strict=True)
    ):
        return Built(Upsample(factor))
    return Built(Take((2, 3), sources, "resize"))


def depth_to_space(node: Node) -> Built:
    return Built(DepthToSpace(node.option("BlockSize")))


def space_to_depth(node: Node) -> Built:
    (_, rows, columns, channels), side = node.image(), node.option("BlockSize")
    if side < 1 or rows % side or columns % side:
        raise Macc9Error(f"an image of {rows}x{columns} cannot be cut into blocks of {side}x{side}")
    blocks = Reshape((0, channels, rows // side, side, columns // side, side), 0, 4)
    planes = Reshape((0, -1, rows // side, columns // side), 0, 6, "space_to_depth")
    return Built(Rearranged(planes, (Rearranged(Permute((0, 3, 5, 1, 2, 4)), (blocks,)),)))
