"""Faults put into the hardware's own source, each of which the check must catch in the resulting Verilog."""

import inspect
import re
import textwrap
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

from macc9.golden.formats import parse_arithmetic
from macc9.golden.layers import Window
from macc9.hw.circuits import pe
from macc9.hw.circuits.arithmetic import binary32, integer, requantizer
from macc9.hw.circuits.engine.array import PEArray
from macc9.hw.circuits.engine.core import Engine
from macc9.hw.circuits.engine.drain import Drain
from macc9.hw.circuits.engine.finish import Finisher
from macc9.hw.circuits.engine.lines import LineBuffers
from macc9.hw.circuits.engine.passes import PassSequencer
from macc9.hw.circuits.engine.pool import MaxOfNine
from macc9.hw.circuits.engine.quads import QuadPool
from macc9.hw.circuits.engine.results import ResultBuffer
from macc9.hw.circuits.engine.weights import WeightBuffers
from macc9.hw.circuits.engine.window import WindowGenerator
from macc9.hw.spec import EngineConfig
from macc9.hw.verilog import to_verilog
from macc9.sim.engine import build_engine
from macc9.sim.network import no_progress, simulate_engine
from macc9.sim.settings import Settings
from macc9.sim.toolchain import SimulationError
from macc9.sim.toolchain.generated import without_initial_values
from support.cases import seeded_network
from support.engines import ALL_OPTIONS, ICARUS, check, convolution_case, short_exam, with_unit_gain

FLOAT = EngineConfig(pes=1, tile=16, line=64, float_stages=1)
INT8 = EngineConfig(parse_arithmetic("int8<AP_RND_INF,AP_SAT>"), pes=2, tile=16, line=64, finishers=2)
DEEP = replace(INT8, tile=128)
PAIRED = replace(INT8, pes=4, lanes=2, paired=True)
BANKED = replace(PAIRED, pes=8, tile=32, line=128, ways=2, **ALL_OPTIONS)


class Fault(NamedTuple):
    """In ``function``, ``right`` becomes ``wrong``. The failure must contain ``symptom``."""

    config: EngineConfig
    function: object
    right: str
    wrong: str
    symptom: str = "not equal"


