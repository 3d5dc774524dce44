"""Whole networks on the accelerator's Verilog, from a memory model, under cocotb."""

from .bench import Bench, accelerator_verilog, build_accelerator
from .network import NetworkRun, run_program

__all__ = ["Bench", "NetworkRun", "accelerator_verilog", "build_accelerator", "run_program"]
