"""Layers on the engine's Verilog, under cocotb."""

from .bench import Bench, build_engine, engine_verilog
from .layer import LayerRun, Piece, join_runs, layer_cycles, run_piece, run_pieces, split_layer

__all__ = [
    "Bench",
    "LayerRun",
    "Piece",
    "build_engine",
    "engine_verilog",
    "join_runs",
    "layer_cycles",
    "run_piece",
    "run_pieces",
    "split_layer",
]