CLASSIC = {
    "a dropped tap": Fault(FLOAT, pe.FloatPE.logic, "skip[tap],", "skip[tap] | (tap == 8),"),
    "stale border taps": Fault(FLOAT, WindowGenerator._pad, "< width", "<= width"),
    "an uncleared accumulator": Fault(
        FLOAT, PEArray.elaborate, "tags[sum_latency + 1].role.first_chain", "0"
    ),
}
IN_THE_PE = {
    "a dropped integer tap": Fault(INT8, pe._adder_tree, "middle + right", "middle + right * (index < 2)"),
    "unsigned pixels": Fault(INT8, pe.FixedPE.logic, "pixel *", "pixel.as_unsigned() *"),
    "no room for -128 x -128": Fault(INT8, pe.FixedPE.logic, "product_bits)", "product_bits - 1)"),
    "too few guard bits": Fault(INT8, pe._sum_shape, "aligned_bits + 4", "aligned_bits + 2"),
    "a borrow between paired products": Fault(
        PAIRED, integer.DualMultiplier.elaborate, "both[bits:]", "both[bits:] - ~both[bits - 1]"
    ),
    "taps summed right to left": Fault(FLOAT, pe.FloatPE.logic, "[tap]", "[8 - tap]"),
    "padding multiplied, not skipped": Fault(FLOAT, pe.FloatPE.logic, "skip[tap],", "0,"),
    "a truncating multiplier": Fault(FLOAT, binary32._round, "kept[1:] + round_up", "kept[1:]"),
    "sums that round ties up": Fault(FLOAT, binary32.FloatAdder.logic, "7 + normal[4]", "8"),
    "subnormals flushed to zero": Fault(
        FLOAT, binary32._unpack, "bits[:FRACTION_BITS]", "Mux(normal, bits[:FRACTION_BITS], 0)"
    ),
    "inf - inf is not NaN": Fault(FLOAT, binary32.FloatAdder.logic, "(smaller[1:] == INFINITY)", "0"),
}
IN_THE_DATAPATH = {
    "a bottom border one row late": Fault(INT8, WindowGenerator._pad, "< height", "<= height"),
    "padding with 0, not the zero point": Fault(INT8, WindowGenerator._pad, "], pad_value)", "], 0)"),
    "a stride of 1 between rows": Fault(INT8, WindowGenerator.elaborate, "y + job.stride_y", "y + 1"),
    "dilation ignored": Fault(INT8, PassSequencer.elaborate, "offset + job.dilation_x", "offset + 1"),
    "a transposed kernel": Fault(
        INT8, WeightBuffers._hold_weights, "(index *", "((index // 9 * 9 + index % 3 * 3 + index % 9 // 3) *"
    ),
    "a chain that is not carried": Fault(FLOAT, PEArray._float_sums, "carry.eq(carry)", "carry.eq(0)"),
    "a lane left out": Fault(PAIRED, PEArray._fixed_sums, "sum(terms[1:], terms[0])", "terms[0]"),
    "an unsigned pool": Fault(INT8, MaxOfNine.elaborate, "second > first", "(second & 255) > (first & 255)"),
    "a pool that keeps NaN": Fault(
        FLOAT, MaxOfNine.elaborate, "Const(LOWEST_FLOAT, 32), pixel", "pixel, pixel"
    ),
    "no bias": Fault(INT8, Finisher._requantize, "self.record.bias", "0"),
    "leaky with a float32 0.1": Fault(FLOAT, Finisher._activate, "LEAKY, leaky.o", "LEAKY, rectified"),
    "negative ties rounded up": Fault(INT8, requantizer.rounds_up, "half & (rest | ~negative)", "half"),
    "no saturation from below": Fault(INT8, requantizer.fit, "negative, format.lowest,", "negative, low,"),
}
IN_THE_CONTROL = {
    "a pass that starts without its weights": Fault(
        INT8, WindowGenerator._pace, "& can_multiply", "", "hung"
    ),
    "weights swapped a clock late": Fault(
        INT8,
        PEArray.elaborate,
        "early.first_pixel &",
        "delay_tag(m, early, 1, name='late')[1].first_pixel &",
        "unknown",
    ),
    "lines overwritten while in use": Fault(INT8, LineBuffers.elaborate, "(3), init=2", "(4), init=3"),
    "results overwritten before they leave": Fault(
        DEEP, ResultBuffer.elaborate, "(3), init=2", "(4), init=3"
    ),
    "back-pressure ignored": Fault(DEEP, Drain.elaborate, "depth - latency - 4", "99", "hung"),
    "results never released": Fault(INT8, Drain.elaborate, "release.eq(1)", "release.eq(0)", "hung"),
    "extra beats": Fault(INT8, Drain.elaborate, " & (step == steps_per_beat - 1)", "", "more than"),
    "output that changes under a stall": Fault(
        INT8,
        Engine.elaborate,
        "array.skip.eq(window.skip),",
        "self.o.payload.eq(drain.o.payload * self.o.ready),",
        "changed its output",
    ),
    "output from a register that is never set": Fault(
        INT8, Drain.elaborate, "Cat(beat[len(Cat(outputs)) :], *outputs)", "beat ^ Cat(outputs)", "unknown"
    ),
    "a counter without reset": Fault(
        INT8, Drain.elaborate, "range(steps_per_beat)", "range(steps_per_beat), reset_less=True", "hung"
    ),
}
IN_THE_OPTIONS = {
    "banks written without their skew": Fault(BANKED, LineBuffers._store, "section ^ bank", "bank"),
    "ways that all read one section": Fault(BANKED, LineBuffers._locate, ", way, section", ", 0, section"),
    "a way sent to the wrong pair": Fault(BANKED, PEArray._window, "first + config.paired", "first"),
    "kept sets written over each other": Fault(BANKED, LineBuffers.elaborate, "job.input_beats, 0)", "0, 0)"),
    "kept sets all read from the first": Fault(BANKED, PassSequencer.elaborate, "keeps | reuses", "keeps"),
    "a kept input released too soon": Fault(
        BANKED, PassSequencer.elaborate, "(last_channels | ~reuses)", "1"
    ),
    "a reused input waited for": Fault(BANKED, PassSequencer.elaborate, "kernel & ~reuses", "kernel", "hung"),
    "a quad that does not go back up": Fault(BANKED, WindowGenerator.elaborate, "y - job.stride_y", "y"),
    "a pool that ignores the sign": Fault(
        BANKED, QuadPool._larger, "second.as_signed() > first.as_signed()", "second > first"
    ),
    "a pool that gives half a beat": Fault(
        BANKED, QuadPool._halve, "(half_full | ~tag.quads)", "1", "more than the"
    ),
}
FAULTS = IN_THE_PE | IN_THE_DATAPATH | IN_THE_CONTROL | IN_THE_OPTIONS


