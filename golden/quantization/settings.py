"""What a user can choose about quantisation."""

import re
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal, get_args

from ..errors import Macc9Error, errors_at, shorten, warn
from ..files import StrPath, read_text
from ..formats import Arithmetic, FixedFormat, parse_arithmetic, parse_format
from ..formats.arithmetic import with_sign
from ..network import Layer, Network, Tensor

__all__ = ["LayerFormats", "Settings", "layer_formats", "parse_slope", "read_overrides"]

MAX_SLOPE_DENOMINATOR = 1 << 14
MAX_OVERRIDES_LENGTH = 1 << 16
_ROLES = ("data", "weights", "acc")
_CALIBRATION_CHOICES = (
    "requantize",
    "weight_scale",
    "zero_points",
    "equalize",
    "ranges",
    "headroom",
    "bias_correction",
)

Requantize = Literal["multiplier", "shift"]
WeightScale = Literal["channel", "tensor"]
Ranges = Literal["minmax", "mse", "percentile"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Formats, and for ``intN`` how scales are chosen. docs/quantization.md explains each.

    A choice left as ``None`` follows ``requantize``: ``shift`` gives plain per-layer Q formats,
    with no zero points and no scales by channel. ``overrides`` are strings such as ``"0-2=int16"``.
    """

    format: str = "int8"
    weight_format: str | None = None
    acc_format: str | None = None
    requantize: Requantize = "multiplier"
    weight_scale: WeightScale | None = None
    zero_points: bool | None = None
    equalize: bool | None = None
    ranges: Ranges | None = None
    headroom: float | None = None
    bias_correction: bool = True
    leaky_slope: Fraction | None = None
    overrides: tuple[str, ...] = ()
    bias_format: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        chosen = [name for name in _CALIBRATION_CHOICES if getattr(self, name) != getattr(Settings, name)]
        if self.arithmetic.is_ap_fixed and chosen:
            choice = chosen[0].replace("_", " ")
            raise Macc9Error(
                f"the type {self.format} sets its own scale, so there is no choice of {choice}. Leave that "
                "option out, or use an intN format"
            )
        for name, kind in (("requantize", Requantize), ("weight_scale", WeightScale), ("ranges", Ranges)):
            if name in chosen and getattr(self, name) not in get_args(kind):
                raise Macc9Error(
                    f"expected {name} {' or '.join(get_args(kind))}, found {getattr(self, name)!r}"
                )
        if self.bias_format is not None and not (self.arithmetic.is_ap_fixed and self.bias_type.is_ap_fixed):
            raise Macc9Error(
                "--bias-format needs ap_fixed types. An intN bias is in the accumulator's units, so use "
                "--acc-format, or state your own integers in a description file"
            )
        if self.headroom is not None and not 1 / 16 <= self.headroom <= 256:
            raise Macc9Error(f"expected a headroom from 0.0625 to 256, found {self.headroom}")

    @property
    def arithmetic(self) -> Arithmetic:
        return LayerFormats(self.format, self.weight_format, self.acc_format).arithmetic()

    @property
    def bias_type(self) -> FixedFormat:
        format = parse_format(self.bias_format or "float32")
        return format if isinstance(format, FixedFormat) else FixedFormat(32)

    @property
    def needs_calibration(self) -> bool:
        return not self.arithmetic.is_ap_fixed

    @property
    def powers_of_two(self) -> bool:
        return self.requantize == "shift"

    @property
    def weights_by_channel(self) -> bool:
        return not self.powers_of_two if self.weight_scale is None else self.weight_scale == "channel"

    @property
    def data_by_channel(self) -> bool:
        return not self.powers_of_two if self.equalize is None else self.equalize

    @property
    def has_zero_points(self) -> bool:
        return not self.powers_of_two if self.zero_points is None else self.zero_points


@dataclass(frozen=True)
class LayerFormats:
    """One layer's formats by name, after overrides. ``data`` is that of its output."""

    data: str
    weights: str | None
    acc: str | None
    data_overridden: bool = False
    in_float: bool = False

    def arithmetic(self, data: FixedFormat | None = None) -> Arithmetic:
        """With ``data`` as the format of the input, where that is not the output's."""
        arithmetic = parse_arithmetic(str(data or self.data), self.weights, self.acc)
        if not isinstance(arithmetic, Arithmetic):
            raise Macc9Error(
                "float32 is not a format to quantise to. Give a fixed-point format, such as int8"
            )
        return arithmetic


def parse_slope(text: str) -> Fraction:
    """Read a leaky slope such as ``26/256`` or ``0.125``."""
    slope = None
    if re.fullmatch(r"\d{1,9}/0*[1-9]\d{0,9}|\d?\.\d{1,20}|\d", compact := "".join(text.split())):
        slope = Fraction(compact)
    if slope is None or slope > 1 or slope.denominator > MAX_SLOPE_DENOMINATOR:
        raise Macc9Error(
            f"expected a leaky slope from 0 to 1, such as 26/256 or 0.125, with a denominator of at most "
            f"{MAX_SLOPE_DENOMINATOR}, found {shorten(text)}"
        )
    return slope


def read_overrides(path: StrPath, network: Network, settings: Settings) -> tuple[str, ...]:
    """A file with one override on each line, checked against ``network``. ``#`` starts a comment."""
    formats, overrides = layer_formats(network, replace(settings, overrides=())), []
    for number, line in enumerate(read_text(path, "layer overrides", MAX_OVERRIDES_LENGTH).split("\n"), 1):
        if text := line.partition("#")[0].strip().strip("\"'"):
            with errors_at(f"{path}, line {number}"):
                _apply(text, formats, network, settings)
            overrides.append(text)
    if not overrides:
        warn(f"{path}: found no layer overrides")
    return tuple(overrides)


def layer_formats(network: Network, settings: Settings) -> dict[str, LayerFormats]:
    """The formats of every tensor. A later override wins over an earlier one."""
    # An intN accumulator with no name grows with each layer's operands.
    acc = settings.acc_format or (None if settings.needs_calibration else with_sign(settings.format))
    default = LayerFormats(settings.format, settings.weight_format or with_sign(settings.format), acc)
    formats = dict.fromkeys(network.tensors, default)
    for text in settings.overrides:
        _apply(text, formats, network, settings)
    return formats


def _apply(text: str, formats: dict[str, LayerFormats], network: Network, settings: Settings) -> None:
    with errors_at(f"layer override {shorten(text)}"):
        target, equals, name = text.rpartition("=")
        if not equals:
            raise Macc9Error("write it as LAYERS=FORMAT or LAYERS:data|weights|acc=FORMAT, such as 0-2=int16")
        layers, colon, role = target.rpartition(":")
        if not colon or (role := role.strip().lower()) not in _ROLES:
            layers, role = target, ""
        chosen = [tensor.name for tensor in _select(network, layers)]
        distinct = dict.fromkeys(map(formats.__getitem__, chosen))
        changed = {old: _override(old, role, name.strip(), settings) for old in distinct}
        for new in changed.values():
            new.arithmetic()
        if inputs := [one.name for one in network.inputs if one.name in chosen]:
            _check_input(inputs[0], changed[formats[inputs[0]]], role)
        formats |= {layer: changed[formats[layer]] for layer in chosen}


def _check_input(name: str, formats: LayerFormats, role: str) -> None:
    if formats.in_float or role in ("weights", "acc"):
        raise Macc9Error(f"{name} is an input and not a layer. Give it only a fixed-point data format")


def _override(formats: LayerFormats, role: str, name: str, settings: Settings) -> LayerFormats:
    format = parse_format(name)
    if not isinstance(format, FixedFormat) and not role:
        return replace(formats, in_float=True)
    if not isinstance(format, FixedFormat) or format.is_ap_fixed != settings.arithmetic.is_ap_fixed:
        raise Macc9Error(
            f"{format} and {settings.format} cannot be mixed. Use formats of the same family, intN or "
            "ap_fixed"
        )
    if role == "weights":
        return replace(formats, weights=name, in_float=False)
    if role == "acc":
        return replace(formats, acc=name, in_float=False)
    if role == "data":
        return replace(formats, data=name, data_overridden=True)
    acc = with_sign(name) if format.is_ap_fixed and settings.acc_format is None else formats.acc
    return replace(formats, data=name, weights=with_sign(name), acc=acc, data_overridden=True, in_float=False)


def _select(network: Network, text: str) -> list[Tensor]:
    chosen: list[Tensor] = []
    for word in map(str.strip, text.split(",")):
        span = re.fullmatch(r"(\d{1,6})(?:\s*-\s*(\d{1,6}))?", word)
        layers: tuple[Layer, ...] = ()
        if span and int(span[2] or span[1]) < len(network.layers):
            layers = network.layers[int(span[1]) : int(span[2] or span[1]) + 1]
        if word not in network.tensors and ":" in word:
            raise Macc9Error(f"expected data, weights or acc after the colon, found {shorten(word)}")
        if word not in network.tensors and not layers:
            raise Macc9Error(
                f"there is no layer {shorten(word)}. Give a layer's name, or numbers from 0 to "
                f"{len(network.layers) - 1}"
            )
        chosen += [network.tensors[word]] if word in network.tensors else layers
    return chosen
