"""The tests of the optional units can fail: each fault that is put into a copy of them changes some bit.

One build holds all the faults, and the image's address in memory picks one.
"""

import importlib.util
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import macc9.hw.circuits
from macc9.golden.network import run_layers
from macc9.golden.readers.tflite.scaling import twice
from macc9.hw.compiler import compile_network
from macc9.hw.verilog import to_verilog
from macc9.sim.accelerator import build_accelerator, run_program
from macc9.sim.accelerator.bench import MODULE
from macc9.sim.toolchain import SimulationError
from support import accelerator_faults
from support.accelerators import RANDOM_START
from support.chains import network_of
from support.units import EQUIPPED, INT8, codes, convolution, every_unit, table

# More filters than the ring has tables.
CONFIG = replace(EQUIPPED, engine=replace(EQUIPPED.engine, pes=6, tile=1024, line=2048))
BASE, STEP_BITS = 0x1000_0000, 20
# fmt: off
FAULTS = [accelerator_faults.Fault(*each, "") for each in [
    ("one rounding for two", "arithmetic/wide_requantizer", "{(twice & product[FIRST_SHIFT - 1])}", "0"),
    ("ties always up", "arithmetic/wide_requantizer", "for each in Ties)[{ties}]", "1"),
    ("every half taken for a tie", "arithmetic/wide_requantizer", "{(rest | low.any())} & ~is_tie", "0"),
    ("no saturation of huge values", "arithmetic/wide_requantizer", "{huge | Value.cast(outside)}", "0"),
    ("a mean whose ties never go up", "arithmetic/divider", "{~self.ties_up}", "1"),
    ("a count that a negative sum lowers", "engine/finish", "count + {total[-1]}", "0"),
    ("no upper clamp", "engine/finish", "{chosen > high}", "0"),
    ("one table for every filter", "engine/tables", "slot.eq({slot + self.release})", "slot"),
    ("a table used before it is loaded", "engine/tables", "self.ready.eq({waiting.any()})", "1"),
    ("a table overwritten in use", "engine/tables", "queue.room.eq({free.any()})", "1"),
    ("a pool that forgets its earlier passes", "engine/pool", "Mux({stays}, before", "0"),
    ("a pool that starts from zero", "engine/pool", "{~self.role.first_chain}", "1"),
    ("padding counted in a mean", "engine/pool", '"skipped", {self.skip}', "0"),
    ("unsigned codes taken as signed", "engine/layouts", "{job[flag]}).replicate", "~job[flag] & job[flag]"),
    ("a sum without its lower limit", "accelerator/table_sum", "{rounded < command.low}", "0"),
    ("a sum whose ties go up", "accelerator/table_sum", "rounds_up_by({command.ties}", "1"),
    ("a plane's padding averaged", "accelerator/plane_average", "{self.command.last_values[lane]}", "1"),
    ("a sum that runs on into the next plane", "accelerator/plane_average", "Mux({restarts[-1]}", "0"),
    ("a row that always starts a half beat", "accelerator/upsampler", "piece.lane.eq({lane})", "0"),
]]
# fmt: on


def faulty_bench(folder):
    package = shutil.copytree(Path(macc9.hw.circuits.__file__).parent, folder / "circuits")
    imported = f"from {accelerator_faults.__name__} import SELECTED, choose\n"
    for number, fault in enumerate(FAULTS, 1):
        path = package / f"{fault.file}.py"
        path.write_text(accelerator_faults.edit(path.read_text(), number, fault) + imported)
    core, line = (
        package / "accelerator/core.py",
        "        wiring.connect(m, control.writable, writer.window)\n",
    )
    picking = f"        m.d.comb += SELECTED.eq(control.readable.base[{STEP_BITS - 3}:])\n"
    core.write_text(core.read_text().replace(line, line + picking) + imported)
    spec = importlib.util.spec_from_file_location("macc9.hw.faulty", package / "__init__.py")
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    top = importlib.import_module(f"{spec.name}.accelerator.core").Accelerator(CONFIG)
    return build_accelerator(CONFIG, RANDOM_START, verilog=to_verilog(top, name=MODULE))


def slower_than_its_tables():
    """Each filter's outputs take longer to leave than its table takes to load."""
    rng, shape = np.random.default_rng(0), (1, 2, 48, 64)
    layer = convolution(rng, twice, 2, 6, table(rng, INT8, INT8, 6)), INT8
    return network_of(INT8, shape, layer), codes(rng, INT8, shape).astype(np.float32)


@pytest.mark.slow
def test_every_fault_is_caught(tmp_path):
    bench, small, large = faulty_bench(tmp_path), every_unit(), slower_than_its_tables()
    cases = [
        (compile_network(network, CONFIG), x, dict(run_layers(network, x)), stall)
        for (network, x), stall in ((small, 0), (large, 0), (small, 0.9))
    ]

    def passes(number, program, x, expected, stall):
        try:
            run = run_program(bench, program, x, base=BASE + (number << STEP_BITS), stall=stall, timeout=300)
        except SimulationError:
            return False
        return all(np.array_equal(run.outputs[layer.name], right) for layer, right in expected.items())

    names = ["no fault", *(fault.name for fault in FAULTS)]
    passed = [name for number, name in enumerate(names) if all(passes(number, *case) for case in cases)]
    assert passed == ["no fault"]
