"""A network's layers on the engine, cut into pieces that simulate side by side."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..golden.network import Array, Layer
from .engine import Bench, LayerRun, join_runs, layer_cycles, run_piece, split_layer
from .settings import Settings
from .toolchain import SimulationError, stop_tools

OnProgress = Callable[[float, float, str], None]

# Starting a simulator takes about as long as this many cycles.
LEAST_PIECE_CYCLES = 400_000
# Each piece fills the pipeline anew, so the cuts must not depend on the machine, or the cycles would.
PIECES = 16


@dataclass(frozen=True, eq=False)
class _Piece:
    layer: Layer
    x: Array
    channels: range
    cycles: int


def _for_engine(layer: Layer, x: Array) -> tuple[Layer, Array]:
    """The layer and its input, less any steps that the host wraps around its convolution."""
    return replace(layer, operation=layer.operation.core), layer.operation.core_inputs(x)[0]


def _cut(bench: Bench, work: Sequence[tuple[Layer, Array]], settings: Settings) -> list[_Piece]:
    cycles = [layer_cycles(layer, x.shape, bench.config) for layer, x in work]
    share = max(LEAST_PIECE_CYCLES, sum(cycles) // PIECES)
    whole = settings.waves is not None
    return [
        _Piece(layer, x, channels, layer_cycles(layer, x.shape, bench.config, channels))
        for (layer, x), total in zip(work, cycles, strict=True)
        for channels in split_layer(layer, x.shape, bench.config, 1 if whole else -(-total // share))
    ]


def trace_path(waves: Path, layer: Layer, layers: int) -> Path:
    """``waves`` itself for a run of one layer; otherwise a file beside it for each."""
    return waves if layers == 1 else waves.with_stem(f"{waves.stem}_{layer.index:02d}")


def run_side_by_side(
    bench: Bench, work: Sequence[tuple[Layer, Array]], settings: Settings, on_progress: OnProgress
) -> dict[str, LayerRun]:
    """Run each layer on its given input. The first failure, or Ctrl-C, stops them all."""
    pieces = _cut(bench, [_for_engine(layer, x) for layer, x in work], settings)
    total, done = sum(piece.cycles for piece in pieces), dict.fromkeys(pieces, 0)
    stopping = threading.Event()
    threads: set[int] = set()

    def run(piece: _Piece) -> LayerRun:
        def report(cycles: int) -> None:
            # A simulator that started just as the others were killed ends here.
            if stopping.is_set():
                raise SimulationError("stopped")
            done[piece] = min(cycles, piece.cycles)
            on_progress(sum(done.values()), total, f"layer {piece.layer.label}")

        report(0)
        waves = settings.waves and trace_path(settings.waves, piece.layer, len(work))
        result = run_piece(
            bench,
            piece.layer,
            piece.x,
            piece.channels,
            timeout=settings.timeout,
            on_progress=report,
            waves=waves,
            stall=settings.stall,
        )
        report(piece.cycles)
        return result

    with ThreadPoolExecutor(settings.jobs, initializer=lambda: threads.add(threading.get_ident())) as pool:
        try:
            longest_first = sorted(pieces, key=lambda piece: -piece.cycles)
            running = {piece: pool.submit(run, piece) for piece in longest_first}
            for future in as_completed(running.values()):
                future.result()
        except BaseException:
            stopping.set()
            stop_tools(threads)
            raise

    runs = {}
    for layer, _ in work:
        own = [piece for piece in pieces if piece.layer.name == layer.name]
        with np.errstate(all="ignore"):
            joined = join_runs(own[0].layer, own[0].x.shape, bench.config, [running[p].result() for p in own])
            runs[layer.name] = replace(joined, output=layer.operation.from_core(joined.output))
    return runs
