"""From a network to a memory image: a header, descriptors, weights, and a buffer for every tensor."""

import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from ...golden.errors import Macc9Error
from ...golden.network import Array, Network, Shape
from ..spec import Transfer
from ..spec.accelerator import BEAT_BYTES, MAX_BURST, AcceleratorConfig
from ..spec.descriptor import ADDRESS_BITS, Descriptor, Kind, descriptor_words
from ..spec.registers import VERSION, Register
from .moves import planes
from .packing import pack_tensor, pack_weights, tensor_beats, unpack_tensor
from .schedule import LayerPlan, place_on_core

__all__ = ["Buffer", "Program", "Run", "compile_network"]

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
    network: Network, config: AcceleratorConfig, chosen: Collection[str] | None = None
) -> Program:
    """Lay ``network`` out for the core. This needs no weights; `Program.image` does."""
    steps = place_on_core(network, config, chosen)
    on_core = sorted((step for step in steps if step.placement.in_rtl), key=lambda step: step.run)
    if not on_core:
        first = next(step for step in steps if chosen is None or step.layer.name in chosen)
        raise Macc9Error(
            f"{network.source}: expected a layer that runs on the accelerator, found none "
            f"(layer {first.layer.label}: {first.placement.reason})"
        )
    groups = [tuple(group) for _, group in groupby(on_core, lambda step: step.run)]
    memory = _Allocator()
    memory.take(HEADER.size + len(groups) * RUN_ENTRY.size)
    descriptor_bytes = descriptor_words(config) * BEAT_BYTES
    offsets = [
        memory.take(descriptor_bytes * sum(len(step.jobs) + len(step.moves) for step in group))
        for group in groups
    ]
    weights = {
        step.layer.name: memory.take(
            BEAT_BYTES * max(job.weights.start + job.weights.beats for job in step.jobs)
        )
        for step in on_core
        if step.jobs
    }

    buffers: dict[str, Buffer] = {}

    def add_buffer(name: str, offset: int | None = None) -> None:
        shape = planes(network.tensors[name].shape)
        size = BEAT_BYTES * tensor_beats(shape, config.engine)
        buffers[name] = Buffer(memory.take(size) if offset is None else offset, size, shape)

    written = {step.layer.name for step in on_core}
    for name in dict.fromkeys(name for step in on_core for name in step.layer.inputs if name not in written):
        add_buffer(name)
    writable = memory.end
    for step in on_core:
        source = step.layer.inputs[0]
        inside = None if step.within is None else buffers[source].offset + BEAT_BYTES * step.within
        add_buffer(step.layer.name, inside)
    if memory.end >= BEAT_BYTES << ADDRESS_BITS:
        raise Macc9Error(
            f"{network.source}: expected a memory image under 2 GiB, found {memory.end / 2**30:.1f} GiB"
        )

    runs = [
        Run(offset, tuple(each for step in group for each in _descriptors(step, buffers, weights)), group)
        for offset, group in zip(offsets, groups, strict=True)
    ]
    return Program(network, config, tuple(steps), tuple(runs), buffers, weights, writable, memory.end)


def _descriptors(
    step: LayerPlan, buffers: dict[str, Buffer], weights: dict[str, int]
) -> Iterator[Descriptor]:
    def at(offset: int, transfer: Transfer) -> Transfer:
        return transfer._replace(start=transfer.start + offset // BEAT_BYTES)

    layer = step.layer
    sources, target = [buffers[name].offset for name in layer.inputs], buffers[layer.name].offset
    for number, job in enumerate(step.jobs):
        transfers = at(sources[0], job.input), at(weights[layer.name], job.weights), at(target, job.output)
        yield Descriptor(Kind.ENGINE, layer.index, number == 0, job.command, *transfers)
    for move in step.moves:
        transfers = at(sources[move.source], move.a), at(sources[-1], move.b), at(target, move.output)
        yield Descriptor(move.kind, layer.index, True, move.command, *transfers)
