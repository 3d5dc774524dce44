"""The line buffers: input rows, copied once for each tap so that any nine pixels can be read at once."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...spec.engine import TAPS, EngineConfig
from ..arithmetic import delay, stage
from .layouts import job_layout, pixel_shape
from .ram import BlockRam


def line_port(config: EngineConfig) -> wiring.Signature:
    """The reading side of the line buffers, as the reader sees it.

    ``ready`` says that a half is loaded that nobody has claimed. ``claim`` takes it, and ``release``
    gives the oldest claimed half back. ``pixels[lane][tap]`` follows ``addresses[tap]``, whose top
    bit picks the half, by ``LineBuffers.latency`` clocks.
    """
    return wiring.Signature(
        {
            "ready": In(1),
            "claim": Out(1),
            "release": Out(1),
            "addresses": Out(range(2 * config.line)).array(TAPS),
            "pixels": In(pixel_shape(config)).array(config.lanes, TAPS),
        }
    )


class LineBuffers(wiring.Component):
    """Two halves, one loading while the other is read.

    A half holds the lines of one channel in all nine buffers of a lane or, for a 1x1 kernel, of
    another channel in each buffer.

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
                "jobs": In(stream.Signature(job_layout(config, "pointwise", "channels", "input_beats"))),
                "i": In(stream.Signature(config.beat_bits)),
                "read": In(line_port(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self.config
        half_beats = config.beats(config.line)
        buffers = config.lanes * TAPS
        job = self.jobs.payload

        loading = Signal()
        half = Signal()
        beat = Signal(range(half_beats))
        last_beat = Signal.like(beat)
        channels_left = Signal.like(job.channels)
        last_channel = Signal()
        pointwise = Signal()
        targets = Signal(buffers)
        first_targets = Mux(pointwise, 1, (1 << TAPS) - 1)
        free_halves = Signal(range(3), init=2)
        unclaimed_halves = Signal(range(3))

        taken = self.i.valid & self.i.ready
        ends_channel = beat == last_beat
        ends_half = taken & ends_channel & (last_channel | targets[-1])
        m.d.comb += [
            self.jobs.ready.eq(~loading),
            self.i.ready.eq(loading & (free_halves != 0)),
            self.read.ready.eq(unclaimed_halves != 0),
        ]
        m.d.sync += [
            free_halves.eq(free_halves + self.read.release - ends_half),
            unclaimed_halves.eq(unclaimed_halves + ends_half - self.read.claim),
            half.eq(half ^ ends_half),
        ]
        with m.If(~loading):
            m.d.sync += [
                loading.eq(self.jobs.valid),
                last_beat.eq(job.input_beats - 1),
                channels_left.eq(job.channels),
                last_channel.eq(job.channels == 1),
                pointwise.eq(job.pointwise),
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

        written = stage(m, "write_enables", Mux(taken, targets, 0), registered=True)
        write_address = stage(m, "write_address", Cat(beat, half), registered=True)
        write_data = stage(m, "write_data", self.i.payload, registered=True)
        place_bits = (config.beat_values - 1).bit_length()
        for tap, address in enumerate(self.read.addresses):
            place = delay(m, f"place_{tap}", address[:place_bits], self.latency) if place_bits else 0
            for lane in range(config.lanes):
                m.submodules[f"buffer_{lane}_{tap}"] = buffer = BlockRam(config.beat_bits, 2 * half_beats)
                word = stage(m, f"word_{lane}_{tap}", buffer.read_data, registered=True)
                m.d.comb += [
                    buffer.write_enable.eq(written[lane * TAPS + tap]),
                    buffer.write_address.eq(write_address),
                    buffer.write_data.eq(write_data),
                    buffer.read_address.eq(address[place_bits:]),
                    self.read.pixels[lane][tap].eq(word.word_select(place, config.value_bits)),
                ]
        return m
