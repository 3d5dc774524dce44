"""Sums of tensors, maps of one tensor, and sums of planes, as settings of the mover."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import cast

import numpy as np

from ...golden.formats import Arithmetic, Codes, FixedFormat, wrap
from ...golden.formats.steps import Add, Step, Steps, run_steps, signed_bits
from ...golden.integer import Stepped
from ...golden.network import Shape
from ..spec import EngineConfig
from ..spec.descriptor import Kind
from ..spec.units import TABLE_BITS, TABLE_ENTRIES, Unit
from .finishing import Finishing, finish, lift, set_requantizer
from .matching import merge_steps, same_for_all
from .rescaling import Declined, Rescaling, effective_steps
from .tabulating import SumTables, map_tables, sum_tables

__all__ = ["mapped_by_tables", "plain_sum", "plane_average", "summed_by_tables"]


def plain_sum(operation: Stepped, engine: EngineConfig) -> tuple[Kind, dict[str, int]]:
    """``ADD`` is ``fit(a + b - zero_point)``, and ``ADD_ACTIVATE`` requantises ``a + b - 2 * zero_point``."""
    arithmetic = cast(Arithmetic, engine.arithmetic)
    data, bounds = arithmetic.data, [0, 0]
    added: list[Step] = []
    for format, steps in operation.inputs:
        if signed_bits(*format.limits) > data.bits:
            raise Declined(f"its inputs are {format}, and this build's are {data}")
        bounds = [total + end for total, end in zip(bounds, format.limits, strict=True)]
        added += map(_constant, effective_steps(steps, *format.limits))
    start = Rescaling.of_sum(np.zeros(1, np.int64), (bounds[0], bounds[1]))
    steps = (*added, *map(same_for_all, operation.steps))
    rescaling, rest = merge_steps(start, steps, operation.output_format)
    finishing = set_requantizer(rescaling, arithmetic, data, data.bits + 2)
    for step in (*finishing.host_steps, *rest):
        raise Declined.step(step, "is more than the hardware does to a sum of tensors")

    bias, positive, negative = finishing.bias[0], finishing.positive[0], finishing.negative[0]
    fields = {"shift": finishing.shift, "positive": positive, "negative": negative}
    removed = -bias - finishing.zero_point
    if (finishing.shift, positive, negative) == (0, 1, 1) and signed_bits(removed) <= data.bits:
        return Kind.ADD, fields | {"zero_point": removed}
    if bias != -2 * finishing.zero_point:
        raise Declined.step(
            rescaling.causes[Add], "is not a zero point that both inputs and the output share"
        )
    return Kind.ADD_ACTIVATE, fields | {"zero_point": finishing.zero_point}


def _constant(step: Step) -> Step:
    if not isinstance(step, Add):
        raise Declined.step(step, "acts on an input, which the hardware takes as it is")
    return same_for_all(step)


def _every_code(format: FixedFormat, steps: Steps) -> Codes:
    """The results of ``steps`` for each byte, as (1, 1, 1, 256). A byte that is no code is clamped."""
    codes = wrap(np.arange(TABLE_ENTRIES), TABLE_BITS, signed_bits(*format.limits) <= TABLE_BITS)
    return run_steps(tuple(map(same_for_all, steps)), np.clip(codes, *format.limits).reshape(1, 1, 1, -1))


def mapped_by_tables(format: FixedFormat, steps: Steps) -> SumTables:
    return map_tables(_every_code(format, steps).ravel())


@lru_cache(maxsize=256)
def _solved(operation: Stepped, zero_point: int) -> SumTables | None:
    first, second = (_every_code(format, steps) for format, steps in operation.inputs)
    if signed_bits(*operation.sum_bounds()) > 64:
        first = first.astype(object)
    results = run_steps(tuple(map(same_for_all, operation.steps)), first.swapaxes(2, 3) + second)
    return sum_tables(results[0, 0], zero_point)


def summed_by_tables(operation: Stepped, zero_point: int) -> SumTables:
    if tables := _solved(operation, zero_point):
        return tables
    raise Declined("no two tables give its results for every pair of codes")


def plane_average(operation: Stepped, shape: Shape, engine: EngineConfig) -> Finishing:
    """The requantiser's settings for the sum of each plane."""
    arithmetic, ((format, steps),) = cast(Arithmetic, engine.arithmetic), operation.inputs
    units, pixels = engine.units - {Unit.CLAMP, Unit.TABLE}, math.prod(shape[2:])
    taken = lift(format, arithmetic.data, units)
    if signed_bits(*format.limits) > arithmetic.data.bits and not taken:
        raise Declined(f"its inputs are {format}, and this build's are {arithmetic.data}")
    added = tuple(map(_constant, effective_steps(steps, *format.limits)))
    bias = pixels * run_steps(added, np.zeros((1, shape[1]), np.int64))[0]
    start = Rescaling.of_sum(bias, operation.sum_bounds(shape))
    rescaling, rest = merge_steps(start, operation.steps, operation.output_format)
    rescaling = replace(rescaling, bias=rescaling.bias + taken * pixels)
    finishing = finish(rescaling, rest, operation.output_format, arithmetic, arithmetic.data, units)
    for step in finishing.host_steps:
        raise Declined.step(step, "is more than the hardware does to the sum of a plane")
    signs = {"unsigned_input": 1} if taken else {}
    return replace(finishing, more_settings={**finishing.more_settings, **signs})
