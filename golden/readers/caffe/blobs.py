"""Parameter blobs: what Caffe calls each, and where it lives in a network."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...errors import Macc9Error, errors_at, shorten
from ...network import Array, Shape, format_shape
from .binary import Arrays
from .schema import Message


@dataclass(frozen=True, kw_only=True)
class Blob:
    """Blob ``index`` of Caffe's ``layer`` is the parameter at ``path`` of the network's layer ``tensor``.

    ``shape`` is Caffe's and ``own_shape`` the parameter's. ``filler`` is a ``FillerParameter``.
    """

    layer: str
    index: int
    tensor: str
    path: str
    shape: Shape
    own_shape: Shape
    transposed: bool
    filler: Message
    lr_mult: float
    decay_mult: float
    shared_name: str

    def from_caffe(self, values: Array) -> Array:
        values = values.reshape(self.shape)
        return (values.T.copy() if self.transposed else values).reshape(self.own_shape)

    def to_caffe(self, values: Array) -> Array:
        return values.reshape(self.shape[::-1]).T.copy() if self.transposed else values.reshape(self.shape)

    def fit(self, values: Array) -> Array:
        """``values`` in this blob's shape. Old files pad a shape with ones on the left."""
        padded = (1,) * (values.ndim - len(self.shape)) + self.shape
        if values.shape != padded and not values.size == math.prod(self.shape) == 1:
            raise Macc9Error(
                f"expected blob {self.index} ({self.path}) of shape {format_shape(self.shape)}, found "
                f"{format_shape(values.shape)}. Check that the weights belong to this prototxt"
            )
        return values.reshape(self.shape)


def by_layer(blobs: Sequence[Blob]) -> dict[str, list[Blob]]:
    grouped: dict[str, list[Blob]] = {}
    for blob in blobs:
        grouped.setdefault(blob.layer, []).append(blob)
    return grouped


def check_sharing(blobs: Sequence[Blob]) -> None:
    owners: dict[str, Blob] = {}
    for blob in blobs:
        if blob.shared_name and (owner := owners.setdefault(blob.shared_name, blob)).shape != blob.shape:
            raise Macc9Error(
                f"layer {shorten(blob.layer, 80)}: expected the param {shorten(blob.shared_name)} to be "
                f"{format_shape(owner.shape)} as in {shorten(owner.layer, 80)}, "
                f"found {format_shape(blob.shape)}"
            )


def _with_sharing(wanted: Mapping[str, Sequence[Blob]], matched: Arrays) -> dict[str, list[Array]]:
    """Blobs with one ``param`` name are one blob, which holds the values that were loaded last."""
    loaded = {
        blob.shared_name or (name, blob.index): values
        for name, arrays in matched.items()
        for blob, values in zip(wanted[name], arrays, strict=True)
    }
    keys = {name: [blob.shared_name or (name, blob.index) for blob in own] for name, own in wanted.items()}
    return {name: [loaded[key] for key in own] for name, own in keys.items() if loaded.keys() >= set(own)}


def match_blobs(
    blobs: Sequence[Blob], arrays: Arrays, source: object, partial: bool
) -> dict[str, list[Array]]:
    wanted, matched = by_layer(blobs), {}
    for name in filter(wanted.__contains__, arrays):
        own = wanted[name]
        with errors_at(f"{source}: layer {shorten(name, 80)}"):
            if len(arrays[name]) != len(own):
                roles = ", ".join(blob.path for blob in own)
                plural = "s" * (len(own) > 1)
                raise Macc9Error(f"expected {len(own)} blob{plural} ({roles}), found {len(arrays[name])}")
            matched[name] = [blob.fit(values) for blob, values in zip(own, arrays[name], strict=True)]
    matched = _with_sharing(wanted, matched)
    if not partial and (missing := [name for name in wanted if name not in matched]):
        others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        unused = [shorten(name, 80) for name in arrays if name not in wanted]
        listed = ", ".join(unused[:3]) + ("..." if len(unused) > 3 else "")
        hint = f"; weights attach by name, and the file's are for {listed}" if unused else ""
        raise Macc9Error(
            f"{source}: no weights for layer {shorten(missing[0], 80)}{others}{hint}. Check that it "
            "belongs to this prototxt"
        )
    return matched