def inject(monkeypatch, fault):
    source = textwrap.dedent(inspect.getsource(fault.function))
    assert fault.right in source, "the hardware has changed, and this fault must follow it"
    scope = dict(fault.function.__globals__)
    exec(source.replace(fault.right, fault.wrong), scope)
    monkeypatch.setattr(fault.function, "__code__", scope[fault.function.__name__].__code__)


def icarus_bench(config):
    """RAMs start at zero, as an FPGA's do, so a stale read must be caught by its value and not as an X."""
    text = without_initial_values(to_verilog(Engine(config), name="engine"))
    zeroed = r"\g<0> initial for (integer n = 0; n <= \1; n = n + 1) words[n] = 0;"
    return build_engine(config, ICARUS, verilog=re.sub(r"words \[(\d+):0\];", zeroed, text))


def examine_options(bench):
    rng, config, padded = np.random.default_rng(0), bench.config, Window.square(3, 1, 1)
    depthwise = convolution_case(rng, config, (7, 4, 4), 7, padded, 7)
    check(bench, [depthwise, convolution_case(rng, config, (40, 3, 4), 9, Window())], stall=0.3)
    operation, x = convolution_case(rng, config, (1, 4, 6), 2, padded)
    both_signs = with_unit_gain(replace(operation, weights=np.sign(operation.weights)), 0), np.sign(x)
    check(bench, [(operation, x), both_signs], pooled=True)


def examine(bench):
    if bench.config == BANKED:
        examine_options(bench)
        return
    exam = short_exam(bench.config)
    check(bench, exam)
    # Far more output than input, so that results queue up behind the stalls.
    flood = convolution_case(np.random.default_rng(0), bench.config, (1, 2, 2), 2, Window.square(3, 1, 11))
    check(bench, exam[:1] if bench.config.is_float else [exam[0], flood], stall=0.8)
    if not bench.config.is_float:
        check(bench, [flood], stall=0.9, stalled=("o",))


@pytest.mark.slow
@pytest.mark.parametrize(
    "config", [FLOAT, INT8, DEEP, PAIRED, BANKED], ids=["float", "int8", "deep", "paired", "banked"]
)
def test_without_a_fault_all_is_well(config):
    examine(icarus_bench(config))


@pytest.mark.slow
def test_a_window_without_a_channel_gives_no_unknown_bits():
    """Its partner's weights there are zero, but zero times a word that was never written is X."""
    case = convolution_case(np.random.default_rng(0), BANKED, (3, 4, 4), 3, Window.square(3, 1, 1), 3)
    check(build_engine(BANKED, replace(ICARUS, random_init=True)), [case])


@pytest.mark.parametrize("name", [None, *CLASSIC])
def test_the_verdict_names_the_first_wrong_layer(name, monkeypatch, tmp_path):
    if name is not None:
        inject(monkeypatch, CLASSIC[name])
    layers = "[convolutional] filters=2 size=3 pad=1 activation=leaky"
    network, x = seeded_network(tmp_path, layers, shape=(2, 5, 5))
    result = simulate_engine(network, x, Settings(), no_progress, icarus_bench(FLOAT)).to_json()
    assert result["match"] == (name is None)
    assert name is None or result["first_mismatch"]["layer"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_caught(name, monkeypatch):
    fault = FAULTS[name]
    inject(monkeypatch, fault)
    bench = icarus_bench(fault.config)
    with pytest.raises((AssertionError, SimulationError), match=fault.symptom):
        examine(bench)
