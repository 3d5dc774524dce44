"""The learning-rate policies of both programs."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from ...errors import shorten, warn
from ...readers.darknet.cfg import Section
from ..streams import Stream, random_stream
from .recipe import Schedule


def _power(base: float, exponent: float) -> float:
    """As C's ``pow``, which overflows to infinity where Python's raises."""
    with np.errstate(all="ignore"):
        return float(np.float64(base) ** exponent)


def _logistic(x: float) -> float:
    return (1 + math.tanh(x / 2)) / 2


def _poly(n: int, last: int, power: float) -> float:
    return _power(max(0.0, 1 - n / max(last, 1)), power)


def cosine(rate: float, first: int, steps: int) -> Schedule:
    """From ``rate`` down to nearly 0 over ``steps``, after ``first`` finished ones."""
    return lambda finished: rate * (1 + math.cos(math.pi * (finished - first) / max(steps, 1))) / 2


def _darknet_steps(net: Section) -> Callable[[int], float]:
    steps, scales = net.integers("steps"), net.reals("scales")
    if not steps:
        raise net.error("steps", "a list of steps for policy=steps")
    if len(scales) < len(steps):
        raise net.error("scales", f"{len(steps)} numbers, one for each of steps")

    def factor(n: int) -> float:
        # A negative step compares as huge there, and so stops the search.
        return math.prod(scales[: len(list(itertools.takewhile(lambda step: 0 <= step <= n, steps)))])

    return factor


def _darknet_restarts(net: Section, rate: float, last: int) -> Callable[[int], float]:
    first_cycle, growth = net.integer("sgdr_cycle", max(last, 1), 1), net.integer("sgdr_mult", 2, 1)
    floor = net.real("learning_rate_min", 1e-5) / rate if rate else 0.0

    def factor(n: int) -> float:
        cycle = first_cycle
        while n > cycle:
            n, cycle = n - cycle, cycle * growth
        return floor + (1 - floor) * (1 + math.cos(math.pi * n / cycle)) / 2

    return factor


def darknet_schedule(net: Section, rate: float) -> Schedule:
    """Darknet counts the step in hand, so its first update has n = 1."""
    policy, last = net.text("policy", "constant"), net.integer("max_batches", 0)
    burn_in, power, gamma = net.integer("burn_in", 0), net.real("power", 4), net.real("gamma", 1)
    step, scale = net.integer("step", 1, least=int(policy == "step")), net.real("scale", 1)
    factors: dict[str, Callable[[int], float]] = {
        "constant": lambda n: 1.0,
        "step": lambda n: _power(scale, n // step),
        "exp": lambda n: _power(gamma, n),
        "poly": lambda n: _poly(n, last, power),
        "sigmoid": lambda n: _logistic(gamma * (step - n)),
        "random": lambda n: _power(random_stream(0, Stream.RATE, n).random(), power),
    }
    if policy == "steps":
        factor = _darknet_steps(net)
    elif policy == "sgdr":
        factor = _darknet_restarts(net, rate, last)
    else:
        if policy not in factors:
            warn(f"{net.place('policy')} the unknown policy {shorten(policy)} is constant, as in Darknet")
        factor = factors.get(policy, factors["constant"])

    def schedule(finished: int) -> float:
        n = finished + 1
        return rate * (_power(n / burn_in, power) if n < burn_in else factor(n))

    return schedule


def multistep_count(values: Sequence[int], iteration: int) -> int:
    """The drops made by ``iteration``. Caffe makes at most one an iteration."""
    dates = itertools.accumulate(values, lambda before, value: max(before + 1, value), initial=-1)
    return sum(date <= iteration for date in dates) - 1


def caffe_policies(
    gamma: float, power: float, stepsize: int, stepvalues: Sequence[int], last: int
) -> dict[str, Schedule]:
    """Each ``lr_policy``'s multiple of ``base_lr``."""
    return {
        "fixed": lambda i: 1.0,
        "step": lambda i: _power(gamma, i // stepsize),
        "multistep": lambda i: _power(gamma, multistep_count(stepvalues, i)),
        "exp": lambda i: _power(gamma, i),
        "inv": lambda i: _power(1 + gamma * i, -power),
        "poly": lambda i: _poly(i, last, power),
        "sigmoid": lambda i: _logistic(gamma * (i - stepsize)),
    }
