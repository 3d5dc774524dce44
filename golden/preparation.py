"""From a model's files and options to the network that runs.

The command line imports this file for its help text, so the heavy modules are imported where they are used.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from .errors import Macc9Error, warn
from .files import StrPath

if TYPE_CHECKING:
    from .layers import Order
    from .network import Array, Inputs, Network
    from .network.preprocessing import Fit
    from .quantization import Settings

Item = TypeVar("Item")

FORMAT_DETAILS = ("weight_format", "acc_format", "bias_format", "leaky_slope")


@dataclass(frozen=True)
class ModelChoice:
    """A model's files and the options of the command line, which prepare it exactly as the commands do.

    ``data_format`` is ``--format`` and ``weights_seed`` is ``--random-weights``. The others have the names
    of their flags. ``load(input_paths)`` gives the network in that format, and its inputs by name.
    """

    path: StrPath
    weights: StrPath | None = None
    dialect: str | None = None
    order: Order | None = None
    weights_seed: int | None = None
    resize: Fit | None = None
    mean: str | None = None
    scale: float | None = None
    channel_order: Literal["rgb", "bgr"] | None = None
    data_format: str | None = None
    weight_format: str | None = None
    acc_format: str | None = None
    leaky_slope: str | None = None
    calibrate: StrPath | None = None
    input_shape: tuple[int, ...] | None = None
    until: str | None = None
    preprocess: str | None = None
    divisor: float | None = None
    std: str | None = None
    pad_value: float | None = None
    head: str | None = None
    bias_format: str | None = None
    input_codes: bool | None = None

    def announce(self, line: str) -> None:
        """Told what was chosen and assumed. Override it to show that."""

    def track(self, items: Collection[Item], title: str) -> Iterator[Item]:
        """Goes through the calibration samples. Override it to show progress."""
        return iter(items)

    def read(self, *, needs_weights: bool = True) -> Network:
        """The model as its files hold it, before any ``--format``."""
        from .images.preprocessing import with_preprocessing
        from .loading import load
        from .readers.table import DARKNET, find_reader
        from .seeding import seeded_weights

        implied = "yolo2_light" if self.is_light_int8 and find_reader(self.path) is DARKNET else None
        network = load(
            self.path,
            self.weights,
            dialect=self.dialect or implied,
            order=self.order,
            input_shape=self.input_shape,
            until=self.until,
            head=self.head,
        )
        if self.weights_seed is not None:
            stored = self.weights or any(layer.parameter_count for layer in network.layers)
            if network.has_weights and stored:
                raise Macc9Error(
                    f"{self.path}: WEIGHTS and --random-weights were both given. Leave one of them out"
                )
            network = seeded_weights(network, self.weights_seed)
        if needs_weights and not network.has_weights:
            raise Macc9Error(
                f"{self.path} needs weights. Give a WEIGHTS file after it, or --random-weights SEED"
            )
        network = with_preprocessing(
            network,
            resize=self.resize,
            mean=self.mean,
            scale=self.scale,
            channel_order=self.channel_order,
            preprocess=self.preprocess,
            divisor=self.divisor,
            std=self.std,
            pad_value=self.pad_value,
        )
        if self.input_codes:
            return replace(network, inputs=tuple(replace(one, takes_codes=True) for one in network.inputs))
        return network

    def inputs(self, paths: Sequence[StrPath], network: Network) -> dict[str, Array]:
        """One file for each of the network's inputs. With ``input_codes``, each must hold whole numbers."""
        from .images import is_picture, read_inputs

        inputs = read_inputs(paths, network)
        for path, (name, values) in zip(paths, inputs.items(), strict=True) if self.input_codes else ():
            if values.dtype.kind == "f":
                # Floats have been read as float32, which holds whole numbers exactly up to 2^24.
                if is_picture(path) or not ((abs(values) < 1 << 24) & (values == values.round())).all():
                    raise Macc9Error(f"{path}: --input-codes needs a .npy file of whole numbers")
                inputs[name] = values.astype("int32")
        return inputs

    def for_preset(self, preset: str | None) -> Self:
        """The presets are int8 designs, so naming one implies that format for a float model."""
        from .readers.table import CAFFE, DARKNET, find_reader

        if not preset or self.data_format is not None:
            return self
        implied = find_reader(self.path) in (DARKNET, CAFFE) or not self.read().is_quantized
        return replace(self, data_format="int8") if implied else self

    @property
    def names_a_format(self) -> bool:
        """Whether the options ask for anything but the model's own arithmetic."""
        from .formats import FLOAT32, parse_arithmetic

        return (
            self.is_light_int8
            or parse_arithmetic(self._format, self.weight_format, self.acc_format) is not FLOAT32
        )

    @property
    def is_light_int8(self) -> bool:
        return self._format.strip().lower().replace("-", "_") == "yolo2_light_int8"

    @property
    def _format(self) -> str:
        return "float32" if self.data_format is None else self.data_format

    def settings(self, **choices: Any) -> Settings:
        """The format options, with any further ``choices``."""
        from .quantization import Settings, parse_slope

        return Settings(
            format=self._format,
            weight_format=self.weight_format,
            acc_format=self.acc_format,
            bias_format=self.bias_format,
            leaky_slope=None if self.leaky_slope is None else parse_slope(self.leaky_slope),
            **choices,
        )

    def convert(self, network: Network, inputs: Mapping[str, Array] | None = None, **choices: Any) -> Network:
        """``network`` in the chosen format, announced. ``inputs`` calibrate it if nothing else does."""
        from .network.running import input_misfits, real_inputs

        if network.is_quantized:
            self._check_against(network)
        elif not self.names_a_format:
            unused = ["leaky_slope", "bias_format"] + ["calibrate"] * (not self.data_format)
            self._refuse(unused, "is in float32", "Add a format, such as --format int8")
        elif not network.has_weights and (self.is_light_int8 or self.settings().needs_calibration):
            self.announce(f"{self.path}: with no weights there are no scales, so this is the float model")
        else:
            network = self._quantized(network, inputs, choices)
        self.announce(f"{self.path}: {network.arithmetic}")
        for sentence in input_misfits(network, real_inputs(network, inputs)).values() if inputs else ():
            warn(f"{self.path}: {sentence}")
        return network

    def outline(self) -> Network:
        """The layers in the chosen format, to be looked at: it needs no weights and no calibration."""
        from .quantization import outline

        network = self.read(needs_weights=False)
        if network.is_quantized or self.is_light_int8 or not self.names_a_format:
            return self.convert(network)
        network = outline(network, self.settings())
        self.announce(f"{self.path}: {network.arithmetic}")
        return network

    def with_float(self, float_files: tuple[StrPath, StrPath] | None) -> tuple[Network, Network | None]:
        """The network that was asked for, and the float one to compare it with, if there is one."""
        if float_files:
            network = self.convert(replace(self, dialect=None, order=None).read())
            dialect = self.dialect or network.numerics.dialect
            in_float = type(self)(*float_files, dialect=dialect, order=self.order)
            return network, in_float.convert(in_float.read())
        original = self.read()
        network = self.convert(original)
        return network, None if network is original else original

    def samples(self, network: Network, inputs: Mapping[str, Array] | None = None) -> Sequence[Inputs]:
        """What to calibrate on: ``--calibrate``, or else ``inputs``."""
        from .images.samples import calibration_inputs

        if self.calibrate is not None:
            return calibration_inputs(self.calibrate, network)
        return [inputs] if inputs else []

    def _quantized(
        self, network: Network, inputs: Mapping[str, Array] | None, choices: Mapping[str, Any]
    ) -> Network:
        from .quantization import light_int8, outline, quantize

        if self.is_light_int8:
            self._refuse(FORMAT_DETAILS, "follows yolo2_light's own INT8 rules")
            return light_int8(network)
        settings = self.settings(**choices)
        if not settings.needs_calibration:
            return (quantize if network.has_weights else outline)(network, settings)
        if not (samples := self.samples(network, inputs)):
            raise Macc9Error(
                f"{self.path}: {settings.format} needs sample inputs to set its ranges. Add --calibrate "
                "IMAGES"
            )
        if self.calibrate is None and self.input_codes:
            raise Macc9Error(f"{self.path}: codes cannot set the scales. With --input-codes, add --calibrate")
        if self.calibrate is None:
            self.announce(
                "Calibrating on the input itself. For scales that suit others, add --calibrate IMAGES."
            )
        return quantize(network, settings, samples, self.track)

    def _check_against(self, quantized: Network) -> None:
        """A quantised model takes no format options, but ``--format`` may repeat its own."""
        from .formats import parse_format
        from .quantization import LIGHT_INT8

        own, asked = (
            quantized.numerics.format,
            LIGHT_INT8 if self.is_light_int8 else str(parse_format(self._format)),
        )
        unused = [*FORMAT_DETAILS, "calibrate"] + ["data_format"] * (asked != own)
        self._refuse(unused, f"is already quantised to {own}")

    def _refuse(self, names: Sequence[str], reason: str, advice: str = "Leave it out") -> None:
        """Refuse options that would otherwise be ignored in silence."""
        for name in names:
            if getattr(self, name) is not None:
                option = "--" + name.removeprefix("data_").replace("_", "-")
                raise Macc9Error(f"{self.path} {reason}, so {option} cannot be used. {advice}")

    def _read_to_fit(self, input_paths: Sequence[StrPath]) -> Network:
        """A model that asks for ``--input-shape`` takes that of its only input, if that is a .npy file."""
        from .images.inputs import read_tensor

        try:
            return self.read()
        except Macc9Error as error:
            is_array = [str(path).lower().endswith(".npy") for path in input_paths] == [True]
            if self.input_shape or not is_array or "--input-shape" not in str(error):
                raise
        return replace(self, input_shape=read_tensor(input_paths[0]).shape).read()

    def load(self, input_paths: Sequence[StrPath]) -> tuple[Network, dict[str, Array]]:
        """The network in the chosen format, and its inputs by name."""
        from .network.running import with_batch

        network = self._read_to_fit(input_paths)
        inputs = self.inputs(input_paths, network)
        return self.convert(with_batch(network, inputs), inputs), inputs
