"""The bridge, between a master that behaves as the core does and a port that behaves as LiteDRAM's does."""

import random
from collections import deque

import pytest
from litedram.common import LiteDRAMNativePort
from litedram.frontend.adapter import LiteDRAMNativePortConverter
from litex.gen import LiteXModule, passive, run_simulation
from litex.soc.interconnect.axi import RESP_DECERR, RESP_OKAY, AXIInterface

from macc9.hw.litex.bridge import NativeBridge

ORIGIN, SIZE = 0x4000_0000, 1024


class Bench(LiteXModule):
    def __init__(self, width):
        self.rng = random.Random(width)
        self.memory = bytearray(self.rng.randbytes(SIZE))
        self.bus, self.port = AXIInterface(data_width=64, id_width=2), LiteDRAMNativePort("both", 12, width)
        near = self.port
        if width < 64:
            near = LiteDRAMNativePort("both", 10, 64)
            self.converter = LiteDRAMNativePortConverter(near, self.port)
        self.bridge = NativeBridge(self.bus, near, origin=ORIGIN, size=SIZE)
        self.beats, self.answers = [], []

    @passive
    def dram(self):
        """It keeps the order, pauses as for a refresh, and never waits for data or for room."""
        port, size, commands, current = self.port, self.port.data_width // 8, deque(), None
        for clock in range(3000):
            if (yield port.cmd.valid) and (yield port.cmd.ready):
                commands.append((clock + 3, (yield port.cmd.we), (yield port.cmd.addr) * size))
            if (yield port.wdata.ready):
                assert (yield port.wdata.valid), "a command came before its data"
                data, enables = (yield port.wdata.data).to_bytes(size, "little"), (yield port.wdata.we)
                for at in (at for at in range(size) if enables >> at & 1):
                    self.memory[current + at] = data[at]
            assert (yield port.rdata.ready) or not (yield port.rdata.valid), "a word was lost"
            is_due = bool(commands) and commands[0][0] <= clock and clock % 100 >= 30
            _, writes, current = commands.popleft() if is_due else (0, 0, 0)
            yield port.wdata.ready.eq(is_due and writes)
            yield port.rdata.valid.eq(is_due and not writes)
            yield port.rdata.data.eq(int.from_bytes(self.memory[current : current + size], "little"))
            yield port.cmd.ready.eq(self.rng.random() < 0.8)
            yield
        raise TimeoutError("the bridge hangs")

    @passive
    def listen(self):
        r, b = self.bus.r, self.bus.b
        while True:
            if (yield r.valid):
                self.beats.append(((yield r.id), (yield r.resp), (yield r.last), (yield r.data)))
            if (yield b.valid):
                self.answers.append(((yield b.resp), bytes(self.memory)))
            yield

    def send(self, channel, payloads):
        for payload in payloads:
            for name, value in {**payload, "valid": 1}.items():
                yield getattr(channel, name).eq(value)
            yield
            while not (yield channel.ready):
                yield
            yield channel.valid.eq(0)
            if self.rng.random() < 0.2:
                yield

    def run(self, reads, writes):
        """``reads`` are pairs of an address and a number of beats, and ``writes`` of an address and bytes."""
        beats = [
            {"data": int.from_bytes(data[at : at + 8], "little"), "strb": 255, "last": at + 8 == len(data)}
            for _, data in writes
            for at in range(0, len(data), 8)
        ]

        def wait():
            while len(self.beats) < sum(count for _, count in reads) or len(self.answers) < len(writes):
                yield
            yield from [None] * 5

        ar = [{"addr": at, "len": count - 1, "id": n % 4} for n, (at, count) in enumerate(reads)]
        aw = [{"addr": at, "len": len(data) // 8 - 1} for at, data in writes]
        senders = [self.send(self.bus.ar, ar), self.send(self.bus.aw, aw), self.send(self.bus.w, beats)]
        run_simulation(self, [self.dram(), self.listen(), *senders, wait()])


@pytest.mark.parametrize("width", [32, 64, 128, 256])
def test_bursts_of_every_alignment_move_their_own_bytes(width):
    bench = Bench(width)
    spans = [(0, 16), (1, 15), (3, 1), (2, 1), (1, 2), (5, 6), (0, 16), (0, 16), (6, 3)]
    reads = [(ORIGIN + 128 * (n % 4) + 8 * first, count) for n, (first, count) in enumerate(spans)]
    writes = [(at + SIZE // 2, bench.rng.randbytes(8 * count)) for at, count in reads]
    expected = bytearray(bench.memory)
    bench.run(reads, writes)

    assert bench.beats == [
        (
            n % 4,
            RESP_OKAY,
            beat == count - 1,
            int.from_bytes(expected[at - ORIGIN + 8 * beat :][:8], "little"),
        )
        for n, (at, count) in enumerate(reads)
        for beat in range(count)
    ]
    for (at, data), (resp, memory_when_answered) in zip(writes, bench.answers, strict=True):
        assert resp == RESP_OKAY and memory_when_answered[at - ORIGIN :].startswith(data)
        expected[at - ORIGIN : at - ORIGIN + len(data)] = data
    assert bench.memory == expected


def test_a_burst_outside_the_dram_is_refused_and_writes_nothing():
    bench = Bench(128)
    before = bytes(bench.memory)
    bench.run([(ORIGIN - 128, 2), (ORIGIN, 1)], [(ORIGIN + SIZE, bytes(24))])
    assert [beat[1] for beat in bench.beats] == [RESP_DECERR, RESP_DECERR, RESP_OKAY]
    assert bench.answers == [(RESP_DECERR, before)]
