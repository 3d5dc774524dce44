"""Checking descriptors and handing out their parts."""

from itertools import pairwise

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...spec import command_bits
from ...spec.accelerator import AcceleratorConfig
from ...spec.descriptor import (
    ADDRESS_BITS,
    CHECKSUM_SEED,
    FIRST_COMMAND_WORD,
    HEADER,
    KIND_BITS,
    MAX_SLACK,
    STORED_TRANSFER,
    TRANSFER_WORDS,
    Kind,
    built_kinds,
    descriptor_words,
    mover_layout,
)
from ..arithmetic import stage
from .buffers import BEATS, fires
from .bursts import TRANSFERS

__all__ = ["Sequencer"]


class Sequencer(wiring.Component):
    """Takes a descriptor in a clock a word and six more, and runs as far ahead as the queues allow.

    It waits for ``drained`` before and after any job of the mover. At a barrier it waits for that too, or
    until no more jobs are unfinished than the barrier's slack. It stops for good at a descriptor that
    fails a check, and hands out no part of it.

    Members
    -------
    i : In(BEATS)
        Descriptors.
    drained : In(1)
        Every transfer handed out has finished.
    fetched : In(1)
        Every read has. The mover can then load tables, while the engine finishes its last jobs.
    stored : In(1)
        The outputs of one more job are in memory.
    input, weights, output : Out(TRANSFERS)
    jobs : Out(stream.Signature(command_bits(config.engine)))
    kind : Out(KIND_BITS)
    mover_command : Out(mover_layout(config))
    layer : Out(16)
        These three are of the latest descriptor handed out.
    position : Out(ADDRESS_BITS)
        Descriptors handed out.
    idle : Out(1)
    damaged, wrong_build, unknown_kind : Out(1)
    """

    def __init__(self, config: AcceleratorConfig) -> None:
        self._config = config
        super().__init__(
            {
                "i": In(BEATS),
                "drained": In(1),
                "fetched": In(1),
                "stored": In(1),
                **dict.fromkeys(("input", "weights", "output"), Out(TRANSFERS)),
                "jobs": Out(stream.Signature(command_bits(config.engine))),
                "kind": Out(KIND_BITS),
                "mover_command": Out(mover_layout(config)),
                "layer": Out(16),
                "position": Out(ADDRESS_BITS),
                **dict.fromkeys(("idle", "damaged", "wrong_build", "unknown_kind"), Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        length = descriptor_words(self._config)
        words = [Signal(64, name=f"word_{n}", reset_less=True) for n in range(length)]
        checksum = Signal(64, init=CHECKSUM_SEED)
        collected = Signal(range(length))
        must_drain = Signal()
        unfinished = Signal(range(MAX_SLACK + 1))
        is_clear = Signal()

        header = stage(m, "header", HEADER(words[0]))
        command = Cat(words[FIRST_COMMAND_WORD:-1])
        transfers = (self.input, self.weights, self.output)
        m.d.comb += self.jobs.payload.eq(command)
        for number, port in enumerate(transfers):
            stored = STORED_TRANSFER(Cat(words[1 + number * TRANSFER_WORDS :][:TRANSFER_WORDS]))
            m.d.comb += [port.payload[name].eq(stored[name]) for name, _ in STORED_TRANSFER]
        for port in (*transfers, self.jobs):
            with m.If(port.ready):
                m.d.sync += port.valid.eq(0)

        # A beat is registered before it enters the chain of words, whose enable has a thousand loads.
        arrived = Signal()
        beat = Signal(64, reset_less=True)
        m.d.sync += [arrived.eq(self.i.valid & self.i.ready), beat.eq(self.i.payload)]
        with m.If(arrived):
            m.d.sync += [word.eq(later) for word, later in pairwise([*words, beat])]
            m.d.sync += checksum.eq((checksum ^ beat).rotate_left(1))

        # The queues hold fewer jobs than this can count.
        finishes = self.stored & (self.kind == Kind.ENGINE)
        may_start = self.drained | (is_clear & ~must_drain)
        if Kind.LOAD_TABLES in built_kinds(self._config):
            finishes |= self.stored & (self.kind == Kind.LOAD_TABLES)
            is_early = (header.kind == Kind.LOAD_TABLES) & (self.kind == Kind.ENGINE)
            may_start |= stage(m, "loads_tables_early", is_early & self.fetched, registered=True)
        m.d.sync += [
            unfinished.eq(unfinished + fires(self.jobs) - finishes),
            must_drain.eq((header.kind != Kind.ENGINE) | (self.kind != Kind.ENGINE)),
            is_clear.eq(~header.barrier | (header.slack.any() & (unfinished <= header.slack))),
        ]

        with m.FSM():
            with m.State("COLLECT"):
                m.d.comb += [self.i.ready.eq(1), self.idle.eq(collected == 0)]
                with m.If(self.i.valid):
                    m.d.sync += collected.eq(collected + 1)
                    with m.If(collected == length - 1):
                        m.next = "LAST_WORD"
            with m.State("LAST_WORD"):
                m.d.sync += collected.eq(0)
                m.next = "CHECK"
            with m.State("CHECK"):
                m.d.sync += [
                    self.damaged.eq(checksum.any()),
                    self.wrong_build.eq(header.signature != self._config.signature),
                    self.unknown_kind.eq(~header.kind.matches(*map(int, built_kinds(self._config)))),
                    checksum.eq(CHECKSUM_SEED),
                ]
                m.next = "WAIT"
            with m.State("WAIT"):
                sound = ~(self.damaged | self.wrong_build | self.unknown_kind)
                with m.If(sound & may_start):
                    m.next = "HAND_OUT"
            with m.State("HAND_OUT"):
                m.d.sync += [port.valid.eq(1) for port in transfers]
                m.d.sync += [
                    self.jobs.valid.eq(header.kind == Kind.ENGINE),
                    self.kind.eq(header.kind),
                    self.mover_command.eq(command),
                    self.layer.eq(header.layer),
                    self.position.eq(self.position + 1),
                ]
                m.next = "TAKEN"
            with m.State("TAKEN"):
                with m.If(~Cat(port.valid for port in (*transfers, self.jobs)).any()):
                    m.next = "COLLECT"
        return m
