"""The model that a command line names, loaded as its options say."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from .output import progress, say

if TYPE_CHECKING:
    from ..golden.layers import Order
    from ..golden.network import Array, Inputs, Network
    from ..golden.quantization import Settings

Item = TypeVar("Item")


def with_progress(items: Collection[Item], title: str) -> Iterator[Item]:
    with progress(title) as update:
        for done, item in enumerate(items):
            update(done, len(items))
            yield item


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

    @property
    def names_a_format(self) -> bool:
        """Whether the options ask for anything but the model's own arithmetic."""
        from ..golden.formats import FLOAT32, parse_arithmetic

        return self.is_light_int8 or (
            parse_arithmetic(self.data_format or "float32", self.weight_format, self.acc_format)
            is not FLOAT32
        )

    @property
    def is_light_int8(self) -> bool:
        return (self.data_format or "").lower().replace("-", "_") == "yolo2_light_int8"

    def settings(self, **choices: Any) -> Settings:
        """The format options, with any further ``choices``."""
        from ..golden.quantization import Settings, parse_slope

        return Settings(
            format=self.data_format or "float32",
            weight_format=self.weight_format,
            acc_format=self.acc_format,
            leaky_slope=parse_slope(self.leaky_slope) if self.leaky_slope else None,
            **choices,
        )

    def convert(self, network: Network, inputs: Mapping[str, Array] | None = None, **choices: Any) -> Network:
        """``network`` in the chosen format, announced. ``inputs`` calibrate it if nothing else does."""
        from ..golden import Macc9Error

        if network.inputs[0].encoding or network.arithmetic.startswith("yolo2_light"):
            own = network.arithmetic.split()[0]
            self._refuse_options(
                f"beside a quantised model, which is in {own} already",
                "weight_format" if self.data_format == own else "data_format",
            )
        elif not self.names_a_format:
            self._refuse_options("in float32; add --format, such as --format int8", "leaky_slope")
        elif not network.has_weights:
            say(f"{self.path}: with no weights there is nothing to quantise, so this is the float model")
        elif self.is_light_int8:
            from ..golden.quantization import light_int8

            self._refuse_options("with yolo2_light-int8, which follows that program's rules", "weight_format")
            network = light_int8(network)
        else:
            from ..golden.quantization import quantize

            settings = self.settings(**choices)
            samples: Sequence[Inputs] = ()
            if settings.needs_calibration and not (samples := self.samples(network, inputs)):
                raise Macc9Error(
                    f"{self.path}: expected --calibrate IMAGES, which set {settings.format}'s ranges"
                )
            network = quantize(network, settings, samples, with_progress)
        say(f"{self.path}: {network.arithmetic}")
        return network

    def samples(self, network: Network, inputs: Mapping[str, Array] | None = None) -> Sequence[Inputs]:
        """What to calibrate on: ``--calibrate``, or else ``inputs``."""
        from ..golden.quantization.samples import calibration_inputs

        if self.calibrate is not None:
            return calibration_inputs(self.calibrate, network)
        if inputs:
            say("Calibrating on the input itself. For scales that suit others, add --calibrate IMAGES.")
        return [inputs] if inputs else []

    def _refuse_options(self, reason: str, first: str) -> None:
        """Refuse the format options from ``first`` on, which would otherwise be ignored in silence."""
        from ..golden import Macc9Error

        names = [field.name for field in fields(self)]
        for name in names[names.index(first) :]:
            if getattr(self, name) is not None:
                option = "--" + name.removeprefix("data_").replace("_", "-")
                raise Macc9Error(f"{self.path}: expected no {option} {reason}")

    def load(self, input_paths: Sequence[Path]) -> tuple[Network, dict[str, Array]]:
        """The network in the chosen format, and its inputs by name."""
        from ..golden.images import read_inputs
        from ..golden.network.running import with_batch

        network = self.read()
        inputs = read_inputs(input_paths, network)
        return self.convert(with_batch(network, inputs), inputs), inputs
