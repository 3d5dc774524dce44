"""Formal proofs of the emitted Verilog. `make prove` runs them, and docs/proofs.md lists them."""
