"""Running networks on the generated Verilog under cocotb.

The names in ``__all__`` are the public API; see docs/api.md. Everything else may change.
"""
