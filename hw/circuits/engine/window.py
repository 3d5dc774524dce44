"""The window generator: scans a tile, and gathers nine pixels a clock with their padding."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...spec.command import COORDINATE_BITS
from ...spec.engine import TAPS, EngineConfig
from ..arithmetic import delay, stage
from .layouts import job_layout, join, pass_signature, pixel_shape, tag_layout, tap_layout
from .lines import LineBuffers, line_port

_SCAN_FIELDS = ("height", "width", "output_width", "stride_y", "stride_x", "left", "row_step", "pad_value")
_OPTIONAL_FIELDS = ("depthwise", "quads", "down_step")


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
    pixels : Out(pixel).array(windows, 9)
        The windows. A tap outside the image, the kernel or the channels holds the job's ``pad_value``.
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
                "pixels": Out(pixel_shape(config)).array(config.windows, TAPS),
                "skip": Out(TAPS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, offer, tag = self.config, self.passes, self.tag
        start = self._pace(m)

        job = Signal(job_layout(config, *_SCAN_FIELDS, *_OPTIONAL_FIELDS), reset_less=True)
        taps = [Signal(tap_layout(config), name=f"tap_{index}", reset_less=True) for index in range(TAPS)]
        loaded = Signal.like(offer.loaded, reset_less=True)
        releases = Signal()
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
                releases.eq(offer.releases_lines),
                half.eq(half ^ releases),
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
            if "quads" in job.shape().members:
                # From the right of a quad: down to its second row, or up to the next quad.
                with m.Elif(job.quads & tag.pixel[0]):
                    up = tag.pixel[1]
                    m.d.sync += [
                        y.eq(Mux(up, y - job.stride_y, y + job.stride_y)),
                        x.eq(Mux(up, x + job.stride_x, x - job.stride_x)),
                        address.eq(Mux(up, address - job.down_step, address + job.down_step)),
                        columns_left.eq(columns_left - 1),
                    ]
            with m.Else():
                m.d.sync += [
                    x.eq(x + job.stride_x),
                    address.eq(address + job.stride_x),
                    columns_left.eq(columns_left - 1),
                ]

        m.d.sync += self.lines.release.eq(tag.valid & tag.last_pixel & releases)
        for index, (tap, port) in enumerate(zip(taps, self.lines.addresses, strict=True)):
            tap_address = Cat((address + tap.offset)[: len(address)], half)
            m.d.comb += port.eq(stage(m, f"address_{index}", tap_address, registered=True))
        if config.ways > 1:
            m.d.sync += self.lines.depthwise.eq(job.depthwise)
        self._pad(m, job, taps, loaded, self._filled_windows(m, start), y, x)
        return m

    def _pace(self, m: Module) -> Signal:
        """The pulse that starts a pass."""
        offer, least = self.passes, self.config.min_pass_cycles
        start = Signal()
        wait = Signal(range(max(self.config.tile, least)))

        with m.If(start):
            m.d.sync += wait.eq(Mux(offer.job.pixels > least, offer.job.pixels, least) - 2)
        with m.Elif(wait != 0):
            m.d.sync += wait.eq(wait - 1)

        can_read = ~offer.claims_lines | self.lines.ready
        can_multiply = offer.role.pool | self.weights_ready
        can_write = ~offer.role.ends_job | self.results_ready
        m.d.sync += start.eq(~start & (wait == 0) & offer.valid & can_read & can_multiply & can_write)
        m.d.comb += [
            offer.ready.eq(start),
            self.lines.claim.eq(start & offer.claims_lines),
            self.weights_claim.eq(start & ~offer.role.pool),
            self.results_claim.eq(start & offer.role.ends_job),
        ]
        return start

    def _filled_windows(self, m: Module, start: Signal) -> Value:
        """A bit for each window, in time with its pixels: a depthwise job may have fewer channels."""
        config, job = self.config, self.passes.job
        if config.ways == 1:
            return Const(-1, config.windows)
        filled = Signal(config.windows, reset_less=True)
        with m.If(start):
            m.d.sync += filled.eq(Cat(~job.depthwise | (job.filters > n) for n in range(config.windows)))
        return delay(m, "filled", filled, self.latency - 1)

    def _pad(
        self,
        m: Module,
        job: data.View,
        taps: list[data.View],
        loaded: Signal,
        filled: Value,
        y: Signal,
        x: Signal,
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
        for index, (read, window) in enumerate(zip(self.lines.pixels, self.pixels, strict=True)):
            for tap in range(TAPS):
                has_pixel = real[index % lanes * TAPS + tap]
                pixel = Mux(has_pixel if index < lanes else has_pixel & filled[index], read[tap], pad_value)
                pixel = pixel[: pixel_shape(self.config).width]
                m.d.comb += window[tap].eq(stage(m, f"pixel_{index}_{tap}", pixel, registered=True))
        m.d.sync += self.skip.eq(~real)
