"""What the engine's input streams carry, and the tensor that its output stream adds up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...golden.errors import Macc9Error
from ...golden.network import Array
from ...hw.compiler import Job, Task, pack_tensor, pack_weights, plan, tensor_beats
from ...hw.spec import EngineConfig, Transfer, command_bits

__all__ = ["Stimulus", "moved"]

# The offset of $fseek is a 32-bit integer.
MAX_FILE_BYTES = (1 << 31) - 1


def moved(job: Job, *, input: int = 0, weights: int = 0, output: int = 0) -> Job:
    """``job`` with its transfers so many beats further on."""
    return job._replace(
        input=job.input._replace(start=job.input.start + input),
        weights=job.weights._replace(start=job.weights.start + weights),
        output=job.output._replace(start=job.output.start + output),
    )


@dataclass(frozen=True, eq=False)
class Stimulus:
    """``jobs``, and the bytes that their transfers read."""

    config: EngineConfig
    jobs: Sequence[Job]
    inputs: bytes
    weights: bytes

    @classmethod
    def of(cls, task: Task, config: EngineConfig, x: Array, channels: range | None = None) -> "Stimulus":
        """For the output ``channels`` (by default all) of each image in ``x``."""
        channels = range(task.output_shape[0]) if channels is None else channels
        images = x.reshape(-1, *task.input_shape)
        image_beats, plane_beats = (
            tensor_beats(shape, config) for shape in (task.input_shape, task.output_shape[1:])
        )
        one_image = plan(task, config, channels)
        jobs = [
            moved(job, input=n * image_beats, output=(n * len(channels) - channels.start) * plane_beats)
            for n in range(len(images))
            for job in one_image
        ]
        return cls(config, jobs, pack_tensor(images, config), pack_weights(task, config, channels))

    @property
    def output_beats(self) -> int:
        return sum(job.output.total for job in self.jobs)

    def write(self, folder: Path) -> None:
        """The files that the bench's three sources read."""
        jobs = self.jobs
        command_bytes, beat_bytes = -(-command_bits(self.config) // 8), self.config.beat_bits // 8
        commands = b"".join(job.command.to_bytes(command_bytes, "little") for job in jobs)
        for name, data, width, transfers in (
            ("jobs", commands, command_bytes, [Transfer(0, len(jobs))]),
            ("input", self.inputs, beat_bytes, [job.input for job in jobs]),
            ("weights", self.weights, beat_bytes, [job.weights for job in jobs if job.weights.beats]),
        ):
            if len(data) > MAX_FILE_BYTES:
                raise Macc9Error(f"expected up to {MAX_FILE_BYTES:,} bytes of {name}, found {len(data):,}")
            big_endian = np.frombuffer(data, np.uint8).reshape(-1, width)[:, ::-1]
            (folder / f"{name}.bin").write_bytes(big_endian.tobytes())
            np.array(transfers, ">u4").tofile(folder / f"{name}.list")

    def store(self, stream: bytes) -> bytes:
        """The output tensor: each beat of the output ``stream``, where its job's transfer puts it."""
        beats = np.frombuffer(stream, f"V{self.config.beat_bits // 8}")
        memory, taken = np.zeros_like(beats), 0
        for start, length, count, pitch in (job.output for job in self.jobs):
            for first in range(start, start + count * pitch, pitch):
                memory[first : first + length] = beats[taken : taken + length]
                taken += length
        return memory.tobytes()
