"""A network's layers on the engine, cut into pieces that simulate side by side."""

import threading
from bisect import bisect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from ..golden.network import Array, Layer
from ..hw.compiler import config_for
from ..hw.spec import EngineConfig
from .engine import Bench, LayerRun, Piece, join_runs, layer_cycles, run_pieces, split_layer
from .settings import Settings
from .toolchain import SimulationError, stop_tools

OnProgress = Callable[[float, float, str], None]

# Starting a simulator takes about as long as this many cycles.
LEAST_PIECE_CYCLES = 400_000
# Each piece fills the pipeline anew, so the cuts must not depend on the machine, or the cycles would.
PIECES = 16
# A stream moves at most one beat a cycle, so this bounds the files of one simulator.
MOST_BATCH_CYCLES = 16_000_000


@dataclass(frozen=True, eq=False)
class _Piece:
    """Its ``cycles`` are an estimate."""

    layer: Layer
    x: Array
    channels: range
    config: EngineConfig
    cycles: int


def _for_engine(layer: Layer, x: Array) -> tuple[Layer, Array]:
    """The layer and its input, less any steps that the host wraps around its convolution."""
    return replace(layer, operation=layer.operation.core), layer.operation.core_inputs(x)[0]


def _cut(bench: Bench, work: Sequence[tuple[Layer, Array]], settings: Settings) -> list[_Piece]:
    cycles = [layer_cycles(layer, x.shape, bench.config) for layer, x in work]
    share = max(LEAST_PIECE_CYCLES, sum(cycles) // PIECES)
    whole = settings.waves is not None
    pieces = []
    for (layer, x), total in zip(work, cycles, strict=True):
        config = config_for(layer, bench.config)
        cuts = split_layer(layer, x.shape, bench.config, 1 if whole else -(-total // share))
        pieces += [_Piece(layer, x, cut, config, total * len(cut) // cuts[-1].stop) for cut in cuts]
    return pieces


def _batches(pieces: Sequence[_Piece], settings: Settings) -> list[list[_Piece]]:
    """The pieces that share a start of the simulator, longest batch first. Each trace needs its own."""
    if settings.waves is not None:
        return [[piece] for piece in pieces]
    batches: list[list[_Piece]] = []
    for config in dict.fromkeys(piece.config for piece in pieces):
        own = [piece for piece in pieces if piece.config == config]
        rounds = _cycles(own) // (settings.jobs * MOST_BATCH_CYCLES) + 1
        count = min(rounds * settings.jobs, _cycles(own) // LEAST_PIECE_CYCLES + 1)
        shares: list[list[_Piece]] = [[] for _ in range(count)]
        for piece in sorted(own, key=lambda piece: -piece.cycles):
            min(shares, key=_cycles).append(piece)
        batches += [sorted(share, key=own.index) for share in shares if share]
    return sorted(batches, key=_cycles, reverse=True)


def _cycles(pieces: Sequence[_Piece]) -> int:
    return sum(piece.cycles for piece in pieces)


def trace_path(waves: Path, layer: Layer, layers: int) -> Path:
    """``waves`` itself for a run of one layer; otherwise a file beside it for each."""
    return waves if layers == 1 else waves.with_stem(f"{waves.stem}_{layer.index:02d}")


def run_side_by_side(
    bench: Bench, work: Sequence[tuple[Layer, Array]], settings: Settings, on_progress: OnProgress
) -> dict[str, LayerRun]:
    """Run each layer on its given input. The first failure, or Ctrl-C, stops them all."""
    pieces = _cut(bench, [_for_engine(layer, x) for layer, x in work], settings)
    batches = _batches(pieces, settings)
    total, done = _cycles(pieces), [0] * len(batches)
    stopping = threading.Event()
    threads: set[int] = set()

    def run(number: int, batch: Sequence[_Piece]) -> dict[_Piece, LayerRun]:
        *ends, last = accumulate(piece.cycles for piece in batch)

        def report(cycles: int) -> None:
            # A simulator that started just as the others were killed ends here.
            if stopping.is_set():
                raise SimulationError("stopped")
            done[number] = min(cycles, last)
            on_progress(sum(done), total, f"layer {batch[bisect(ends, cycles)].layer.label}")

        report(0)
        runs = run_pieces(
            bench,
            [Piece(piece.layer, piece.x, piece.channels) for piece in batch],
            timeout=settings.timeout,
            on_progress=report,
            waves=settings.waves and trace_path(settings.waves, batch[0].layer, len(work)),
            stall=settings.stall,
        )
        report(last)
        return dict(zip(batch, runs, strict=True))

    results: dict[_Piece, LayerRun] = {}
    with ThreadPoolExecutor(settings.jobs, initializer=lambda: threads.add(threading.get_ident())) as pool:
        try:
            for future in as_completed([pool.submit(run, *numbered) for numbered in enumerate(batches)]):
                results |= future.result()
        except BaseException:
            stopping.set()
            stop_tools(threads)
            raise

    runs = {}
    for layer, _ in work:
        own = [piece for piece in pieces if piece.layer.name == layer.name]
        with np.errstate(all="ignore"):
            joined = join_runs(own[0].layer, own[0].x.shape, bench.config, [results[p] for p in own])
            runs[layer.name] = replace(joined, output=layer.operation.from_core(joined.output))
    return runs
