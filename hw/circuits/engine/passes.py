"""The pass sequencer: walks a job's channels and kernel, nine taps at a time."""

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...spec.engine import TAPS, EngineConfig
from ...spec.units import Unit
from .layouts import job_flag, job_layout, join, pass_signature, tap_layout


class PassSequencer(wiring.Component):
    """Prepares the next pass, one tap a clock, while the present one runs.

    Ports
    -----
    jobs : In(stream)
        A job is taken with its last pass.
    o : Out(pass_signature)
    """

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        super().__init__({"jobs": In(stream.Signature(job_layout(config))), "o": Out(pass_signature(config))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, job, o = self.config, self.jobs.payload, self.o
        chained = job.chained if config.is_float else Const(0)

        channels_left = Signal.like(job.channels)
        channels_at_once = Mux(job.pointwise, config.lanes * TAPS, config.lanes)
        first_channels = Signal()
        last_channels = Signal()
        starts_kernel = Signal()
        tap = Signal(tap_layout(config))
        row_offset = Signal.like(tap.offset)
        rows_left = Signal.like(job.kernel_height)
        columns_left = Signal.like(job.kernel_width)
        taps_walked = Signal(range(TAPS))
        set_start = Signal.like(tap.offset)
        keeps, reuses = job_flag(job, "keep_input"), job_flag(job, "reuse_input")
        ends_kernel = job.pointwise | ~tap.used

        m.d.sync += [
            last_channels.eq((channels_left <= channels_at_once) | job_flag(job, "depthwise")),
            o.loaded.eq(
                Cat(
                    Mux(job.pointwise, channels_left > buffer, channels_left > buffer // TAPS)
                    for buffer in range(config.lanes * TAPS)
                )
            ),
        ]
        m.d.comb += [
            o.job.eq(job),
            o.claims_lines.eq(starts_kernel & ~reuses),
            o.releases_lines.eq(ends_kernel & ~keeps & (last_channels | ~reuses)),
            o.role.pool.eq(job.pool),
            o.role.ends_job.eq(ends_kernel & last_channels),
        ]
        if Unit.AVERAGE_POOL in config.units:
            m.d.comb += o.role.average.eq(job.average)
        if config.is_float:
            m.d.comb += [
                o.role.starts_chain.eq(starts_kernel & (first_channels | ~chained)),
                o.role.ends_chain.eq(ends_kernel & (last_channels | ~chained)),
                o.role.first_chain.eq(first_channels | chained),
            ]
        else:
            m.d.comb += [
                o.role.starts_chain.eq(1),
                o.role.ends_chain.eq(1),
                o.role.first_chain.eq(first_channels & starts_kernel),
            ]

        with m.FSM():
            with m.State("JOB"):
                m.d.sync += [channels_left.eq(job.channels), first_channels.eq(1), set_start.eq(0)]
                with m.If(self.jobs.valid):
                    m.next = "KERNEL"

            with m.State("KERNEL"):
                m.d.sync += [
                    starts_kernel.eq(1),
                    tap.eq(tap.shape().const({"used": 1})),
                    tap.offset.eq(set_start),
                    row_offset.eq(set_start + job.tap_row_step),
                    rows_left.eq(job.kernel_height),
                    columns_left.eq(job.kernel_width),
                ]
                m.next = "WALK"

            with m.State("WALK"):
                m.d.sync += join(o.taps, [*o.taps[1:], tap])
                with m.If(~job.pointwise & (columns_left == 1)):
                    m.d.sync += [
                        tap.dy.eq(tap.dy + job.dilation_y),
                        tap.dx.eq(0),
                        tap.offset.eq(row_offset),
                        tap.used.eq(tap.used & (rows_left != 1)),
                        row_offset.eq(row_offset + job.tap_row_step),
                        rows_left.eq(rows_left - 1),
                        columns_left.eq(job.kernel_width),
                    ]
                with m.Elif(~job.pointwise):
                    m.d.sync += [
                        tap.dx.eq(tap.dx + job.dilation_x),
                        tap.offset.eq(tap.offset + job.dilation_x),
                        columns_left.eq(columns_left - 1),
                    ]
                m.d.sync += taps_walked.eq(taps_walked + 1)
                with m.If(taps_walked == TAPS - 1):
                    m.d.sync += taps_walked.eq(0)
                    m.next = "OFFER"

            with m.State("OFFER"):
                m.d.comb += o.valid.eq(1)
                with m.If(o.ready & o.role.ends_job):
                    m.next = "DONE"
                with m.Elif(o.ready & ends_kernel):
                    m.d.sync += [channels_left.eq(channels_left - channels_at_once), first_channels.eq(0)]
                    with m.If(keeps | reuses):
                        values = job.input_beats.shift_left((config.beat_values - 1).bit_length())
                        m.d.sync += set_start.eq(set_start + values)
                    m.next = "KERNEL"
                with m.Elif(o.ready):
                    m.d.sync += starts_kernel.eq(0)
                    m.next = "WALK"

            with m.State("DONE"):
                m.d.comb += self.jobs.ready.eq(1)
                m.next = "JOB"
        return m
