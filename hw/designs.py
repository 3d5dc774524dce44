"""The three designs that can be written out or synthesised, and the options that pick one."""

from dataclasses import dataclass, replace
from typing import Literal, TypedDict, Unpack

from ..golden.errors import Macc9Error
from ..golden.formats import Arithmetic, parse_arithmetic
from .compiler import default_accelerator, default_config
from .spec import AcceleratorConfig, EngineConfig, find_preset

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
) -> Design:
    """`generate_verilog` explains the arguments."""
    top = top or ("accelerator" if preset else "engine")
    if top not in ("pe", "engine", "accelerator"):
        raise Macc9Error(f"top: expected pe, engine or accelerator, found {top!r}")
    usual = "int8" if preset or top == "accelerator" else "float32"
    arithmetic = parse_arithmetic(format or usual, weight_format, acc_format)
    sized = pes is not None or line is not None
    if preset is not None:
        config = find_preset(preset).config
        if sized or arithmetic != config.engine.arithmetic:
            raise Macc9Error(f"expected no other size or format beside preset {preset}: {config.describe()}")
        return Design(top, config.engine, config.buses)
    if top == "pe" and sized:
        raise Macc9Error("expected no number of PEs or line length for a single PE")
    engine = (
        default_accelerator(arithmetic, pes).engine
        if top == "accelerator"
        else default_config(arithmetic, pes)
    )
    return Design(top, engine if line is None else replace(engine, line=line))


def generate_verilog(top: Top | None = None, *, module: str | None = None, **choices: Unpack[Choices]) -> str:
    """Verilog-2005 of the ``pe``, ``engine`` or ``accelerator``, whose top module is ``module``.

    With a ``preset`` it is that build or a part of it. Otherwise ``format``, ``weight_format`` and
    ``acc_format`` give the number formats, ``pes`` the size of the array, and ``line`` the length of
    the line buffers. ``top`` defaults to the engine, or with a preset to the accelerator. ``format``
    defaults to float32, or for the accelerator to int8.
    """
    return choose_design(top, **choices).verilog(module)
