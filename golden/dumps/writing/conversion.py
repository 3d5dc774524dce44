"""A tensor of the golden model, as the values that a file is to hold."""

import numpy as np

from ...errors import Macc9Error, warn
from ...network import Array, Tensor
from ..storage import Storage


def stored_values(name: str, array: Array, tensor: Tensor | None, storage: Storage) -> Array:
    """``array`` holds codes if ``tensor`` has an encoding. Integers without fraction bits are those codes."""
    if storage.is_integer and storage.fraction_bits is None:
        if array.dtype.kind == "f":
            raise Macc9Error(
                f"{name} holds floats: expected --fraction-bits to go with {storage.type_name}, "
                "or a quantised model"
            )
        return _exact_codes(name, array, storage)
    values = array if tensor is None else tensor.decode(array)
    if storage.is_integer:
        return _fixed_point(name, values, storage)
    with np.errstate(over="ignore"):
        return values.astype(storage.dtype, copy=False)


def _limits(storage: Storage) -> tuple[int, int]:
    low = -(1 << (storage.width - 1)) if storage.signed else 0
    return low, low + (1 << storage.width) - 1


def _exact_codes(name: str, codes: Array, storage: Storage) -> Array:
    (low, high), least, most = _limits(storage), int(codes.min(initial=0)), int(codes.max(initial=0))
    if least < low or most > high:
        raise Macc9Error(f"{name}: expected codes that fit {storage.type_name}, found {least} to {most}")
    return codes.astype(storage.dtype, copy=False)


def _fixed_point(name: str, values: Array, storage: Storage) -> Array:
    """Round to nearest, ties to even, and saturate."""
    if np.isnan(values).any():
        raise Macc9Error(f"{name}: expected numbers to write as {storage.type_name}, found NaN")
    steps = np.rint(np.ldexp(values.astype(np.float64), storage.fraction_bits or 0))
    low, high = _limits(storage)
    clipped = np.clip(steps, low, np.floor(np.nextafter(high + 1.0, 0)))
    if saturated := np.count_nonzero(clipped != steps):
        point = f"{storage.fraction_bits} fraction bits"
        warn(f"{name}: {saturated:,} values saturate in {storage.type_name} with {point}")
    return clipped.astype(storage.dtype)
