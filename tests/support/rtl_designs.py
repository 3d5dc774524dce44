"""Small designs and models for the tests of `verify`."""

from macc9.sim import verify
from support.paths import ROOT

DESIGNS = ROOT / "tests/sim/verification/designs"


def verify_with_bug(name, bug, folder, **options):
    """The bug is read from a file at run time, so that all bugs of a design share one build."""
    (folder / "bug.hex").write_text(f"{bug:02x}\n")
    settings = {"include": folder, **options.pop("settings", {})}
    rtl = next(DESIGNS.glob(f"{name}.*v"))
    return verify(DESIGNS / f"{name}.toml", rtl, name, settings=settings, timeout=120, **options)


def add_three(folder, shape=(2, 3, 4), type="int8", layer='steps = ["add 3", "wrap {bits}"]'):
    """A model that any interface can carry in a line of Verilog."""
    path = folder / "model.toml"
    steps = layer.replace("{bits}", type.removeprefix("int"))
    path.write_text(
        f'version = 1\ninput = {{ shape = {list(shape)}, type = "{type}" }}\n'
        f'[[layer]]\nname = "plus"\nkind = "activation"\n{steps}\n'
    )
    return path


def verify_text(folder, text, model=None, *, suffix=".v", simulator="icarus", **options):
    """The top module is `top`."""
    (folder / f"top{suffix}").write_bytes(text.encode())
    rtl = folder / f"top{suffix}"
    return verify(model or add_three(folder), rtl, "top", simulator=simulator, timeout=120, **options)


# Two channels in a beat, with valid and ready on both sides.
REGISTER_SLICE = """
module top(input clk, input rst, input [15:0] in_data, input in_valid, output in_ready,
           output reg [15:0] out_data, output reg out_valid, input out_ready);
  assign in_ready = !out_valid || out_ready;
  always @(posedge clk) begin
    if (in_ready) {out_valid, out_data} <= {in_valid, in_data[15:8] + 8'd3, in_data[7:0] + 8'd3};
    if (rst) out_valid <= 0;
  end
endmodule
"""
