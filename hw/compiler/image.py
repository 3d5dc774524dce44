"""From a network to a memory image: a header, descriptors, weights, and a buffer for every tensor."""

import struct
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from ...golden.errors import Macc9Error
from ...golden.network import Array, Layer, Network, Shape
from ..spec import Transfer
from ..spec.accelerator import BEAT_BYTES, MAX_BURST, AcceleratorConfig
from ..spec.descriptor import ADDRESS_BITS, Descriptor, Kind, descriptor_words
from ..spec.registers import VERSION, Register
from .fusing import fuse_layers
from .overlap import interleaved, overlapped
from .packing import pack_tensor, pack_weights, tensor_beats, unpack_tensor
from .schedule import LayerPlan, place_on_core
from .views import planes

__all__ = ["Buffer", "Program", "Run", "compile_network", "lay_out"]

MAGIC = b"MACC9IMG"
HEADER = struct.Struct("<8s5I4x")
"""Magic, version, build signature, bytes in all, the first writable byte (the size of the file), runs."""
RUN_ENTRY = struct.Struct("<2I")
"""The offset of a run's first descriptor, and how many it has."""


class Buffer(NamedTuple):
    """Where one image of a tensor lies, in bytes from the start of the memory image."""

    offset: int
    size: int
    shape: Shape


class Run(NamedTuple):
    """What one start and one interrupt compute. ``offset`` is that of the first descriptor."""

    offset: int
    descriptors: tuple[Descriptor, ...]
    steps: tuple[LayerPlan, ...]

    @property
    def reads(self) -> list[str]:
        """The tensors that must be in memory before it starts."""
        own = {step.layer.name for step in self.steps}
        return list(
            dict.fromkeys(name for step in self.steps for name in step.layer.inputs if name not in own)
        )


@dataclass(frozen=True, eq=False)
class Program:
    """A network laid out in ``size`` bytes of memory, of which the core writes only from ``writable`` on.

    It has one run, unless a layer of the host lies between two of the core's.
    """

    network: Network
    config: AcceleratorConfig
    steps: tuple[LayerPlan, ...]
    runs: tuple[Run, ...]
    buffers: dict[str, Buffer]
    weights: dict[str, int]
    writable: int
    size: int

    @property
    def fused_layers(self) -> dict[Layer, Layer]:
        """Each layer that is computed but not written, with the one that is written in its place."""
        return {step.layer: step.fused_into for step in self.steps if step.fused_into}

    def image(self) -> bytearray:
        """The read-only part of the memory, with zeros for the inputs."""
        if not self.network.has_weights:
            raise Macc9Error(f"{self.network.source}: expected a weights file too, found none")
        memory = bytearray(self.writable)

        def put(offset: int, data: bytes) -> None:
            memory[offset : offset + len(data)] = data

        sizes = (self.size, self.writable, len(self.runs))
        put(0, HEADER.pack(MAGIC, VERSION, self.config.signature, *sizes))
        put(HEADER.size, b"".join(RUN_ENTRY.pack(run.offset, len(run.descriptors)) for run in self.runs))
        for run in self.runs:
            put(run.offset, b"".join(descriptor.encode(self.config) for descriptor in run.descriptors))
        for step in self.steps:
            if step.task is not None:
                put(self.weights[step.layer.name], pack_weights(step.task, self.config.engine))
            elif tables := b"".join(move.table for move in step.moves):
                put(self.weights[step.layer.name], tables)
        return memory

    def registers(self, run: Run, base: int) -> dict[Register, int]:
        """What to write before starting ``run``, with the image at bus address ``base``."""
        return {
            Register.BASE: base,
            Register.SIZE: self.size,
            Register.WRITABLE: self.writable,
            Register.PROGRAM: run.offset,
            Register.COUNT: len(run.descriptors),
        }

    def store(self, memory: bytearray, name: str, values: Array) -> None:
        """Put one image of the tensor ``name`` (codes, in fixed point) into its buffer."""
        offset, size, shape = self.buffers[name]
        memoryview(memory)[offset : offset + size] = pack_tensor(values.reshape(shape), self.config.engine)

    def load(self, memory: bytes | bytearray, name: str) -> Array:
        """One image of the tensor ``name``, as (channels, rows, columns)."""
        offset, size, shape = self.buffers[name]
        return unpack_tensor(bytes(memoryview(memory)[offset : offset + size]), shape, self.config.engine)


