"""The line buffers: input rows, copied once for each tap so that any nine pixels can be read at once."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...spec.engine import TAPS, EngineConfig
from ..arithmetic import delay, stage
from .layouts import flip_signs, job_flag, job_layout, pixel_shape
from .ram import BlockRam

_LOAD_FIELDS = (
    "pointwise",
    "channels",
    "input_beats",
    "depthwise",
    "keep_input",
    "reuse_input",
    "unsigned_input",
)


def line_port(config: EngineConfig) -> wiring.Signature:
    """The reading side of the line buffers, as the reader sees it.

    ``ready`` says that a set of lines is loaded that nobody has claimed. ``claim`` takes it, and ``release``
    gives the oldest claimed half back. ``pixels[window][tap]`` follows ``addresses[tap]``, whose top
    bit picks the half, by ``LineBuffers.latency`` clocks. With ``depthwise``, each way reads its own section.
    """
    return wiring.Signature(
        {
            "ready": In(1),
            "claim": Out(1),
            "release": Out(1),
            "addresses": Out(range(2 * config.line)).array(TAPS),
            "pixels": In(pixel_shape(config)).array(config.windows, TAPS),
        }
        | ({"depthwise": Out(1)} if config.ways > 1 else {})
    )


class LineBuffers(wiring.Component):
    """Two halves, one loading while the other is read.

    A set is the lines of one channel in all nine buffers of a lane or, for a 1x1 kernel, of another
    channel in each buffer. A half holds one set, or all the sets of a job that keeps its input.

    A depthwise job puts a set into each of the ``ways`` sections of a half. A buffer is ``ways`` banks, and
    piece ``p`` of a beat in section ``s`` lies in bank ``p ^ s``. So a beat is written in one clock, and the
    same pixel of every section is read in one.

    Ports
    -----
    jobs : In(stream)
    i : In(stream)
        Beats of input: ``input_beats`` for each of the job's ``channels``.
    read : In(line_port)
    """

    latency = 2

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        super().__init__(
            {
                "jobs": In(stream.Signature(job_layout(config, *_LOAD_FIELDS))),
                "i": In(stream.Signature(config.beat_bits)),
                "read": In(line_port(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self.config
        half_beats = config.beats(config.line)
        job = self.jobs.payload

        loading = Signal()
        half = Signal()
        beat = Signal(range(half_beats))
        last_beat = Signal.like(beat)
        channels_left = Signal.like(job.channels)
        last_channel = Signal()
        pointwise = Signal()
        depthwise = Signal()
        shares_half = Signal()
        targets = Signal(config.lanes * TAPS)
        first_targets = Mux(pointwise, 1, (1 << TAPS) - 1)
        free_halves = Signal(range(3), init=2)
        unclaimed_sets = Signal(range(2 * (half_beats if config.keeps_input else 1) + 1))

        taken = self.i.valid & self.i.ready
        ends_channel = beat == last_beat
        ends_set = taken & ends_channel & (last_channel | (targets[-1] & ~depthwise))
        ends_half = taken & ends_channel & (last_channel | (targets[-1] & ~shares_half))
        m.d.comb += [
            self.jobs.ready.eq(~loading),
            self.i.ready.eq(loading & (free_halves != 0)),
            self.read.ready.eq(unclaimed_sets != 0),
        ]
        # Where it has many bits, the count follows a clock later: that keeps its adder off the handshake.
        arrived = Signal(name="set_arrived")
        m.d["sync" if config.keeps_input else "comb"] += arrived.eq(ends_set)
        m.d.sync += [
            free_halves.eq(free_halves + self.read.release - ends_half),
            unclaimed_sets.eq(unclaimed_sets + arrived - self.read.claim),
            half.eq(half ^ ends_half),
        ]
        with m.If(~loading):
            m.d.sync += [
                loading.eq(self.jobs.valid & ~job_flag(job, "reuse_input")),
                last_beat.eq(job.input_beats - 1),
                channels_left.eq(job.channels),
                last_channel.eq(job.channels == 1),
                pointwise.eq(job.pointwise),
                depthwise.eq(job_flag(job, "depthwise")),
                shares_half.eq(job_flag(job, "depthwise", "keep_input")),
                targets.eq(Mux(job.pointwise, 1, (1 << TAPS) - 1)),
            ]
        with m.Elif(taken & ends_channel):
            m.d.sync += [
                loading.eq(~last_channel),
                beat.eq(0),
                channels_left.eq(channels_left - 1),
                last_channel.eq(channels_left == 2),
                targets.eq(Mux(targets[-1], first_targets, Mux(pointwise, targets << 1, targets << TAPS))),
            ]
        with m.Elif(taken):
            m.d.sync += beat.eq(beat + 1)

        place: Value = beat
        if config.ways > 1 or config.keeps_input:
            set_start, set_pitch = Signal.like(beat, name="set_start"), Signal.like(beat, name="set_pitch")
            with m.If(~loading):
                pitch = Mux(job_flag(job, "keep_input"), job.input_beats, 0)
                m.d.sync += [
                    set_start.eq(0),
                    set_pitch.eq(Mux(job_flag(job, "depthwise"), half_beats // config.ways, pitch)),
                ]
            with m.Elif(taken & ends_channel & targets[-1]):
                m.d.sync += set_start.eq(set_start + set_pitch)
            place = (set_start + beat)[: len(beat)]
        signs = Signal(job_layout(config, "unsigned_input"), reset_less=True)
        if signs.shape().size:
            with m.If(~loading):
                m.d.sync += signs.unsigned_input.eq(job.unsigned_input)
        codes = flip_signs(self.i.payload, config.value_bits, signs, "unsigned_input")
        self._store(m, codes, Mux(taken, targets, 0), Cat(place, half))
        return m

    def _store(self, m: Module, codes: Value, enables: Value, address: Value) -> None:
        """The RAMs. The beat ``codes`` goes to ``address`` in the buffers that ``enables`` picks."""
        config = self.config
        enables = stage(m, "write_enables", enables, registered=True)
        address = stage(m, "write_address", address, registered=True)
        beat = stage(m, "write_data", codes, registered=True)
        bank_bits, way_bits = config.beat_bits // config.ways, (config.ways - 1).bit_length()
        pieces: list[Value] = [beat]
        if config.ways > 1:
            section = address[-1 - way_bits : -1]
            pieces = [
                stage(m, f"piece_{bank}", beat.word_select(section ^ bank, bank_bits), registered=True)
                for bank in range(config.ways)
            ]
            enables, address = delay(m, "write_enables", enables, 1), delay(m, "write_address", address, 1)

        for tap, wanted in enumerate(self.read.addresses):
            read_addresses, places = self._locate(m, tap, wanted)
            for lane in range(config.lanes):
                banks = [BlockRam(bank_bits, 2 * config.beats(config.line)) for _ in pieces]
                for bank, ram in enumerate(banks):
                    m.submodules[f"buffer_{lane}_{tap}" + f"_bank_{bank}" * (config.ways > 1)] = ram
                    m.d.comb += [
                        ram.write_enable.eq(enables[lane * TAPS + tap]),
                        ram.write_address.eq(address),
                        ram.write_data.eq(pieces[bank]),
                        ram.read_address.eq(read_addresses[bank]),
                    ]
                word = stage(m, f"word_{lane}_{tap}", Cat(ram.read_data for ram in banks), registered=True)
                for window, place in zip(self.read.pixels[lane :: config.lanes], places, strict=True):
                    m.d.comb += window[tap].eq(word.word_select(place, config.value_bits))

    def _locate(self, m: Module, tap: int, address: Value) -> tuple[list[Value], list[Value | int]]:
        """The word that each bank reads, and where each way then finds its pixel among those words."""
        config = self.config
        place_bits, way_bits = (config.beat_values - 1).bit_length(), (config.ways - 1).bit_length()
        if config.ways == 1:
            place = delay(m, f"place_{tap}", address[:place_bits], self.latency) if place_bits else 0
            return [address[place_bits:]], [place]
        in_piece, piece = address[: place_bits - way_bits], address[place_bits - way_bits : place_bits]
        beat, section, half = address[place_bits : -1 - way_bits], address[-1 - way_bits : -1], address[-1]
        words = [Cat(beat, (piece ^ bank)[:way_bits], half) for bank in range(config.ways)]
        banks = [(piece ^ Mux(self.read.depthwise, way, section))[:way_bits] for way in range(config.ways)]
        return words, [
            delay(m, f"place_{tap}_way_{way}", Cat(in_piece, bank), self.latency)
            for way, bank in enumerate(banks)
        ]
