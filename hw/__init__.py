"""Amaranth components, their Verilog, and synthesis."""
