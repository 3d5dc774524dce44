"""Running segments of traffic through a design."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ...golden.errors import Macc9Error
from ...golden.files import atomic_path
from ...golden.network import Array
from .. import testcases
from ..toolchain import Build, SimulationError, Simulator
from .building import EDGES_PER_STEP, build_bench
from .rtl import Module
from .source import FAULTS, FOLDER, MARK, REPORTED
from .traffic import CLOCK_NS, NEVER, Record, Segment, Transfers
from .wiring import Stream, Wiring

_PARENTS = 4
_COMPLAINT = re.compile(r"(\[\d+\] )?%(Error|Fatal)|(ERROR|FATAL): \S.*:\d+|- .*: Verilog \$finish")
_MEMORY_FILE = re.compile(r"\$readmem.*(not found|Unable to open|syntax error|Invalid|beyond bounds)")


@dataclass(frozen=True, eq=False)
class StreamBench:
    """It is compiled when first run. ``folders`` are more places to look for the design's data files."""

    module: Module
    wiring: Wiring
    simulator: Simulator = field(default_factory=Simulator)
    folders: Sequence[Path] = ()

    @cached_property
    def _build(self) -> Build:
        return build_bench(self.module, self.wiring, self.simulator)

    def compile(self) -> Build:
        return self._build

    def run(
        self,
        segments: Iterable[Segment],
        *,
        label: str | None = None,
        timeout: float | None = None,
        on_progress: Callable[[int], None] | None = None,
        keep_going: bool = False,
        waves: tuple[Path, int, int] | None = None,
        seed: int = 1,
        from_zero: bool = False,
    ) -> list[Record]:
        """One simulation, from power-up. It ends at the first fault, unless told to ``keep_going``.

        ``waves`` is an FST file to write, with its first and last clock. ``from_zero`` starts
        Verilator's registers at zero, even in a build where they could start at random.
        """
        build = self._build
        if waves and not self.simulator.waves:
            build = build_bench(self.module, self.wiring, replace(self.simulator, waves=True, optimize=False))
        if from_zero:
            build = replace(build, simulator=replace(build.simulator, random_init=False))
        is_icarus = self.simulator.name == "icarus"
        edges = 1 if waves or is_icarus or self._uses_falling_edges else EDGES_PER_STEP
        log = _Log(self.module.rtl.top)
        with tempfile.TemporaryDirectory(prefix="macc9-sim-") as scratch:
            folder = self._work_folder(Path(scratch))
            self._write_plan(
                folder / FOLDER, segments, (edges, keep_going, *(waves[1:] if waves else (NEVER, NEVER)))
            )
            try:
                build.run(
                    f"{testcases.__name__}.streams",
                    folder=folder,
                    env={"MACC9_REPORT_NS": str(CLOCK_NS * (256 if is_icarus else 16384) // edges)},
                    plusargs=["-fst"] if waves and is_icarus else [],
                    timeout=timeout,
                    label=label or self.module.rtl.top,
                    on_progress=on_progress,
                    on_output=log.add,
                    seed=seed,
                )
            except SimulationError as error:
                log.stopped_by(error)
            finally:
                if waves and (trace := folder / FOLDER / "trace.fst").exists():
                    with atomic_path(waves[0]) as partial:
                        shutil.move(trace, partial)
            return list(self._records(folder / FOLDER, log))

    @cached_property
    def _uses_falling_edges(self) -> bool:
        return bool(re.search(r"negedge[\s(]+\w*cl(oc)?k", self.module.text, re.IGNORECASE))

    def _work_folder(self, scratch: Path) -> Path:
        """A folder of links, in which the design finds its data files by their relative paths."""
        text = f"{self.module.text} {self.module.rtl.parameters}"
        parents = min(max(map(len, re.findall(r"(?:\.\./)+", text)), default=0) // 3, _PARENTS)
        folder = scratch.joinpath(*["macc9-run"] * parents)
        (folder / FOLDER).mkdir(parents=True)
        if not re.search(r"\$(readmem|fopen)", text):
            return folder
        for source in (*self.module.rtl.folders, *(path.resolve() for path in self.folders)):
            for theirs, ours in zip(
                (source, *source.parents), (folder, *folder.parents[:parents]), strict=False
            ):
                with suppress(PermissionError):
                    for entry in theirs.iterdir():
                        if entry.name != "results.xml" and not (ours / entry.name).is_symlink():
                            with suppress(FileExistsError):
                                (ours / entry.name).symlink_to(entry)
        return folder

    def _write_plan(self, folder: Path, segments: Iterable[Segment], header: Sequence[int]) -> None:
        streams, numbers = self.wiring.streams, list(header)
        places = {stream.name: number + 1 for number, stream in enumerate(streams)}
        with ExitStack() as stack:
            files = [stack.enter_context((folder / f"s{n}.bin").open("wb")) for n in range(len(streams))]
            for one in segments:
                numbers += [one.frames, NEVER if one.spacing is None else one.spacing, one.cut]
                numbers += [one.reset_clocks, one.wait, one.linger, one.patience, one.latency]
                numbers += [one.strict, one.bounded]
                for stream, file in zip(streams, files, strict=True):
                    traffic = one.traffic[stream.name]
                    pauses = traffic.pauses
                    numbers += [traffic.count, file.tell(), traffic.stage, places.get(traffic.until or "", 0)]
                    numbers += [round(256 * pauses.share), pauses.burst, pauses.start, pauses.stop]
                    seed = (pauses.seed * 1_000_003 + places[stream.name] * 77_777_777) % NEVER
                    numbers += [seed, pauses.after_valid, pauses.rests]
                    if traffic.beats is not None:
                        file.write(traffic.beats[:, ::-1].tobytes())
                    if file.tell() > NEVER:
                        raise Macc9Error(
                            f"one simulation can send 2 GB on {stream.name}, and this needs more"
                        )
        (folder / "plan.txt").write_text(" ".join(str(min(int(number), NEVER)) for number in numbers) + "\n")

    def _records(self, folder: Path, log: "_Log") -> Iterator[Record]:
        streams = self.wiring.streams
        received = [self._received(folder / f"s{n}.bin", stream) for n, stream in enumerate(streams)]
        taken, end = [0] * len(streams), 0
        for (start, end, longest_idle, fault, faulty, *rest), complaints in log.reports:
            transfers = {}
            for n, (stream, row) in enumerate(
                zip(streams, np.reshape(rest, (len(streams), -1)).tolist(), strict=True)
            ):
                part = slice(taken[n], taken[n] + row[0])
                taken[n] = part.stop
                beats, unknown, clocks = (array[part] for array in received[n])
                transfers[stream.name] = Transfers(
                    **dict(zip(REPORTED, row, strict=False)),
                    valid=bool(row[-2]),
                    ready=bool(row[-1]),
                    beats=beats,
                    unknown=unknown,
                    clocks=clocks,
                )
            yield Record(
                start=start,
                end=end,
                longest_idle=longest_idle,
                fault=FAULTS[fault - 1] if fault else None,
                faulty=streams[faulty].name if fault else "",
                streams=transfers,
                complaints=complaints,
            )
        if log.has_stopped:
            yield Record(
                start=end, end=max(end, log.last_clock), fault="stopped", complaints=tuple(log.complaints)
            )

    def _received(self, path: Path, stream: Stream) -> tuple[Array, Array, Array]:
        """An output's beats, their unknown bits, and their clocks."""
        data = np.zeros(0, np.uint8) if stream.is_input else np.fromfile(path, np.uint8)
        size = 4 + stream.beat_bytes
        if self.simulator.name == "icarus":
            # Each 32 bits of a value are followed by 32 bits that mark X and Z.
            words = 1 + max(-(-stream.beat_bytes // 4), 1)
            both = data[: len(data) - len(data) % (8 * words)].reshape(-1, words, 2, 4)
            values, unknown = (both[:, :, half].reshape(-1, 4 * words) for half in (0, 1))
        else:
            values = data[: len(data) - len(data) % size].reshape(-1, size)
            unknown = np.broadcast_to(np.uint8(0), values.shape)
        clocks = np.ascontiguousarray(values[:, :4]).view("<u4").ravel()
        return values[:, 4:size], unknown[:, 4:size], clocks


@dataclass
class _Log:
    """Sorts a simulator's output into the bench's reports and the design's own errors."""

    top: str
    reports: list[tuple[list[int], tuple[str, ...]]] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)
    is_awake: bool = False
    has_stopped: bool = False
    last_clock: int = 0

    def add(self, line: str) -> None:
        if line == f"{MARK} awake":
            self.is_awake = True
            self.complaints.clear()
        elif line.startswith("LAST CLOCK "):
            self.last_clock = int(line.split()[-1])
        elif line.startswith(MARK):
            self.reports.append((list(map(int, line.split()[1:])), tuple(self.complaints)))
            self.complaints.clear()
        elif _MEMORY_FILE.search(line):
            raise Macc9Error(
                f"{self.top} cannot read a memory file: "
                f"{line.strip()}\nFiles are looked for in the --include "
                "folders, the current folder, and beside the RTL and the model."
            )
        elif _COMPLAINT.match(line) and len(self.complaints) < 3:
            self.complaints.append(line.strip())

    def stopped_by(self, error: SimulationError) -> None:
        """An assertion or ``$finish`` while the design runs is its own failure. Anything else is an error."""
        if not self.is_awake and self.complaints:
            raise Macc9Error(
                f"{self.top} stopped before its first reset ended: {self.complaints[0]}"
            ) from None
        if not self.is_awake or not (self.complaints or "ended prematurely" in str(error)):
            raise error
        self.has_stopped = True
