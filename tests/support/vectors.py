"""Stream arrays through a free-running unit in a simulator, millions of values a second."""

import tempfile
from pathlib import Path

import numpy as np
from amaranth.lib.wiring import In

from macc9.hw.library import port_names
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
    verilog = to_verilog(unit, name="unit")
    clock = [".clk(clk)", ".rst(1'b0)"] if unit.latency else []
    bench = BENCH.format(
        declarations=" ".join(
            f"{'reg' if name in inputs else 'wire'} {'signed' * value.shape().signed} "
            f"[{len(value) - 1}:0] {name};"
            for name, (_, value) in ports.items()
        ),
        connections=", ".join(clock + [f".{name}({name})" for name in ports]),
        reads=" ".join(f"if ($fread(word, source)) {name} = word;" for name in inputs),
        writes=" ".join(f'word = {name}; $fwrite(sink, "%u", word);' for name in outputs),
    )
    built = build({"unit.v": verilog, "bench.v": bench}, top="bench", public=["done"], simulator=simulator)

    def run(**arrays):
        rows = np.stack(np.broadcast_arrays(*(arrays[name] for name in inputs)), axis=1, dtype=np.int64)
        with tempfile.TemporaryDirectory() as folder:
            np.pad(rows, ((0, unit.latency), (0, 0))).astype(">i8").tofile(Path(folder, "in.bin"))
            built.run("support.until_done", folder=folder, timeout=300)
            results = np.fromfile(Path(folder, "out.bin"), "<i8").reshape(-1, len(outputs))
        return dict(zip(outputs, results[unit.latency :][: len(rows)].T, strict=True))

    return run