class _Allocator:
    """Hands out memory in order, each piece starting on a burst boundary."""

    def __init__(self) -> None:
        self.end = 0

    def take(self, size: int) -> int:
        start, block = self.end, MAX_BURST * BEAT_BYTES
        self.end += -(-size // block) * block
        return start


def compile_network(
    network: Network, config: AcceleratorConfig, chosen: Collection[str] | None = None, *, fuse: bool = False
) -> Program:
    """Lay ``network`` out for the core. This needs no weights; `Program.image` does.

    With ``fuse``, layers run in groups and overlap, and a convolution before a pool may have no buffer.
    """
    program = lay_out(network, config, chosen, fuse=fuse)
    if not program.runs:
        first = next(step for step in program.steps if chosen is None or step.layer.name in chosen)
        raise Macc9Error(
            f"{network.source}: expected a layer that runs on the accelerator, found none "
            f"(layer {first.layer.label}: {first.placement.reason})"
        )
    return program


def lay_out(
    network: Network, config: AcceleratorConfig, chosen: Collection[str] | None, fuse: bool
) -> Program:
    """As :func:`compile_network`, but the program may have no run."""
    steps = place_on_core(network, config, chosen)
    if fuse:
        steps = fuse_layers(network, steps, config.engine)
    on_core = sorted((step for step in steps if step.placement.in_rtl), key=lambda step: step.run)
    groups = [tuple(group) for _, group in groupby(on_core, lambda step: step.run)]
    if fuse:
        groups = list(map(interleaved, groups))
    memory = _Allocator()
    memory.take(HEADER.size + len(groups) * RUN_ENTRY.size)
    descriptor_bytes = descriptor_words(config) * BEAT_BYTES
    offsets = [memory.take(descriptor_bytes * sum(len(step.work) for step in group)) for group in groups]
    weights = {step.layer.name: memory.take(_weight_bytes(step)) for step in on_core if step.work}
    buffers, writable = _place_tensors(network, config, on_core, memory)
    if memory.end >= BEAT_BYTES << ADDRESS_BITS:
        raise Macc9Error(
            f"{network.source}: expected a memory image under 2 GiB, found {memory.end / 2**30:.1f} GiB"
        )

    runs = []
    for offset, group in zip(offsets, groups, strict=True):
        descriptors = tuple(each for step in group for each in _descriptors(step, buffers, weights))
        runs.append(
            Run(offset, overlapped(descriptors, memory.end // BEAT_BYTES) if fuse else descriptors, group)
        )
    return Program(network, config, tuple(steps), tuple(runs), buffers, weights, writable, memory.end)


def _weight_bytes(step: LayerPlan) -> int:
    beats = max((job.weights.start + job.weights.beats for job in step.jobs), default=0)
    return BEAT_BYTES * beats + sum(len(move.table) for move in step.moves)


def _place_tensors(
    network: Network, config: AcceleratorConfig, on_core: Sequence[LayerPlan], memory: _Allocator
) -> tuple[dict[str, Buffer], int]:
    """The buffers, and the offset at which those that the core writes begin."""
    made = {step.layer.name for step in on_core}
    given = dict.fromkeys(name for step in on_core for name in step.layer.inputs if name not in made)
    homes = {step.layer.name: step.home for step in on_core if not step.fused_into}
    shapes = {name: planes(network.tensors[name].shape) for name in (*given, *homes)}
    sizes = {name: BEAT_BYTES * tensor_beats(shape, config.engine) for name, shape in shapes.items()}

    offsets = {name: memory.take(sizes[name]) for name in given}
    writable = memory.end
    offsets |= {name: memory.take(sizes[name]) for name, home in homes.items() if home is None}

    def offset(name: str) -> int:
        beats = 0
        while home := homes.get(name):
            name, beats = home.tensor, beats + home.beat
        return offsets[name] + BEAT_BYTES * beats

    return {name: Buffer(offset(name), sizes[name], shape) for name, shape in shapes.items()}, writable


def _descriptors(
    step: LayerPlan, buffers: dict[str, Buffer], weights: dict[str, int]
) -> Iterator[Descriptor]:
    def at(offset: int, transfer: Transfer) -> Transfer:
        return transfer._replace(start=transfer.start + offset // BEAT_BYTES)

    layer = step.layer
    if not step.work:
        return
    sources, target = (
        [buffers[name].offset for name in layer.inputs],
        buffers[(step.fused_into or layer).name].offset,
    )
    for number, job in enumerate(step.jobs):
        transfers = at(sources[0], job.input), at(weights[layer.name], job.weights), at(target, job.output)
        yield Descriptor(Kind.ENGINE, layer.index, number == 0, job.command, *transfers)
    table = weights[layer.name]
    for move in step.moves:
        second = at(table if move.table else sources[-1], move.b)
        transfers = at(sources[move.source], move.a), second, at(target, move.output)
        table += len(move.table)
        yield Descriptor(move.kind, layer.index, True, move.command, *transfers)
