"""The window generator: scans a tile, and gathers nine pixels a clock with their padding."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...spec.command import COORDINATE_BITS
from ...spec.engine import TAPS, EngineConfig
from ..arithmetic import delay, stage
from .layouts import job_layout, join, pass_signature, pixel_shape, tag_layout, tap_layout
from .lines import LineBuffers, line_port

_SCAN_FIELDS = ("height", "width", "output_width", "stride_y", "stride_x", "left", "row_step", "pad_value")


class WindowGenerator(wiring.Component):
    """Starts a pass once its lines, its weights and room for its results are there.

    A pass that has started never stalls, so nothing from here to the result buffer has an enable.
    The next pass can follow without a gap.

    Ports
    -----
    passes : In(pass_signature)
    lines : Out(line_port)
    weights_ready : In(1)
    weights_claim : Out(1)
    results_ready : In(1)
    results_claim : Out(1)
    tag : Out(tag_layout)
        Comes ``latency`` clocks ahead of its window.
    pixels : Out(pixel).array(lanes, 9)
        The window. A tap outside the image, the kernel or the channels holds the job's ``pad_value``.
    skip : Out(9)
        Those taps, which a float sum leaves out.
    """

    latency = LineBuffers.latency + 2

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        super().__init__(
            {
                "passes": In(pass_signature(config)),
                "lines": Out(line_port(config)),
                "weights_ready": In(1),
                "weights_claim": Out(1),
                "results_ready": In(1),
                "results_claim": Out(1),
                "tag": Out(tag_layout(config)),
                "pixels": Out(pixel_shape(config)).array(config.lanes, TAPS),
                "skip": Out(TAPS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, offer, tag = self.config, self.passes, self.tag
        start = self._pace(m)

        job = Signal(job_layout(config, *_SCAN_FIELDS), reset_less=True)
        taps = [Signal(tap_layout(config), name=f"tap_{index}", reset_less=True) for index in range(TAPS)]
        loaded = Signal.like(offer.loaded, reset_less=True)
        ends_lines = Signal()
        half = Signal()
        # Coordinates wrap, so one above or left of the image is large, and fails the same comparison.
        y = Signal(COORDINATE_BITS, reset_less=True)
        x = Signal(COORDINATE_BITS, reset_less=True)
        address = Signal(range(config.line), reset_less=True)
        columns_left = Signal(COORDINATE_BITS, reset_less=True)
        pixels_left = Signal.like(offer.job.pixels, reset_less=True)

        with m.If(start):
            m.d.sync += [job[name].eq(offer.job[name]) for name in job.shape().members]
            m.d.sync += join(taps, offer.taps)
            m.d.sync += [
                loaded.eq(offer.loaded),
                ends_lines.eq(offer.ends_lines),
                half.eq(half ^ ends_lines),
                y.eq(offer.job.first_y),
                x.eq(offer.job.first_x),
                address.eq(offer.job.first_address),
                columns_left.eq(offer.job.first_columns),
                pixels_left.eq(offer.job.pixels),
                tag.valid.eq(1),
                tag.pixel.eq(0),
                tag.first_pixel.eq(1),
                tag.last_pixel.eq(offer.job.pixels == 1),
                tag.role.eq(offer.role),
            ]
        with m.Elif(tag.valid):
            m.d.sync += [
                pixels_left.eq(pixels_left - 1),
                tag.valid.eq(~tag.last_pixel),
                tag.pixel.eq(tag.pixel + 1),
                tag.first_pixel.eq(0),
                tag.last_pixel.eq(pixels_left == 2),
            ]
            with m.If(columns_left == 1):
                m.d.sync += [
                    y.eq(y + job.stride_y),
                    x.eq(job.left),
                    address.eq(address + job.row_step),
                    columns_left.eq(job.output_width),
                ]
            with m.Else():
                m.d.sync += [
                    x.eq(x + job.stride_x),
                    address.eq(address + job.stride_x),
                    columns_left.eq(columns_left - 1),
                ]

        m.d.sync += self.lines.release.eq(tag.valid & tag.last_pixel & ends_lines)
        for index, (tap, port) in enumerate(zip(taps, self.lines.addresses, strict=True)):
            tap_address = Cat((address + tap.offset)[: len(address)], half)
            m.d.comb += port.eq(stage(m, f"address_{index}", tap_address, registered=True))
        self._pad(m, job, taps, loaded, y, x)
        return m

    def _pace(self, m: Module) -> Signal:
        """The pulse that starts a pass."""
        offer, least = self.passes, self.config.min_pass_cycles
        start = Signal()
        wait = Signal(range(max(self.config.tile, least)))
        has_lines = Signal()

        with m.If(start):
            m.d.sync += [
                wait.eq(Mux(offer.job.pixels > least, offer.job.pixels, least) - 2),
                has_lines.eq(~offer.ends_lines),
            ]
        with m.Elif(wait != 0):
            m.d.sync += wait.eq(wait - 1)

        can_read = has_lines | self.lines.ready
        can_multiply = offer.role.pool | self.weights_ready
        can_write = ~offer.role.ends_job | self.results_ready
        m.d.sync += start.eq(~start & (wait == 0) & offer.valid & can_read & can_multiply & can_write)
        m.d.comb += [
            offer.ready.eq(start),
            self.lines.claim.eq(start & ~has_lines),
            self.weights_claim.eq(start & ~offer.role.pool),
            self.results_claim.eq(start & offer.role.ends_job),
        ]
        return start

    def _pad(
        self, m: Module, job: data.View, taps: list[data.View], loaded: Signal, y: Signal, x: Signal
    ) -> None:
        """Replace what the line buffers give for taps that hold no pixel."""
        lanes = self.config.lanes
        height, width = delay(m, "height", job.height, 1), delay(m, "width", job.width, 1)
        in_image = Cat(
            (stage(m, f"y_{index}", (y + tap.dy)[: len(y)], registered=True) < height)
            & (stage(m, f"x_{index}", (x + tap.dx)[: len(x)], registered=True) < width)
            for index, tap in enumerate(taps)
        )
        used = delay(m, "used", Cat(tap.used for tap in taps).replicate(lanes) & loaded, 1)
        real = delay(m, "has_pixel", used & in_image.replicate(lanes), LineBuffers.latency)
        pad_value = delay(m, "pad_value", job.pad_value, self.latency - 1)
        for lane in range(lanes):
            for tap in range(TAPS):
                pixel = Mux(real[lane * TAPS + tap], self.lines.pixels[lane][tap], pad_value)
                pixel = stage(
                    m, f"pixel_{lane}_{tap}", pixel[: pixel_shape(self.config).width], registered=True
                )
                m.d.comb += self.pixels[lane][tap].eq(pixel)
        m.d.sync += self.skip.eq(~real)
