"""Three pins around a design with more ports than a package has, so that it can be placed and routed."""

import re

__all__ = ["HARNESS", "harness"]

HARNESS = "macc9_harness"
_PORT = re.compile(r"^  (input|output)(?: signed)?(?: \[(\d+):0\])? (\w+);$", re.MULTILINE)


def harness(verilog: str, top: str) -> str:
    """A module in which a shift register drives every input of ``top``, and every output is registered.

    So paths through the ports are timed too, and nothing can be optimised away.
    """
    module = verilog[verilog.index(f"module {top}(") :].partition("endmodule")[0]
    used = {"input": 0, "output": 0}
    connections = []
    for direction, high, name in _PORT.findall(module):
        if name in ("clk", "aclk"):
            connections.append(f".{name}(clock)")
            continue
        width = int(high or 0) + 1
        connections.append(f".{name}({direction}s[{used[direction]} +: {width}])")
        used[direction] += width
    return f"""
module {HARNESS}(input clock, input source, output sink);
  reg [{used["input"] - 1}:0] inputs;
  wire [{used["output"] - 1}:0] outputs;
  reg [{used["output"] - 1}:0] folded;
  always @(posedge clock) begin
    inputs <= {{inputs, source}};
    folded <= (folded << 1) ^ outputs;
  end
  assign sink = folded[{used["output"] - 1}];
  (* keep_hierarchy *) {top} core({", ".join(connections)});
endmodule
"""
