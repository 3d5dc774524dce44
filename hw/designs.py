"""The three designs that can be written out or synthesised, and the options that pick one."""

from dataclasses import dataclass, replace
from typing import Literal, TypedDict, Unpack

from ..golden.errors import Macc9Error
from ..golden.formats import Arithmetic, parse_arithmetic
from ..golden.network import Network
from .compiler import choose_accelerator, choose_config, default_accelerator, default_config
from .compiler.equipping import AUTO, parse_units, with_units
from .spec import AcceleratorConfig, EngineConfig, find_preset
from .spec.units import Unit

__all__ = ["Choices", "Design", "Top", "choose_design", "generate_verilog"]

Top = Literal["pe", "engine", "accelerator"]


class Choices(TypedDict, total=False):
    """The keywords that pick a design, as the options of ``macc9 verilog`` do."""

    preset: str | None
    format: str | None
    weight_format: str | None
    acc_format: str | None
    pes: int | None
    line: int | None
    units: str | None
    network: Network | None
    fuse: bool


@dataclass(frozen=True)
class Design:
    """``top``, as it is built within an accelerator of ``buses`` buses around ``engine``."""

    top: Top
    engine: EngineConfig
    buses: int = 1

    @property
    def module(self) -> str:
        return f"macc9_{self.top}"

    def describe(self) -> str:
        if self.top == "accelerator":
            return f"accelerator of {AcceleratorConfig(self.engine, self.buses).describe()}"
        if self.top == "engine":
            return f"engine of {self.engine.describe()}"
        return f"{'pair of PEs' if self.engine.paired else 'PE'}, {self.engine.arithmetic}"

    def verilog(self, module: str | None = None) -> str:
        """Verilog-2005 whose top module is ``module``, by default `module`."""
        from .circuits.accelerator.core import Accelerator
        from .circuits.engine.core import Engine
        from .circuits.pe import FixedPE, FixedPEPair, FloatPE, processing_element
        from .verilog import check_module_name, to_verilog
        from .verilog.headers import accelerator_header, engine_header, pe_header
        from .verilog.interfaces import mark_interfaces

        name = check_module_name(self.module if module is None else module)
        if self.top == "accelerator":
            core = Accelerator(AcceleratorConfig(self.engine, self.buses))
            mark_interfaces(core)
            return to_verilog(core, name=name, comment=accelerator_header(core))
        if self.top == "engine":
            engine = Engine(self.engine)
            return to_verilog(engine, name=name, comment=engine_header(engine))
        arithmetic = self.engine.arithmetic
        pe: FloatPE | FixedPE | FixedPEPair
        if self.engine.paired and isinstance(arithmetic, Arithmetic):
            pe = FixedPEPair(arithmetic)
        else:
            pe = processing_element(arithmetic)
        return to_verilog(pe, name=name, comment=pe_header(pe))


def choose_design(
    top: Top | None = None,
    *,
    preset: str | None = None,
    format: str | None = None,
    weight_format: str | None = None,
    acc_format: str | None = None,
    pes: int | None = None,
    line: int | None = None,
    units: str | None = None,
    network: Network | None = None,
    fuse: bool = False,
) -> Design:
    """`generate_verilog` explains the arguments."""
    top = top or ("accelerator" if preset or fuse else "engine")
    if top not in ("pe", "engine", "accelerator"):
        raise Macc9Error(f"top: expected pe, engine or accelerator, found {top!r}")
    names = parse_units(units or "")
    usual = "int8" if preset or top == "accelerator" or set(names) & set(Unit) else "float32"
    arithmetic = parse_arithmetic(format or usual, weight_format, acc_format)
    sized = pes is not None or line is not None
    config = None if preset is None else find_preset(preset).config
    if config and (sized or arithmetic != config.engine.arithmetic):
        raise Macc9Error(f"expected no other size or format beside preset {preset}: {config.describe()}")
    if top == "pe" and (sized or names):
        raise Macc9Error("expected no number of PEs, line length or units for a single PE")
    if network is None and (fuse or AUTO in names):
        option = "--fuse" if fuse else "--units auto"
        raise Macc9Error(f"{option} chooses the units for a model. Give the MODEL, or name them with --units")
    if network is not None and (format or weight_format or acc_format):
        raise Macc9Error("expected no format beside a network, which has its own")

    if config or top == "accelerator":
        if network is not None:
            config = choose_accelerator(network, preset, pes, fuse=fuse, units=units)
        config = config or default_accelerator(arithmetic, pes)
        engine, buses = config.engine, config.buses
    else:
        engine, buses = default_config(arithmetic, pes) if network is None else choose_config(network, pes), 1
    return Design(top, with_units(engine if line is None else replace(engine, line=line), names), buses)


def generate_verilog(top: Top | None = None, *, module: str | None = None, **choices: Unpack[Choices]) -> str:
    """Verilog-2005 of the ``pe``, ``engine`` or ``accelerator``, whose top module is ``module``.

    With a ``preset`` it is that build or a part of it. Otherwise ``format``, ``weight_format`` and
    ``acc_format`` give the number formats, ``pes`` the size of the array, and ``line`` the length of
    the line buffers. ``top`` defaults to the engine, or with a preset to the accelerator. ``format``
    defaults to float32, or for the accelerator to int8.

    With a ``network`` it is the build that simulates and runs that network, with or without ``fuse``.
    ``units``, such as ``"table,clamp"``, names the optional units, and ``"auto"`` those that it needs.
    """
    return choose_design(top, **choices).verilog(module)
