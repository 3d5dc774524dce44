"""What the engine's input streams carry, and the tensor that its output stream adds up to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...golden.network import Array
from ...hw.compiler import Job, Task, pack_tensor, pack_weights, plan, tensor_beats
from ...hw.spec import EngineConfig, Transfer, command_bits

__all__ = ["OUTPUT", "Stimulus", "beat_order", "moved"]

OUTPUT = "o"


def beat_order(transfers: Sequence[Transfer]) -> Array:
    """The place in memory of each beat that the transfers move."""
    runs = (
        np.add.outer(start + pitch * np.arange(count), np.arange(length)).ravel()
        for start, length, count, pitch in transfers
    )
    return np.concatenate([np.zeros(0, np.int32), *runs], dtype=np.int32)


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

    def beats(self) -> dict[str, Array]:
        """What each input stream carries, as a row of bytes for each beat."""
        size = -(-command_bits(self.config) // 8)
        commands = b"".join(job.command.to_bytes(size, "little") for job in self.jobs)

        def gathered(data: bytes, transfers: Sequence[Transfer]) -> Array:
            return np.frombuffer(data, np.uint8).reshape(-1, self.config.beat_bits // 8)[
                beat_order(transfers)
            ]

        return {
            "jobs": np.frombuffer(commands, np.uint8).reshape(-1, size),
            "i": gathered(self.inputs, [job.input for job in self.jobs]),
            "weights": gathered(self.weights, [job.weights for job in self.jobs]),
        }

    def store(self, stream: bytes) -> bytes:
        """The output tensor: each beat of the output ``stream``, where its job's transfer puts it."""
        beats = np.frombuffer(stream, f"V{self.config.beat_bits // 8}")
        memory = np.zeros_like(beats)
        memory[beat_order([job.output for job in self.jobs])] = beats
        return memory.tobytes()
