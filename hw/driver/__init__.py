"""What a processor needs to run a network on the core: the memory image, C headers and a driver."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from ...golden.files import StrPath, atomic_path
from ...golden.formats import Arithmetic, Encoding
from ...golden.integer import as_integer_convolution
from ...golden.network import Inputs
from ...golden.network.running import encode_inputs
from ..compiler.equipping import with_units
from ..compiler.finishing import lift
from ..compiler.image import HEADER, MAGIC, RUN_ENTRY, Program
from ..spec.accelerator import PRESETS
from ..spec.engine import EngineConfig
from ..spec.registers import IDENTITY, VERSION, Control, ErrorCode, Register, Status

__all__ = ["verilog_options", "write_program"]

IMAGE = "macc9_image.bin"
_SOURCES = ("macc9.c", "macc9.h", "macc9_network.h")


def write_program(program: Program, folder: StrPath, inputs: Inputs | None = None) -> list[Path]:
    """Write the image, the driver, and the network's layout in C and JSON. Gives the files.

    The image holds the first image of ``inputs``, if given, and is then ready to run.
    """
    image = program.image()
    for name, codes in (encode_inputs(program.network, inputs) if inputs is not None else {}).items():
        if name in program.buffers:
            program.store(image, name, codes[0])
    layout = _layout(program)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters["c_string"] = _c_string
    constants = {"identity": IDENTITY, "magic": MAGIC.decode(), "header": HEADER, "run_entry": RUN_ENTRY}
    tables = {"Register": Register, "Control": Control, "Status": Status, "ErrorCode": ErrorCode}
    files = {
        name: templates.get_template(f"{name}.j2").render(**layout, **constants, **tables).encode()
        for name in _SOURCES
    }
    files |= {IMAGE: bytes(image), "macc9_image.json": json.dumps(layout, indent=1).encode() + b"\n"}
    for name, contents in files.items():
        with atomic_path(Path(folder, name)) as scratch:
            scratch.write_bytes(contents)
    return [Path(folder, name) for name in files]


def _c_string(text: str) -> str:
    """A literal that is safe whatever a layer is called: octal escapes end after three digits."""
    plain = re.compile(rb"[\w .,:<>()-]")
    return '"{}"'.format("".join(chr(b) if plain.match(bytes([b])) else f"\\{b:03o}" for b in text.encode()))


def _layout(program: Program) -> dict[str, Any]:
    network, engine = program.network, program.config.engine
    made_in = {
        step.layer.name: (number, step) for number, run in enumerate(program.runs) for step in run.steps
    }
    first_read = {
        name: number for number, run in reversed(list(enumerate(program.runs))) for name in run.reads
    }
    read_on_core = {name for _, step in made_in.values() for name in step.layer.inputs}
    read_on_host = {name for layer in network.layers if layer.name not in made_in for name in layer.inputs}

    tensors, put_back = [], []
    for name in program.buffers:
        encoding = network.tensors[name].encoding
        if name not in made_in:
            tensors.append(_tensor(program, name, "input", first_read[name], encoding))
            continue
        run, step = made_in[name]
        host_part, convolution = step.placement.host_part, as_integer_convolution(step.layer.operation.core)
        role = "output" if name in read_on_host or name not in read_on_core or host_part else "inner"
        written = (convolution and convolution.linear_encoding) or encoding
        tensors.append(_tensor(program, name, role, run, written, host_part))
        if host_part and name in first_read:
            put_back.append(_tensor(program, name, "input", first_read[name], encoding, host_part))
    types = {tensor["value_type"] for tensor in tensors}
    return {
        "version": VERSION,
        "hardware": program.config.describe(),
        "build": program.config.signature,
        "verilog_options": verilog_options(program),
        "value_type": types.pop() if len(types) == 1 else _value_type(engine, None),
        "size": program.size,
        "writable": program.writable,
        "runs": [{"offset": run.offset, "descriptors": len(run.descriptors)} for run in program.runs],
        "tensors": tensors + put_back,
        "host_layers": [layer.name for layer in network.layers if layer.name not in made_in],
    }


def _tensor(
    program: Program, name: str, role: str, run: int, encoding: object, host_part: str = ""
) -> dict[str, Any]:
    offset, size, (channels, rows, columns) = program.buffers[name]
    return {
        "name": name,
        "role": role,
        "run": run,
        "offset": offset,
        "channels": channels,
        "rows": rows,
        "columns": columns,
        "plane_bytes": size // channels,
        "zero_point": int(encoding.zero_point) if isinstance(encoding, Encoding) else 0,
        "scales": [float(s) for s in encoding.scales] if isinstance(encoding, Encoding) else [1.0],
        "host_part": host_part,
        "value_type": _value_type(program.config.engine, encoding),
    }


def _value_type(engine: EngineConfig, encoding: object) -> str:
    if not isinstance(engine.arithmetic, Arithmetic):
        return "float"
    unsigned = isinstance(encoding, Encoding) and lift(encoding.format, engine.arithmetic.data, engine.units)
    return f"{'uint' if unsigned else 'int'}{engine.value_bits}_t"


def verilog_options(program: Program) -> str:
    """The options of ``macc9 verilog`` for the core that runs this image."""
    engine, formats = program.config.engine, "--format float32"
    units = f" --units {','.join(engine.unit_names)}" if engine.unit_names else ""
    for name, preset in PRESETS.items():
        if (
            replace(preset.config, engine=with_units(preset.config.engine, engine.unit_names))
            == program.config
        ):
            return f"--preset {name}{units}"
    if isinstance(arithmetic := engine.arithmetic, Arithmetic):
        formats = f"--format '{arithmetic.data}' --weight-format '{arithmetic.weights}'"
        formats += f" --acc-format '{arithmetic.accumulator}'"
    return f"--top accelerator {formats} --pes {engine.pes} --line {engine.line}{units}"
