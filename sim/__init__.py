"""Running networks on the generated Verilog under cocotb."""
