"""The model that a command line names, loaded as its options say."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from .output import say

if TYPE_CHECKING:
    from ..golden.layers import Order
    from ..golden.network import Array, Network


@dataclass(frozen=True)
class ModelChoice:
    path: Path
    weights: Path | None = None
    dialect: str | None = None
    order: Order | None = None
    weights_seed: int | None = None
    resize: Literal["stretch", "letterbox"] | None = None
    mean: str | None = None
    scale: float | None = None
    channel_order: Literal["rgb", "bgr"] | None = None
    data_format: str | None = None
    weight_format: str | None = None
    acc_format: str | None = None
    leaky_slope: str | None = None
    calibrate: Path | None = None

    def read(self, *, needs_weights: bool = True) -> Network:
        """The model as its files hold it, before any ``--format``."""
        from ..golden import Macc9Error, load
        from ..golden.images.preprocessing import with_preprocessing
        from ..golden.seeding import seeded_weights

        network = load(self.path, self.weights, dialect=self.dialect, order=self.order)
        if self.weights_seed is not None:
            if network.has_weights:
                raise Macc9Error(f"{self.path}: expected weights or --random-weights, found both")
            network = seeded_weights(network, self.weights_seed)
        if needs_weights and not network.has_weights:
            raise Macc9Error(f"{self.path}: expected a WEIGHTS file after it, or --random-weights SEED")
        return with_preprocessing(
            network, resize=self.resize, mean=self.mean, scale=self.scale, channel_order=self.channel_order
        )

    def convert(self, network: Network, inputs: Mapping[str, Array] | None = None) -> Network:
        """``network`` in the chosen format, announced. ``inputs`` calibrate it if nothing else does."""
        say(f"{self.path}: {network.arithmetic}")
        return network

    def load(self, input_paths: Sequence[Path]) -> tuple[Network, dict[str, Array]]:
        """The network in the chosen format, and its inputs by name."""
        from ..golden.images import read_inputs

        network = self.read()
        inputs = read_inputs(input_paths, network)
        return self.convert(network, inputs), inputs
