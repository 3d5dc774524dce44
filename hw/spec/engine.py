"""What is fixed when an engine is built, and the sizes that follow from it."""

from dataclasses import dataclass

from ...golden.errors import Macc9Error
from ...golden.formats import FLOAT32, Arithmetic, FixedFormat, Float32
from ...golden.formats.steps import signed_bits
from .units import COUNT_BITS, TABLE_BITS, TABLE_ENTRIES, Unit, Units

__all__ = ["TAPS", "EngineConfig", "require_adder_tree"]

TAPS = 9
QUAD = 4
"""Pixels in a window of the pool on the way out."""
DEPTHWISE, KEEP_INPUT, OUTPUT_POOL = "depthwise", "keep-input", "output-pool"
"""The names of ``ways``, ``keeps_input`` and ``output_pool`` in a list of units."""
MAX_PES = 256
MAX_PAIRED_BITS = 8
MAX_BUFFER = 1 << 16
# Clocks that the state machines take to prepare the taps of a pass, and to change to its weights.
TAP_WALK = 12
WEIGHT_SWAP = 6
# Up to two jobs are loading, one is computing and two are leaving.
QUEUED_JOBS = 5


def require_adder_tree(arithmetic: Arithmetic) -> None:
    """Refuse formats that an adder tree cannot compute exactly."""
    if not arithmetic.is_signed:
        raise Macc9Error(
            f"the hardware multiplies signed numbers, so {arithmetic} cannot be built. "
            "Choose a signed format that is one bit wider"
        )
    if arithmetic.order_matters:
        raise Macc9Error(
            f"the hardware sums with an adder tree, but the result of accumulator {arithmetic.accumulator} "
            "depends on the order of the sum. Give --acc-format the modes AP_TRN,AP_WRAP or AP_RND,AP_WRAP"
        )


def _storage_bits(bits: int) -> int:
    return max(8, 1 << (bits - 1).bit_length())


