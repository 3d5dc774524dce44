"""The arithmetic of one described layer: its tables, its lists of steps and the type of its result."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import Macc9Error, errors_at, shorten
from ...formats import Encoding, FixedFormat
from ...formats.accumulation import Accumulation
from ...formats.arithmetic import ORDER_FREE_ROUNDINGS
from ...formats.steps import (
    Bounds,
    Clamp,
    Divide,
    IfNegative,
    Lookup,
    Multiply,
    Shift,
    Steps,
    Table,
    fit_steps,
    run_steps,
    signed_bits,
)
from ...layers import Activation
from .arrays import Source, narrowest_format
from .entries import Entry, nearest, one_of
from .spelling import ACTIVATIONS, Chain, point_of, register_format

NAMED_TABLES = ("bias", "scale", "slope")
RESULT_KEYS = ("type", "real_scale", "zero_point", "activation", "tables", *NAMED_TABLES)
SUM_KEYS = ("start", "product", "window", "tile", "tile_channels", "running", "accumulator", "sum")
MAX_INNER_BITS = 512
_SCALING = (Multiply, Shift, Divide)


class Arithmetic:
    """``own`` has the keys that the layer gives itself, and not through the defaults."""

    def __init__(
        self, entry: Entry, own: Mapping[str, Any], folder: Path, names: Mapping[str, str], misfits: list[str]
    ) -> None:
        self.entry, self.place = entry, (folder, names, misfits)
        self.settings = {key: entry.values[key] for key in NAMED_TABLES if key in entry}
        self.settings |= entry.get("tables", dict, default={})
        self.unused = {name for name in self.settings if name in own or name in own.get("tables", {})}
        self.given: dict[str, Table] = {}
        self.used: set[str] = set()
        self.doubts: list[str] = []

    def source(self, name: str, settings: Any) -> Source:
        return Source(name, settings, *self.place)

    def chain(self, channels: int, point: int | None) -> Chain:
        def find_table(name: str, is_lookup: bool) -> Table:
            self.used.add(name)
            if name in self.given:
                return self.given[name]
            if name not in self.settings:
                hint = (
                    f"Give the layer a key {name}" if name in NAMED_TABLES else nearest(name, self.settings)
                )
                raise Macc9Error(f"this layer has no table {shorten(name)}. {hint}")
            with errors_at(name):
                table = self.source(name, self.settings[name]).table(None if is_lookup else channels)
                if is_lookup and table.values.ndim == 2 and len(table.values) not in (1, channels):
                    raise Macc9Error(f"expected one row, or {channels} rows; found {len(table.values)}")
                return table

        return Chain(find_table, point, doubts=self.doubts)

    def read(self, key: str, chain: Chain, default: tuple[str, ...] = ()) -> Steps:
        texts = self.entry.items(key, str) if key in self.entry.values else default
        with errors_at(key):
            return chain.read(texts)

    def accumulation(self, filters: int, point: int | None) -> tuple[Accumulation, int | None]:
        """The steps inside the sum, and the binary point after them. ``point`` is that of a product."""
        entry, places = self.entry, {}
        tile_channels = entry.count("tile_channels") if "tile" in entry or "tile_channels" in entry else 0
        for place in ("product", "window", "tile"):
            places[place] = self.read(place, chain := self.chain(filters, point))
            point = chain.point
        running = self.read("running", chain := self.chain(filters, point))
        if None not in (point, chain.point) and point != chain.point:
            raise Macc9Error(
                "running: these steps move the binary point. Give that type as accumulator instead"
            )
        accumulation = Accumulation(
            product=places["product"],
            window=places["window"],
            tile=places["tile"],
            tile_channels=tile_channels,
            running=running,
        )
        format = None
        if "accumulator" in entry:
            with errors_at("accumulator"):
                format = register_format(entry.get("accumulator", str))
            accumulation, point = _in_accumulator(accumulation, point, format)
        return replace(accumulation, start=self._start(filters, point, format)), point

    def _start(self, filters: int, point: int | None, accumulator: FixedFormat | None) -> Steps:
        chain = self.chain(filters, None)
        if "start" in self.entry:
            chain.point = point
            self.read("start", chain)
        elif "bias" in self.settings and "bias" not in self.used | self._words_of("sum"):
            bias = chain.find_table("bias", False)
            chain.read(["add bias"])
            chain.point = point_of(bias.format) if point is not None else None
        if accumulator and chain.steps:
            chain.cast(accumulator)
        if None not in (point, chain.point) and chain.point > point:  # type: ignore[operator]
            raise Macc9Error(
                "the bias has more fraction bits than the sum. Put 'add bias' in sum, or give an accumulator"
            )
        chain.move_point(point)
        return tuple(chain.steps)

    def _words_of(self, key: str) -> set[str]:
        return {
            word
            for text in self.entry.items(key, str)
            for word in text.lower().replace(",", " ").replace(";", " ").split()
        }

    def ending(
        self,
        key: str,
        chain: Chain,
        bounds: Bounds,
        like: Encoding | None = None,
        default: tuple[str, ...] = (),
    ) -> tuple[Steps, Encoding]:
        """The steps of ``key``, the activation and the cast. The type defaults to ``like`` if it fits."""
        entry = self.entry
        with errors_at("activation"):
            named = entry.values.get("activation", "linear")
            chain.activation = (
                one_of(named, ACTIVATIONS, "activation")
                if isinstance(named, str)
                else entry.items("activation", str)
            )
        self.read(key, chain, default)
        if chain.activation is not None:
            if named == "leaky" and "slope" not in self.settings:
                raise Macc9Error('a leaky activation needs its slope, such as slope = "26/256"')
            with errors_at("activation"):
                chain.activate()
        if "type" in entry:
            format = entry.format("type")
            assert format is not None
            chain.round_to(register := register_format(entry.get("type", str)))
            if not _holds(format, self._bounds(chain, bounds), strictly=True):
                chain.steps += fit_steps(register)
        else:
            format = _found_format(chain, self._bounds(chain, bounds), like)
        if unused := sorted(self.unused - self.used):
            raise Macc9Error(f"no step uses the table {unused[0]}. Name it in a step, or remove it")
        return tuple(chain.steps), encoding_of(
            entry, format, like if like and like.format == format else None
        )

    def _bounds(self, chain: Chain, bounds: Bounds) -> Bounds:
        for step in chain.steps:
            if signed_bits(*bounds) > MAX_INNER_BITS:
                break
            bounds = step.bounds(*bounds)
        if signed_bits(*bounds) > MAX_INNER_BITS:
            raise Macc9Error(
                f"its values could grow past {MAX_INNER_BITS} bits. Add the design's wrap or clamp"
            )
        return bounds


def _in_accumulator(
    accumulation: Accumulation, point: int | None, format: FixedFormat
) -> tuple[Accumulation, int | None]:
    """As the C++ ``acc += term`` with an accumulator of that type."""
    if accumulation.running:
        raise Macc9Error("it has both accumulator and running. Remove one of them")
    own = point_of(format)
    shift = 0 if point is None or own is None else point - own
    if shift > 0 and format.rounding not in ORDER_FREE_ROUNDINGS:
        return replace(
            accumulation, running=(Shift(shift, format.rounding), *fit_steps(format), Shift(-shift))
        ), point
    term = accumulation.term
    moved = {term: (*accumulation.places[term], *([Shift(shift, format.rounding)] if shift else []))}
    return replace(accumulation, running=fit_steps(format), **moved), own  # type: ignore[arg-type]


def _holds(format: FixedFormat, bounds: Bounds, *, strictly: bool = False) -> bool:
    return (format.lowest if strictly else format.limits[0]) <= bounds[0] and bounds[1] <= format.highest


def _found_format(chain: Chain, bounds: Bounds, like: Encoding | None) -> FixedFormat:
    inherited = like.format if like and point_of(like.format) in (None, chain.point) else None
    format = next((one for one in (chain.format, inherited) if one and _holds(one, bounds)), None)
    format = format or narrowest_format(*bounds)
    return replace(format, integer_bits=None if chain.point is None else format.bits - chain.point)


def encoding_of(entry: Entry, format: FixedFormat, like: Encoding | None = None) -> Encoding:
    """What the codes mean. It changes no code of the layer itself."""
    plain = like or Encoding.of(format)
    scales = tuple(map(float, entry.items("real_scale", float))) or plain.scales
    return Encoding(format, scales, entry.get("zero_point", int, default=plain.zero_point))


def activation_in(steps: Steps) -> Activation:
    """The name for what these steps do to negative values."""
    for step in steps:
        match step:
            case Lookup():
                return Activation("table")
            case Clamp(low=0, high=None):
                return Activation.named("relu")
            case IfNegative(negative, otherwise):
                slope = _gain(negative, -1) / (_gain(otherwise, 1) or 1)
                if abs(slope - 1) > 1e-3:
                    return Activation("leaky", slope) if slope else Activation.named("relu")
    return Activation()


def _gain(steps: Steps, sign: int) -> float:
    """That of the first channel, on a value too large for rounding to matter."""
    linear = tuple(step.for_channels(np.zeros(1, int)) for step in steps if isinstance(step, _SCALING))
    return int(run_steps(linear, np.full((1, 1, 1, 1), sign << 40)).flat[0]) / (sign << 40)
