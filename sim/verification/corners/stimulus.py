"""Frames that reach the corners of a model's arithmetic."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from ....golden.formats.steps import signed_bits
from ....golden.integer import as_integer_convolution
from ....golden.network import Array, Tensor
from ..design import Frame, Values
from ..part import Part
from .aiming import Aimer
from .coverage import Meter

Item = TypeVar("Item")

_AMPLITUDES = (1, 1 / 4, 1 / 16, 1 / 128)
_SPECIAL_PIXELS = 1024
_MOST_AIMED_BITS = 56
_SEARCH_STEPS = 400
_SEARCH_MACS = 200_000_000


def _limits(tensor: Tensor) -> tuple[float, float, float]:
    """The lowest value, the one that stands for zero, and the highest."""
    if tensor.encoding is None:
        return -1.0, 0.0, 1.0
    return tensor.encoding.format.lowest, tensor.encoding.zero_point, tensor.encoding.format.highest


def _typed(tensor: Tensor, values: Array) -> Array:
    return values.astype(tensor.encoding.format.dtype if tensor.encoding else np.float32)


def _special_codes(tensor: Tensor) -> Array:
    """The ends of the range count twice."""
    low, zero, high = _limits(tensor)
    if tensor.encoding is None:
        return np.array([low, high, 0.0, -0.0, 0.5], np.float32)
    middle = int(high) // 2
    codes = [low, low, high, high, low + 1, high - 1, zero, zero - 1, zero + 1, 0, -1, middle, middle + 1]
    return np.array([code for code in codes if low <= code <= high], tensor.encoding.format.dtype)


def _chunks(items: Sequence[Item], size: int, most: int) -> list[Sequence[Item]]:
    return [items[first : first + size] for first in range(0, len(items), size)][:most]


@dataclass(frozen=True, eq=False)
class Stimulus:
    part: Part
    random: np.random.Generator

    def _each_input(self, make: Callable[[Tensor], Array]) -> dict[str, Array]:
        return {tensor.name: _typed(tensor, make(tensor)) for tensor in self.part.inputs}

    def _noise(self, amplitude: float) -> dict[str, Array]:
        def make(tensor: Tensor) -> Array:
            low, zero, high = _limits(tensor)
            if tensor.encoding is None:
                return self.random.uniform(low, high, tensor.shape) * amplitude
            low, high = (
                max(low, zero + math.floor((low - zero) * amplitude)),
                min(high, zero + math.ceil((high - zero) * amplitude)),
            )
            return self.random.integers(
                int(low), int(high), tensor.shape, tensor.encoding.format.dtype, endpoint=True
            )

        return self._each_input(make)

    def _pattern(self, is_high: Callable[[Tensor], Array], *, over_zero: bool = False) -> dict[str, Array]:
        def make(tensor: Tensor) -> Array:
            low, zero, high = (_typed(tensor, np.array(value)) for value in _limits(tensor))
            return np.where(np.broadcast_to(is_high(tensor), tensor.shape), high, zero if over_zero else low)

        return self._each_input(make)

    @cached_property
    def amplitudes(self) -> list[float]:
        """The one with the most varied outputs comes first: full-scale noise often only saturates."""

        def variety(amplitude: float) -> int:
            values = self.part.tensors(self._noise(amplitude))
            counts = [np.unique(values[layer.name], return_counts=True)[1] for layer in self.part.outputs]
            return sum(round(4 * (1 - count.max() / count.sum())) for count in counts)

        return sorted(_AMPLITUDES, key=lambda amplitude: -variety(amplitude))

    def random_frames(self, count: int, first: int = 0) -> list[Frame]:
        amplitudes = [self.amplitudes[0]] * 3 + self.amplitudes[1:]
        return [
            self.part.frame(f"random frame {n + 1}", self._noise(amplitudes[n % len(amplitudes)]))
            for n in range(first, count)
        ]

    def special_codes(self, most: int) -> list[Frame]:
        """Codes that need care, among ordinary values: a frame that is full of them only saturates."""

        def sprinkled(number: int) -> dict[str, Array]:
            noise, share = self._noise(self.amplitudes[number % 2]), (0.25, 0.1, 0.03)[number % 3]
            return self._each_input(
                lambda tensor: np.where(
                    self.random.random(tensor.shape) < share,
                    self.random.choice(_special_codes(tensor), tensor.shape),
                    noise[tensor.name],
                )
            )

        pixels = min(math.prod(tensor.shape[2:]) for tensor in self.part.inputs)
        count = min(max(_SPECIAL_PIXELS // pixels, 3), most)
        return [
            self.part.frame(f"special codes among random values, frame {n + 1}", sprinkled(n))
            for n in range(count)
        ]

    def impulses(self) -> list[Frame]:
        """One high value in a frame of zeros shows each weight by itself."""

        def impulse(share: float, channel: float) -> Callable[[Tensor], Array]:
            def make(tensor: Tensor) -> Array:
                marks = np.zeros(tensor.shape, bool)
                shares = (channel, *[share] * (marks.ndim - 2))
                marks[
                    (0, *(round(at * (size - 1)) for at, size in zip(shares, marks.shape[1:], strict=False)))
                ] = True
                return marks

            return make

        places = {"the first pixel": (0, 0), "the middle": (0.5, 0.5), "the last pixel": (1, 1)}
        return [
            self.part.frame(f"an impulse at {name}", self._pattern(impulse(*at), over_zero=True))
            for name, at in places.items()
        ]

    def extremes(self) -> list[Frame]:
        inputs = {
            "all values at their highest": self._pattern(lambda tensor: np.array(True)),
            "all values zero": self._pattern(lambda tensor: np.array(False), over_zero=True),
            "all values at their lowest": self._pattern(lambda tensor: np.array(False)),
            "a chessboard of highest and lowest values": self._pattern(
                lambda tensor: np.indices(tensor.shape, np.uint8).sum(axis=0) % 2 == 0
            ),
            "highest and lowest values at random": self._pattern(
                lambda tensor: self.random.random(tensor.shape) < 0.5
            ),
        }
        return [self.part.frame(name, values) for name, values in inputs.items()]

    @cached_property
    def _aimers(self) -> list[tuple[object, Aimer]]:
        """For the convolutions that read an input of the design."""
        inputs = {tensor.name: tensor for tensor in self.part.inputs if tensor.encoding}
        return [
            (layer.label, Aimer(operation, inputs[layer.inputs[0]], self.random))
            for layer in self.part.layers
            if (operation := as_integer_convolution(layer.operation.core))
            and layer.inputs[0] in inputs
            and not any(getattr(layer.operation, "before", ()))
            and operation.input_format.bits + operation.weight_format.bits <= _MOST_AIMED_BITS
        ]

    def _aimed_frame(self, name: str, aimer: Aimer, values: Array) -> Frame:
        return self.part.frame(name, self._noise(self.amplitudes[0]) | {aimer.tensor.name: values})

    def extreme_sums(self, most: int) -> list[Frame]:
        return [
            self._aimed_frame(
                f"the largest or smallest sums of {_filters(windows)} of layer {label}",
                aimer,
                aimer.frame(windows),
            )
            for label, aimer in self._aimers
            for windows in _chunks(aimer.extremes(), aimer.windows_in_frame, most)
        ]

    def ties_and_limits(self, most: int) -> list[Frame]:
        return [
            self._aimed_frame(
                f"sums on rounding ties and limits of {_filters(targets)} of layer {label}",
                aimer,
                aimer.aimed(targets),
            )
            for label, aimer in self._aimers
            for targets in _chunks(aimer.targets(), aimer.windows_in_frame, most)
        ]

    def searched(self, known: Sequence[Frame], most: int) -> list[Frame]:
        """Later layers cannot be aimed at, so inputs are changed at random, and kept if they reach more."""
        meter, aimed = Meter(self.part), {label for label, _ in self._aimers}
        meter.layers = [(layer, operation) for layer, operation in meter.layers if layer.label not in aimed]
        if not meter.layers:
            return []
        best: dict[str, tuple[int, Values]] = {}

        def consider(inputs: Values) -> None:
            for goal, score in _scores(meter, inputs):
                if score > best.get(goal, (0,))[0]:
                    best[goal] = score, inputs

        for frame in known:
            consider(frame.values)
        had = {goal: score for goal, (score, _) in best.items()}
        for _ in range(min(_SEARCH_STEPS, _SEARCH_MACS // max(self.part.macs, 1)) if best else 0):
            leaders = [inputs for goal, (_, inputs) in best.items() if " sum " in goal] or [known[0].values]
            consider(self._changed(leaders[self.random.integers(len(leaders))]))
        found = {
            id(inputs): (goal, inputs)
            for goal, (score, inputs) in best.items()
            if signed_bits(score) > signed_bits(had.get(goal, 0))
        }
        return [self.part.frame(f"an input found for {goal}", inputs) for goal, inputs in found.values()][
            :most
        ]

    def _changed(self, inputs: Values) -> Values:
        is_extreme = self.random.random() < 0.7
        other = (
            self._pattern(lambda tensor: self.random.random(tensor.shape) < 0.5)
            if is_extreme
            else self._noise(1)
        )
        share = self.random.choice((0.02, 0.05, 0.15))
        return {
            name: np.where(self.random.random(new.shape) < share, new, inputs[name])
            for name, new in other.items()
        }


def _scores(meter: Meter, inputs: Values) -> Iterator[tuple[str, int]]:
    for layer, reach in meter.measure(inputs, inside_sums=False).items():
        yield from ((f"{event} in layer {layer.label}", 1) for event in +reach.events)
        yield f"a large sum in layer {layer.label}", reach.sums[1]
        yield f"a large negative sum in layer {layer.label}", -reach.sums[0]


def _filters(windows: Sequence[tuple[int, object]]) -> str:
    numbers = sorted({filter for filter, _ in windows})
    if len(numbers) > 4:
        return f"{len(numbers)} filters"
    return f"filter{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
