"""Tensors and weights as the bytes that the engine's streams carry."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...golden.network import Array, Shape
from ..spec.command import pack, record_beats, record_layout
from ..spec.engine import TAPS, EngineConfig
from .jobs import filter_blocks, is_spread
from .task import Task

__all__ = ["pack_records", "pack_tensor", "pack_weights", "tensor_beats", "unpack_tensor"]


def _stored_as(config: EngineConfig, bits: int) -> np.dtype[Any]:
    return np.dtype("<f4" if config.is_float else f"<i{bits // 8}")


def _pad_to_multiples(array: Array, *multiples: int) -> Array:
    shape = [-(-size // multiple) * multiple for size, multiple in zip(array.shape, multiples, strict=True)]
    padded = np.zeros(shape, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def tensor_beats(shape: Shape, config: EngineConfig) -> int:
    """The beats that a tensor of (..., rows, columns) takes."""
    return math.prod(shape[:-2]) * config.beats(math.prod(shape[-2:]))


def pack_tensor(values: Array, config: EngineConfig) -> bytes:
    """Planes of (..., rows, columns), each padded to whole beats."""
    planes = values.reshape(-1, math.prod(values.shape[-2:]))
    stored = planes.astype(_stored_as(config, config.value_bits), copy=False)
    return _pad_to_multiples(stored, 1, config.beat_values).tobytes()


def unpack_tensor(buffer: bytes | memoryview, shape: Shape, config: EngineConfig) -> Array:
    """The inverse of :func:`pack_tensor`."""
    count = tensor_beats(shape, config) * config.beat_values
    stored = np.frombuffer(buffer, _stored_as(config, config.value_bits), count)
    return stored.reshape(math.prod(shape[:-2]), -1)[:, : math.prod(shape[-2:])].reshape(shape)


def pack_records(records: Mapping[str, Array], channels: range, config: EngineConfig) -> bytes:
    layout, size = record_layout(config), record_beats(config) * config.beat_bits // 8
    words = (pack(layout, {name: int(values[each]) for name, values in records.items()}) for each in channels)
    return b"".join(word.to_bytes(size, "little") for word in words)


def pack_weights(task: Task, config: EngineConfig, channels: range | None = None) -> bytes:
    """For each block of filters: the weights of every pass, then the filters' records, then any tables."""
    if task.is_pool:
        return b""
    weights, records = task.parameters()
    parts, spread = [], is_spread(task, config)
    for block in filter_blocks(task, config, channels):
        kernels = weights[block.start : block.stop].astype(_stored_as(config, config.weight_bits))
        kernels = kernels.reshape(len(block), -1, math.prod(task.window.size))
        if spread:
            own_lane = np.arange(len(block))[:, None] % config.lanes == np.arange(config.lanes)
            kernels = np.where(own_lane[..., None], kernels, 0)
        elif task.is_pointwise:
            kernels = _pad_to_multiples(kernels, 1, TAPS, 1).reshape(len(block), -1, TAPS)
        kernels = _pad_to_multiples(kernels, config.filters, config.lanes, TAPS)
        by_pass = kernels.reshape(config.filters, -1, config.lanes, task.kernel_passes, TAPS)
        passes = by_pass.transpose(1, 3, 0, 2, 4).reshape(-1, config.multipliers)
        parts.append(_pad_to_multiples(passes, 1, config.beat_bits // config.weight_bits).tobytes())
        parts.append(pack_records(records, block, config))
        if task.tables is not None:
            parts.append(
                (task.tables[block.start : block.stop] if len(task.tables) > 1 else task.tables).tobytes()
            )
    return b"".join(parts)
