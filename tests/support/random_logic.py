"""Random Amaranth logic, and its outputs in Amaranth's simulator and in a simulator of its Verilog."""

import operator
import random

from amaranth import Array, Cat, Const, Module, Mux, Shape, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from macc9.hw.verilog import to_verilog

BINARY = ["add", "sub", "mul", "and_", "or_", "xor", "add", "sub", "eq", "ne", "lt", "le", "gt", "ge"]
STRUCT = data.StructLayout({"a": signed(3), "inner": data.StructLayout({"b": 1, "c": signed(4)}), "d": 2})
INPUTS = [1, 1, 2, 3, 8, 33, signed(1), signed(2), signed(5), signed(8), signed(35), STRUCT]


class RandomLogic(wiring.Component):
    """Each output is a wire or a register that a few random statements assign."""

    def __init__(self, seed, outputs):
        self.seed = seed
        rng = random.Random(seed)
        shapes = [Shape(rng.choice([1, 2, 5, 9, 20, 70]), rng.random() < 0.5) for _ in range(outputs)]
        super().__init__(
            {f"i{n}": In(shape) for n, shape in enumerate(INPUTS)}
            | {f"o{n}": Out(STRUCT if n % 5 == 0 else shape) for n, shape in enumerate(shapes)}
        )
        self.inputs, self.outputs = (
            [Signal.cast(getattr(self, name)) for name in self.signature.members if name[0] == letter]
            for letter in "io"
        )

    def elaborate(self, platform):
        m = Module()
        self.rng = random.Random(self.seed)
        # Ports are declared unsigned, and these copies are not.
        copies = [Signal(shape, name=f"copy{n}") for n, shape in enumerate(INPUTS)]
        m.d.comb += [copy.eq(source) for copy, source in zip(copies, self.inputs, strict=True)]
        fields = [copies[-1].a, copies[-1].inner.c, copies[-1].d]
        self.leaves = [*self.inputs, *map(Signal.cast, copies), *fields]
        for index, output in enumerate(self.outputs):
            domain = m.d["comb" if index % 3 else "sync"]
            domain += output.eq(self.value(4))
            if index % 2:
                self.statement(m, domain, output, 2)
        return m

    def value(self, depth):
        rng = self.rng
        if depth == 0 or rng.random() < 0.1:
            return rng.choice(self.leaves) if rng.random() < 0.85 else Const(rng.randint(-9, 20))
        a = self.value(depth - 1)
        start = rng.choice([0, rng.randint(0, len(a))])

        def another():
            return self.value(depth - 1)

        def small():
            return another()[: rng.randint(0, 3)]

        def binary():
            return getattr(operator, rng.choice(BINARY))(a, another())

        forms = [
            *[binary] * 9,
            lambda: ~a,
            lambda: -a,
            lambda: rng.choice([a.any, a.all, a.xor, a.bool])(),
            lambda: a.as_signed() if len(a) else a,
            a.as_unsigned,
            lambda: a[start : rng.randint(start, len(a))],
            lambda: a[: rng.randint(0, len(a))],
            lambda: Cat(a, another()),
            lambda: a[:2].replicate(3),
            lambda: a << small(),
            lambda: a >> small(),
            lambda: a.shift_left(rng.randint(-4, 4)),
            lambda: rng.choice([operator.mod, operator.floordiv])(a.as_unsigned(), 4),
            lambda: Mux(another(), a, another()),
            lambda: Signal.cast(Array([a, *(another() for _ in range(rng.randint(1, 3)))])[small()]),
            lambda: Cat(a).bit_select(small(), rng.randint(1, 4)),
            lambda: rng.choice(self.leaves[:-3]).word_select(small(), rng.randint(1, 4)),
            lambda: Cat(a, Const(0, 3))[:3].matches("1-0", 3),
        ]
        return rng.choice(forms)()[:150] if len(a) > 100 else rng.choice(forms)()

    def statement(self, m, domain, signal, depth):
        rng = self.rng
        kind = rng.choice(["if", "switch", "assign"]) if depth else "assign"
        if kind == "assign":
            cut = rng.randint(0, len(signal))
            low, high, index = signal[:cut], signal[cut:], self.value(1)[:2]
            targets = [
                signal,
                low,
                high,
                Cat(high, low),
                signal.word_select(index, 3),
                Array([low, high])[index],
            ]
            domain += rng.choice(targets).eq(self.value(2))
            return
        if kind == "if":
            branches = [
                lambda: m.If(self.value(2).as_unsigned()),
                lambda: m.Elif(self.value(1).as_unsigned()),
                m.Else,
            ]
            for branch in branches[: rng.randint(1, 3)]:
                with branch():
                    self.statement(m, domain, signal, depth - 1)
            return
        with m.Switch(Cat(self.value(2), Const(0, 2))[:2]):
            for patterns in rng.sample([(0,), (1,), (1, 2), (3,), ("1-",)], 3):
                with m.Case(*patterns):
                    self.statement(m, domain, signal, depth - 1)
            if rng.random() < 0.5:
                with m.Default():
                    self.statement(m, domain, signal, depth - 1)


def random_rows(logic, count):
    rng = random.Random(logic.seed)
    ends = [0, 1, -1, -2]
    return [
        [rng.choice([*ends, *[rng.getrandbits(40)] * 6]) % (1 << len(each)) for each in logic.inputs]
        for _ in range(count)
    ]


def amaranth_outputs(logic, rows):
    """The outputs after a clock with each row of inputs."""
    found = []

    async def bench(context):
        for row in rows:
            for signal, number in zip(logic.inputs, row, strict=True):
                context.set(signal, number)
            await context.tick()
            found.append([context.get(each) % (1 << len(each)) for each in logic.outputs])

    simulator = Simulator(logic)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return found


def verilog_with_bench(logic, rows):
    """It prints the same, a line for each row, in hexadecimal."""
    ports = [*logic.inputs, *logic.outputs]
    lines = [
        "module bench; reg clk = 0;",
        *(f"{'reg' if each.name[0] == 'i' else 'wire'} [{len(each) - 1}:0] {each.name};" for each in ports),
        f"unit unit(.clk(clk), .rst(1'b0), {', '.join(f'.{each.name}({each.name})' for each in ports)});",
        "task step; begin #1 clk = 1; #1 clk = 0;",
        *(f'$write("%h ", {each.name});' for each in logic.outputs),
        "$display; end endtask initial begin",
    ]
    for row in rows:
        lines += [f"{each.name} = 40'd{number};" for each, number in zip(logic.inputs, row, strict=True)]
        lines.append("step;")
    return to_verilog(logic, name="unit") + "\n".join(lines) + " end endmodule\n"