@dataclass(frozen=True)
class EngineConfig:
    """The build-time parameters of an engine.

    Parameters
    ----------
    arithmetic
        The number formats.
    pes
        Nine-way processing elements in the array.
    lanes
        PEs that share one filter, each on its own input channel. Fixed point only.
    tile
        Output pixels that the accumulators of one filter hold.
    line
        Input values that each half of a line buffer holds.
    beat_bits
        Width of the data streams.
    finishers
        Output values that get their bias and activation in one clock.
    finisher_dsps
        How many of the finishers may multiply in DSP blocks; the others use logic. By default, all.
    paired
        Whether neighbouring filters share their multipliers, two products in each. Up to 8 bits.
    float_stages
        Registers in each float multiplier and adder.
    output
        The format of a convolution's outputs, where it is not that of its inputs. It may be unsigned.
    output_pool
        Whether a 2x2 max pool can be done on a convolution's way out.
    ways
        Channels that each lane reads at once in a depthwise layer or a pool.
    keeps_input
        Whether a tile's input can stay in the line buffers for one block of filters after another.
    units
        The optional units for the steps of imported models. Those of the mover matter only in an accelerator.
    tables_in_logic
        Whether synthesis must keep their tables out of block RAM.
    """

    arithmetic: Float32 | Arithmetic = FLOAT32
    pes: int = 8
    lanes: int = 1
    tile: int = 1024
    line: int = 2048
    beat_bits: int = 64
    finishers: int = 1
    finisher_dsps: int | None = None
    paired: bool = False
    float_stages: int = 2
    output: FixedFormat | None = None
    output_pool: bool = False
    ways: int = 1
    keeps_input: bool = False
    units: Units = frozenset()
    tables_in_logic: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.pes <= MAX_PES:
            raise Macc9Error(f"expected 1 to {MAX_PES} PEs, found {self.pes}")
        if self.lanes < 1 or self.pes % self.lanes or self.lanes > self.filters:
            raise Macc9Error(
                f"expected lanes that divide the {self.pes} PEs and leave as many filters, found {self.lanes}"
            )
        if self.float_stages not in (1, 2, 3):
            raise Macc9Error(f"expected 1 to 3 float stages, found {self.float_stages}")
        self._check_power_of_two("beat_bits", 32, 1024)
        self._check_power_of_two("tile", 2 * self.beat_values, MAX_BUFFER)
        self._check_power_of_two("line", 2 * self.beat_values, MAX_BUFFER)
        self._check_power_of_two("finishers", 1, self.beat_values)
        if self.output_pool and (self.beat_values < 2 or self.tile < QUAD * self.beat_values):
            raise Macc9Error("a pool on the way out needs two values in a beat, and four beats in a tile")
        if isinstance(self.arithmetic, Arithmetic):
            require_adder_tree(self.arithmetic)
        elif self.lanes > 1:
            raise Macc9Error(f"float32 sums channels in order, so expected 1 lane, found {self.lanes}")
        if self.paired and (self.filters % 2 or max(self.value_bits, self.weight_bits) > MAX_PAIRED_BITS):
            raise Macc9Error(
                "paired multipliers need an even number of filters and at most 8 bits, "
                f"found {self.filters} filters of {self.arithmetic}"
            )
        self._check_ways()
        for unit in sorted(self.units - self.possible_units):
            raise Macc9Error(f"the unit {unit} cannot be built for {self.arithmetic}")

    @property
    def possible_units(self) -> Units:
        if isinstance(self.arithmetic, Float32):
            return frozenset()
        bits, sum_bits = self.arithmetic.data.bits, self.arithmetic.accumulator.bits
        is_allowed = {
            Unit.FLOAT_MULTIPLIER: self.value_bits <= 16,
            Unit.TABLE: self.value_bits == TABLE_BITS,
            Unit.TABLE_SUM: self.value_bits == TABLE_BITS,
            Unit.UNSIGNED: bits == self.value_bits and self.output is None,
            Unit.LARGE_POOL: sum_bits >= bits,
            Unit.AVERAGE_POOL: sum_bits >= bits + 2 * COUNT_BITS,
        }
        return frozenset(unit for unit in Unit if is_allowed.get(unit, True))

    @property
    def unit_names(self) -> list[str]:
        """All that is optional in this build, as ``--units`` names it."""
        options = {DEPTHWISE: self.ways > 1, KEEP_INPUT: self.keeps_input, OUTPUT_POOL: self.output_pool}
        return [*(str(unit) for unit in Unit if unit in self.units), *filter(options.get, options)]

    @property
    def table_beats(self) -> int:
        return self.beats(TABLE_ENTRIES)

    def _check_ways(self) -> None:
        self._check_power_of_two("ways", 1, min(self.beat_values, self.beats(self.line) // 2))
        if self.windows > self.filters:
            raise Macc9Error(
                f"expected a filter for each of {self.lanes} lanes times {self.ways} ways, "
                f"found {self.filters} filters"
            )
        if self.ways > 1 and self.paired and self.lanes == 1:
            raise Macc9Error(f"a pair of PEs shares its pixels, so {self.ways} ways need more than 1 lane")

    def _check_power_of_two(self, name: str, least: int, most: int) -> None:
        value = getattr(self, name)
        if not least <= value <= most or value & (value - 1):
            raise Macc9Error(f"expected {name} to be a power of two from {least} to {most}, found {value}")

    def describe(self) -> str:
        units = f", units {','.join(self.unit_names)}" if self.unit_names else ""
        return f"{self.pes} PEs ({self.multipliers} multipliers), {self.arithmetic}{units}"

    @property
    def is_float(self) -> bool:
        return isinstance(self.arithmetic, Float32)

    @property
    def multipliers(self) -> int:
        """Products a clock, at best."""
        return self.pes * TAPS

    @property
    def filters(self) -> int:
        """Output channels that one job can compute."""
        return self.pes // self.lanes

    @property
    def windows(self) -> int:
        """Channels that a depthwise job computes at once. Window ``n`` is a way of lane ``n % lanes``."""
        return self.lanes * self.ways

    @property
    def value_bits(self) -> int:
        """Bits that a pixel takes in a beat."""
        if isinstance(self.arithmetic, Float32):
            return 32
        return _storage_bits(
            max(self.arithmetic.data.bits, signed_bits(*(self.output or self.arithmetic.data).limits))
        )

    @property
    def weight_bits(self) -> int:
        """Bits that a weight takes in a beat."""
        return 32 if isinstance(self.arithmetic, Float32) else _storage_bits(self.arithmetic.weights.bits)

    @property
    def beat_values(self) -> int:
        return self.beat_bits // self.value_bits

    def beats(self, values: int) -> int:
        """Beats that hold so many pixels."""
        return -(-values // self.beat_values)

    @property
    def pass_beats(self) -> int:
        """Beats that hold the weights of one pass."""
        return -(-self.multipliers * self.weight_bits // self.beat_bits)

    @property
    def min_pass_cycles(self) -> int:
        """Clocks between the starts of two passes, at least: a pixel's sum must be back in memory first."""
        return (1 + TAPS) * self.float_stages + 3 if self.is_float else 8

    def shortest_pass(self, *, weights: bool) -> int:
        """Clocks that a pass takes however small its tile is. A pool has no ``weights`` to wait for."""
        return max(self.min_pass_cycles, TAP_WALK, self.pass_beats + WEIGHT_SWAP if weights else 0)
