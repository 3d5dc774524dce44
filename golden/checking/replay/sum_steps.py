"""The steps that turn an integer operation's sums into its output, ready to be edited and run again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...formats import FixedFormat, Rounding, wrap
from ...formats.steps import Clamp, Lookup, Steps, every_step, run_steps
from ...network import Array
from .editing import after_bias, edited, rounding_places, with_rounding, without_activation, without_limits

# The steps are measured on a value so large that their roundings and offsets do not count.
LARGE = 1 << 40
_VALUES_FOR_AN_OFFSET = 256


@dataclass(frozen=True, eq=False)
class SumSteps:
    """``steps`` turn the sums into codes of ``format``, in which ``zero`` stands for 0.

    ``after`` is what follows them: a table of the activation, or work on the host.
    """

    steps: Steps
    format: FixedFormat
    zero: int
    accumulate: Callable[[], Array]
    after: Callable[[Array], Array] | None = None

    @cached_property
    def sums(self) -> Array:
        return self.accumulate()

    def run(self, steps: Steps | None = None, sums: Array | None = None) -> Array:
        """The output with other steps or other sums. The format keeps the low bits of what does not fit."""
        values = run_steps(self.steps if steps is None else steps, self.sums if sums is None else sums)
        codes = wrap(values, self.format.bits, self.format.signed).astype(self.format.dtype)
        return self.after(codes) if self.after else codes

    def run_if_changed(self, steps: Steps) -> Array | None:
        return None if steps == self.steps else self.run(steps)

    @cached_property
    def linear(self) -> tuple[Steps, int]:
        """The steps without their activation, and the place where it stood."""
        return without_activation(self.steps, self.format, self.zero)

    @property
    def rounded_at(self) -> int:
        """The place in the linear steps from which values are in units of the output, with their bias."""
        steps = self.linear[0]
        return max(after_bias(steps), max(rounding_places(steps), default=-1) + 1)

    def _on(self, steps: Steps, values: Array) -> Array:
        """``steps`` on the same ``values`` in every channel, as (channel, value)."""
        channels, rest = self.sums.shape[1], (1,) * (self.sums.ndim - 3)
        if self.sums.ndim < 3:
            result = run_steps(steps, np.broadcast_to(values[:, None], (len(values), channels))).T
        else:
            result = run_steps(
                steps, np.broadcast_to(values.reshape(-1, *rest), (1, channels, len(values), *rest))
            )
        return result.astype(np.float64).reshape(channels, -1)

    @property
    def has_table(self) -> bool:
        return any(isinstance(step, Lookup) for step in every_step(self.steps))

    @cached_property
    def _unlimited(self) -> Steps:
        steps = with_rounding(without_limits(self.linear[0]), Rounding.HALF_EVEN)
        return edited(steps, lambda step: () if isinstance(step, Lookup) else (step,))

    @cached_property
    def gain(self) -> Array:
        """Output steps for one unit of a positive sum, in each channel."""
        ends = self._on(self._unlimited, np.array([LARGE, 2 * LARGE]))
        return (ends[:, 1] - ends[:, 0]) / LARGE

    @cached_property
    def offset(self) -> Array:
        """What the steps add in each channel, in output steps and without the zero point."""
        reach = min(64 / max(float(np.abs(self.gain).min()), 1 / LARGE), LARGE) + 64
        values = np.random.default_rng(0).uniform(0, reach, _VALUES_FOR_AN_OFFSET).astype(np.int64)
        return (self._on(self._unlimited, values) - self.gain[:, None] * values).mean(axis=1) - self.zero

    @cached_property
    def slope(self) -> Array | None:
        """The activation's gain below zero in each channel, if it is two straight lines."""
        if self.after or self.has_table:
            return None
        has_relu = any(
            isinstance(step, Clamp) and step.low in (0, self.zero) and step.low != self.format.lowest
            for step in self.steps
        )
        ends = self._on(without_limits(self.steps), np.array([-LARGE, -2 * LARGE]))
        return (ends[:, 0] - ends[:, 1]) / LARGE / np.where(self.gain, self.gain, 1) * (not has_relu)
