"""Seeded random datapaths in plain NumPy. Nothing here comes from macc9, so it can judge ``macc9 infer``."""

from dataclasses import dataclass, field

import numpy as np

MODES = {"floor": 8, "up": 6, "even": 2, "away": 2, "zero": 2, "down": 0.3, "inward": 0.3}


def shifted(values, bits, mode):
    """Divide by ``2**bits``, where ``bits`` may be an array."""
    unit = 2 ** np.asarray(bits, np.int64)
    below, rest = np.divmod(values, unit)
    if mode in ("floor", "zero"):
        return below + ((rest > 0) & (values < 0) & (mode == "zero"))
    tie_up = {"up": True, "down": False, "even": below % 2 == 1, "away": values > 0, "inward": values < 0}[
        mode
    ]
    return below + ((2 * rest > unit) | ((2 * rest == unit) & tie_up))


def limited(values, bits, how):
    half = 2 ** (bits - 1)
    if how == "wrap":
        return (values + half) % (2 * half) - half
    low, high = {
        "saturate": (-half, half - 1),
        "symmetric": (1 - half, half - 1),
        "unsigned": (0, 2 * half - 1),
    }[how]
    return np.clip(values, low, high)


@dataclass
class Design:
    """``choices`` says what was drawn. The shifts are set on a third input, so outputs fill their range."""

    seed: int
    choices: dict = field(default_factory=dict)

    def __post_init__(self):
        self.random = np.random.default_rng([self.seed, 0])
        self._draw_shapes()
        self._draw_numbers()
        self._draw_steps()

    def __getattr__(self, name):
        return self.__dict__["choices"].get(name)

    def _pick(self, name, options):
        """``options`` is a list, or maps each option to its weight."""
        weights = np.array(list(options.values()) if isinstance(options, dict) else [1] * len(options), float)
        self.choices[name] = list(options)[self.random.choice(len(options), p=weights / weights.sum())]
        return self.choices[name]

    def _draw_shapes(self):
        kind = self._pick("kind", {"conv": 8, "depthwise": 1, "connected": 1})
        channels = self._pick("channels", [1, 3, 4, 8, 12, 16, 32] if kind == "conv" else [8, 16, 32])
        side = self._pick("side", [10, 12, 14, 16, 20] if kind != "connected" else [2, 3, 4])
        size = self._pick(
            "size", {3: 6, 1: kind == "conv" and channels > 3, 5: 1.5} if kind != "connected" else [side]
        )
        filters = self._pick(
            "filters", {"conv": [3, 4, 8, 16], "depthwise": [channels], "connected": [64, 128, 256]}[kind]
        )
        stride = self._pick("stride", {1: 4, 2: kind != "connected"})
        self._pick(
            "padding",
            [(0, 0)]
            if kind == "connected" or size == 1
            else {(0, 0): 2, (size // 2,) * 2: 5, (size // 2 - 1, size // 2): 4 * (stride - 1)},
        )
        self._pick("pool", {False: 4, True: kind != "connected" and stride == 1})
        self.weight_shape = (filters, 1 if kind == "depthwise" else channels, size, size)

    def _draw_numbers(self):
        bits = self._pick("bits", {8: 6, 12: 1, 16: 3})
        self._pick("unsigned_input", {False: 3, True: 2 * (bits == 8)})
        self._pick("zero_points", {False: 6, True: 1.5 * (bits == 8)})
        self.choices["input_zero"] = (
            int(self.random.integers(-30, 31)) + 128 * self.unsigned_input if self.zero_points else 0
        )
        self.choices["output_zero"] = int(self.random.integers(-40, 41)) if self.zero_points else 0
        weight_bits = self._pick("weight_bits", {8: 2, bits: 3} if bits > 8 else [8])
        weights = self.random.normal(0, 2**weight_bits / 7, self.weight_shape)
        self.weights = limited(np.rint(weights).astype(np.int64), weight_bits, "symmetric")
        self.multipliers = self.extra = None
        if top := self._pick("multiplier_bits", {0: 7, 7: 1, 15: 1, 31: bits == 8}):
            self.multipliers = self.random.integers(2 ** (top - 1), 2**top, self.filters)
        if self._pick("filter_shifts", {False: 2, True: (1.5 if top else 0.1) * (self.kind != "connected")}):
            self.extra = self.random.integers(0, 3, self.filters)[:, None, None]

    def _draw_steps(self):
        depth, bits, pick = self.weight_shape[1], self.bits, self._pick
        mode = pick("mode", MODES)
        sums = self._products(self.input(2)).sum(axis=(0, 1))
        self.choices["out_bits"] = out_bits = bits
        # About one design in two has a few outputs that overflow.
        gain = int(np.log2(sums.std() * self.random.uniform(2.5, 9)) + 0.5) - (out_bits - 1)
        self.choices["gain"] = gain = max(gain, 2)
        place = pick(
            "place", {None: 6, "product": 1.5, "window": 1.2 * (depth > 1), "tile": 1.2 * (depth >= 8)}
        )
        self.choices["inner"] = inner = int(self.random.integers(max(gain - 5, 1), gain + 1)) if place else 0
        pick("inner_mode", {mode: 1} if self.random.random() < 0.6 else MODES)
        pick("tile", [n for n in (2, 3, 4, 8, 16) if n < depth] if place == "tile" else [0])
        tight = int(np.log2(sums.std() * 2.2)) + 2 - inner
        how = pick("accumulator", {None: 7, "wrap": 0.7, "saturate": 0.7, "running": 1})
        self.choices["acc_bits"] = tight if how else 0
        where = pick("bias_place", {None: 1, "start": 5, "sum": 2, "after": 3})
        room = max((out_bits - 3) if where == "after" else (gain + out_bits - 3 - inner), 3)
        self.choices["bias_left"] = left = pick(
            "bias_left", {0: 3, int(self.random.integers(1, max(room - 3, 2))): 2, -2: 0.3}
        )
        self.bias = (
            self.random.integers(-(2 ** (room - left)), 2 ** (room - left), self.filters) if where else None
        )
        self.choices["shift"] = gain - inner + self.multiplier_bits
        pick("two_shifts", {False: 2, True: self.multiplier_bits == 31})
        activation = pick("activation", {None: 3, "relu": 3, "relu6": 1, "leaky": 4})
        slopes = [
            (1, 3),
            (1, 4),
            (1, 2),
            (13, 7),
            (26, 8),
            (25, 8),
            (3, 5),
            (102, 10),
            (205, 11),
            (3276, 15),
            (6554, 16),
            (41, 12),
            (51, 8),
        ]
        pick(
            "slope",
            [*slopes, *((int(self.random.integers(3, 60)), 8) for _ in range(3))]
            if activation == "leaky"
            else [None],
        )
        pick("slope_mode", {mode: 1, "floor": 1.0} if mode != "floor" else {"floor": 5, "zero": 1})
        pick(
            "activation_place",
            {
                "before": where != "after" and self.multiplier_bits != 31,
                "after": 1.5,
                "last": 0.4 * (not self.zero_points),
            },
        )
        pick(
            "overflow",
            {
                "saturate": 6,
                "symmetric": 1,
                "wrap": 2 * (not self.zero_points),
                "unsigned": 3 * (activation == "relu" and not self.zero_points),
            },
        )

    def input(self, number):
        random, top = np.random.default_rng([self.seed, number + 1]), 2 ** (self.bits - 1)
        shape = (self.channels, self.side, self.side)
        if self.unsigned_input:
            return random.integers(0, 256, shape).astype(np.uint8)
        values = limited(np.rint(random.normal(self.input_zero, top / 3.5, shape)), self.bits, "saturate")
        return values.astype(np.int8 if self.bits == 8 else np.int16)

    def _products(self, x):
        """By channel, tap, filter, row and column."""
        padded = np.pad(x.astype(np.int64) - self.input_zero, [(0, 0), self.padding, self.padding])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (self.size,) * 2, axis=(1, 2))
        windows = windows[:, :: self.stride, :: self.stride]
        if self.kind == "depthwise":
            products = np.einsum("fyxij,fcij->cijfyx", windows, self.weights)
        else:
            products = np.einsum("cyxij,fcij->cijfyx", windows, self.weights)
        return products.reshape(len(products), -1, *products.shape[3:])

    def _activated(self, values, place, scale=0):
        if self.activation_place != place or not self.activation:
            return values
        if self.activation == "leaky":
            return np.where(
                values < 0, shifted(values * self.slope[0], self.slope[1], self.slope_mode), values
            )
        return np.clip(values, 0, (6 << self.bits - 4) * 2**scale if self.activation == "relu6" else None)

    def output(self, x):
        products = self._products(x)
        terms = (
            products.reshape(-1, *products.shape[2:])
            if self.place in (None, "product")
            else products.sum(axis=1)
        )
        if self.tile:
            terms = np.array(
                [terms[first : first + self.tile].sum(axis=0) for first in range(0, len(terms), self.tile)]
            )
        terms = shifted(terms, self.inner, self.inner_mode)
        bias = 0 if self.bias is None else self.bias[:, None, None]
        bias = bias * 2**self.bias_left if self.bias_left >= 0 else bias // 2**-self.bias_left
        total = bias if self.bias_place == "start" else 0
        for term in terms:
            total = (
                limited(total + term, self.acc_bits, "saturate")
                if self.accumulator == "running"
                else total + term
            )
        if self.accumulator in ("wrap", "saturate"):
            total = limited(total, self.acc_bits, self.accumulator)
        total = total + bias * (self.bias_place == "sum")
        if self.multipliers is not None:
            total = total * self.multipliers[:, None, None]
        shift = self.shift + (0 if self.extra is None else self.extra)
        total = self._activated(total, "before", shift)
        if self.two_shifts:
            total, shift = shifted(total, 31, "up"), shift - 31
        values = shifted(total, shift, self.mode) + bias * (self.bias_place == "after")
        values = limited(self._activated(values, "after") + self.output_zero, self.bits, self.overflow)
        values = self._activated(values, "last")
        if self.pool:
            rows = values.shape[1] // 2
            values = values[:, : 2 * rows, : 2 * rows].reshape(-1, rows, 2, rows, 2).max(axis=(2, 4))
        values = values.astype(f"{'u' * (self.overflow == 'unsigned')}int{8 if self.bits == 8 else 16}")
        return values.ravel() if self.kind == "connected" else values

    def arrays(self):
        """The keywords of ``infer``, for the first input."""
        x = self.input(0)
        weights = self.weights.reshape(self.filters, -1) if self.kind == "connected" else self.weights
        return {
            "input": x,
            "weights": weights,
            "bias": self.bias,
            "multipliers": self.multipliers,
            "dump": self.output(x),
        }
