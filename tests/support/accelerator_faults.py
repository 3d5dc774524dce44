"""One build of the accelerator with many faults in it, of which the extra port ``fault`` picks one.

The faults are edits to a copy of the source, so the product has no hooks for them.
"""

import importlib.util
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from amaranth import Mux, Signal
from amaranth.lib import wiring

import macc9.hw.circuits.accelerator
from macc9.hw.verilog import to_verilog
from macc9.sim.accelerator.bench import MODULE

SELECTED = Signal(8, name="fault")


class Fault(NamedTuple):
    """In ``file``, the expression between the braces of ``right`` becomes ``wrong``.

    The scenario ``caught_by`` shows it, if its layers are ``fused``.
    """

    name: str
    file: str
    right: str
    wrong: str
    caught_by: str
    fused: bool = False


# fmt: off
FAULTS = [
    Fault("bursts ignore boundaries", "bursts", "room = {(MAX_BURST - address[:place])}[", "MAX_BURST",
          "across_4_kb"),
    Fault("no lower limit", "bursts", "too_low.eq({start < self.window.start})", "0", "transfers_outside"),
    Fault("upper limit off by one", "bursts", "{(run_end > self.window.end)}",
          "run_end > self.window.end + 1", "transfers_outside"),
    Fault("ARVALID does not wait", "reading", "m.Elif({bus.arready})", "1", "stalls_on_every_channel"),
    Fault("RRESP ignored", "reading", "self.failed.eq({bus.rvalid & bus.rresp[1]})", "0", "error_response"),
    Fault("RID ignored", "reading", "({bus.rid} == number)", "bus.arid", "interleaved_reads"),
    Fault("reads without room", "reading", "has_room.eq({owed <= READ_AHEAD - 2 * MAX_BURST})", "1",
          "slow_writes"),
    Fault("AWVALID does not wait", "writing", "m.Elif({bus.awready})", "1", "stalls_on_every_channel"),
    Fault("BRESP ignored", "writing", "self.failed.eq({bus.bvalid & bus.bresp[1]})", "0", "error_response"),
    Fault("no WLAST", "writing", "Cat(queue.o.payload, {ends_burst})", "0", "two_frames"),
    Fault("responses not awaited", "writing", "quiet = ~start & {(outstanding == 0)}", "1", "slow_writes"),
    Fault("a stall loses a beat", "buffers", "with m.If({overfull}):", "0", "stalls_on_every_channel"),
    Fault("barrier ignored", "sequencer", "{~header.barrier}", "1", "two_frames"),
    Fault("slack for two more jobs", "sequencer", "unfinished <= {header.slack})", "header.slack + 2",
          "slow_writes", fused=True),
    Fault("each burst counted as a job", "writing", "answered & {endings.r_data}", "1", "slow_writes",
          fused=True),
    Fault("half a checksum", "sequencer", "{checksum.any()}", "checksum[:32].any()", "damaged_descriptors"),
    Fault("build not checked", "sequencer", "{header.signature != self._config.signature}", "0",
          "foreign_descriptors"),
    Fault("settings change in a run", "control", "written(register, byte) & {~busy}", "1", "two_frames"),
    Fault("strobes ignored", "control", "{port.strobes[byte]}", "1", "registers"),
    Fault("not cleared after a stop", "control", "self.clear.eq({1})", "~error.any()", "aborts"),
    Fault("no timeout", "control", "expired.eq({(clocks_left == 0)} & ~rewind)", "0", "a_dead_bus"),
    Fault("stops with bursts outstanding", "control", "m.If({self.quiet} & (settling", "1", "aborts"),
    Fault("upsample keeps a plane's padding", "upsampler", "row_start.eq({next_plane})", "row_end + 1",
          "two_frames"),
    Fault("shortcut keeps the zero point", "shortcut", "{both - zero_point}, registered", "both",
          "two_frames"),
]
# fmt: on


def choose(number, wrong, right):
    return Mux(number == SELECTED, wrong, right)


def edit(source, number, fault):
    before, right, after = fault.right.replace("}", "{").split("{")
    assert source.count(before + right + after) == 1, f"the source has changed under {fault.name!r}"
    return source.replace(before + right + after, f"{before}choose({number}, {fault.wrong}, {right}){after}")


def faulty_verilog(config, folder):
    """Fault 0 is none, and fault ``n`` is ``FAULTS[n - 1]``."""
    package = shutil.copytree(Path(macc9.hw.circuits.accelerator.__file__).parent, folder / "faulty")
    for number, fault in enumerate(FAULTS, 1):
        path = package / f"{fault.file}.py"
        path.write_text(f"{edit(path.read_text(), number, fault)}from {__name__} import choose\n")
    spec = importlib.util.spec_from_file_location("macc9.hw.circuits.faulty", package / "__init__.py")
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    core = importlib.import_module(f"{spec.name}.core").Accelerator(config)

    class Selectable(wiring.Component):
        def elaborate(self, platform):
            return core

    top = Selectable({**core.signature.members, "fault": wiring.In(8)})
    vars(top).update({name: getattr(core, name) for name in core.signature.members}, fault=SELECTED)
    return to_verilog(top, name=MODULE)
