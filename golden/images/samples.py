"""Calibration inputs, read from their files again on every pass so that memory stays small."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import Macc9Error
from ..files import StrPath
from ..network import Array, Network
from .datasets import INPUT_SUFFIXES, find_images
from .packed import as_input, is_packed, read_packed_images

__all__ = ["calibration_inputs"]


@dataclass(frozen=True, eq=False)
class _Inputs(Sequence[Array]):
    network: Network
    sources: Sequence[Path] | Array

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _Inputs(self.network, self.sources[index])
        return as_input(self.sources[index], self.network)


def calibration_inputs(source: StrPath, network: Network) -> Sequence[Array]:
    """From a folder of pictures or .npy tensors, a list file, one such file, or an .npz with ``images``."""
    if len(network.inputs) > 1:
        raise Macc9Error(
            f"{network.source} has {len(network.inputs)} inputs, so --calibrate cannot be used. Give each "
            "input with -i instead"
        )
    if is_packed(source):
        return _Inputs(network, read_packed_images(source, network))
    return _Inputs(network, find_images(source, INPUT_SUFFIXES))
