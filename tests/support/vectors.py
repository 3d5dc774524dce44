"""Stream arrays through free-running units in a simulator, millions of values a second."""

import tempfile
from pathlib import Path

import numpy as np
from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from macc9.hw.circuits.library import port_names
from macc9.hw.verilog import to_verilog
from macc9.sim.toolchain import build

BENCH = """
module bench;
  reg clk = 0, done = 0;
  reg [63:0] word;
  integer source, sink;
  {declarations}
  unit unit({connections});
  initial begin
    source = $fopen("in.bin", "rb");
    sink = $fopen("out.bin", "wb");
    while (!$feof(source)) begin
      {reads}
      #1 {writes}
      clk = 1;
      #1 clk = 0;
    end
    $fclose(sink);
    done = 1;
    #1;
  end
endmodule
"""


def compile_unit(unit, *, simulator=None):
    """A function from an array for each input to an int64 array for each output."""
    ports = port_names(unit)
    inputs = [name for name, (flow, _) in ports.items() if flow == In]
    outputs = [name for name in ports if name not in inputs]
    bench = BENCH.format(
        declarations="\n".join(
            f"{'reg' if name in inputs else 'wire'} {'signed' * value.shape().signed} "
            f"[{len(value) - 1}:0] {name};"
            for name, (_, value) in ports.items()
        ),
        connections=",\n".join([".clk(clk)", ".rst(1'b0)", *(f".{name}({name})" for name in ports)]),
        reads="\n".join(f"if ($fread(word, source)) {name} = word;" for name in inputs),
        writes="\n".join(f'word = {name}; $fwrite(sink, "%u", word);' for name in outputs),
    )
    sources = {"unit.v": to_verilog(unit, name="unit"), "bench.v": bench}
    built = build(sources, top="bench", public=["done"], simulator=simulator)

    def run(**arrays):
        rows = np.stack(np.broadcast_arrays(*(arrays[name] for name in inputs)), axis=1, dtype=np.int64)
        with tempfile.TemporaryDirectory() as folder:
            np.pad(rows, ((0, unit.latency), (0, 0))).astype(">i8").tofile(Path(folder, "in.bin"))
            built.run("support.until_done", folder=folder, timeout=300)
            results = np.fromfile(Path(folder, "out.bin"), "<i8").reshape(-1, len(outputs))
        return dict(zip(outputs, results[unit.latency :][: len(rows)].T, strict=True))

    return run


class Bank(wiring.Component):
    """Units side by side, so that one build tests them all. Port ``a`` of the first is ``u0_a``."""

    latency = 0

    def __init__(self, units):
        self.units = units
        super().__init__(
            {
                f"u{index}_{name}": flow(value.shape())
                for index, unit in enumerate(units)
                for name, (flow, value) in port_names(unit).items()
            }
        )

    def elaborate(self, platform):
        m = Module()
        m.submodules += self.units
        # The clock and the reset are ports only if something uses them.
        m.d.sync += Signal(name="clocked").eq(1)
        for index, unit in enumerate(self.units):
            for name, (flow, inner) in port_names(unit).items():
                outer = getattr(self, f"u{index}_{name}")
                m.d.comb += inner.eq(outer) if flow == In else outer.eq(inner)
        return m


def run_units(cases, *, simulator=None):
    """For each (unit, arrays by input name): its arrays by output name, taken at its stated latency."""
    counts = [np.broadcast(*arrays.values()).size for _, arrays in cases]
    clocks = max(count + unit.latency for count, (unit, _) in zip(counts, cases, strict=True))
    inputs = {
        f"u{index}_{name}": np.pad(np.broadcast_to(values, count), (0, clocks - count))
        for index, ((_, arrays), count) in enumerate(zip(cases, counts, strict=True))
        for name, values in arrays.items()
    }
    found = compile_unit(Bank([unit for unit, _ in cases]), simulator=simulator)(**inputs)
    return [
        {
            name: found[f"u{index}_{name}"][unit.latency :][:count]
            for name in port_names(unit)
            if name not in arrays
        }
        for index, ((unit, arrays), count) in enumerate(zip(cases, counts, strict=True))
    ]
