"""How the products of one output become a sum: the steps inside the accumulator."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from ..errors import Macc9Error
from .modes import Codes, widen
from .steps import Bounds, Step, Steps, Wrap, bounds_after, bounds_of, run_steps, signed_bits

PLACES = ("start", "product", "window", "tile", "running")

Watch = Callable[[str, int, Codes, Codes], None]
"""Is told a place, the input channel, and the values before and after that place's steps."""


@dataclass(frozen=True, kw_only=True)
class Accumulation:
    """The accumulator begins as ``start`` applied to zero; that is where a bias usually joins.

    ``product`` acts on each product, ``window`` on the sum of one input channel's products, and ``tile``
    on the sum of ``tile_channels`` windows. ``running`` acts on the accumulator each time that a *term*
    has joined it. The terms are the tiles if there are any, else the windows if they have steps, else
    the products.
    """

    start: Steps = ()
    product: Steps = ()
    window: Steps = ()
    tile: Steps = ()
    tile_channels: int = 0
    running: Steps = ()

    def __post_init__(self) -> None:
        if self.tile_channels < bool(self.tile):
            raise Macc9Error(f"expected tiles of at least one channel, found {self.tile_channels}")

    @property
    def places(self) -> dict[str, Steps]:
        return {place: getattr(self, place) for place in PLACES}

    def with_steps(self, change: Callable[[Step], Step]) -> "Accumulation":
        changed = {place: tuple(map(change, steps)) for place, steps in self.places.items()}
        return replace(self, **changed)  # type: ignore[arg-type]

    @property
    def term(self) -> str:
        return "tile" if self.tile_channels else "window" if self.window else "product"

    @property
    def order_matters(self) -> bool:
        """Whether ``running`` could give other bits if it acted only once, on the whole sum."""
        return not all(isinstance(step, Wrap) for step in self.running) or len(self.running) > 1

    @property
    def is_plain(self) -> bool:
        """Whether the result is ``running`` applied once to the start plus the exact products."""
        return not (self.product or self.window or self.tile or self.order_matters)

    def total(self, start: Codes, windows: Iterable[Iterable[Codes]], watch: Watch | None = None) -> Codes:
        """The accumulator at the end. ``windows`` has the products of each input channel in turn."""

        def at(place: str, channel: int, values: Codes) -> Codes:
            result = run_steps(getattr(self, place), values)
            if watch:
                watch(place, channel, values, result)
            return result

        def products() -> Iterator[tuple[int, Iterator[Codes]]]:
            for channel, window in enumerate(windows):
                yield channel, (at("product", channel, product) for product in window)

        def terms() -> Iterator[tuple[int, Codes]]:
            if self.term == "product":
                yield from ((channel, product) for channel, window in products() for product in window)
                return
            tile, channel = None, 0
            for channel, window in products():
                total = at("window", channel, _exact_sum(window))
                if self.term == "window":
                    yield channel, total
                    continue
                tile = total if tile is None else _exact_sum((tile, total))
                if (channel + 1) % self.tile_channels == 0:
                    yield channel, at("tile", channel, tile)
                    tile = None
            if tile is not None:
                yield channel, at("tile", channel, tile)

        accumulator = at("start", 0, start)
        for channel, term in terms():
            accumulator = at("running", channel, _exact_sum((accumulator, term)))
        return accumulator

    def bounds(self, product: Bounds, taps: int, channels: int) -> dict[str, Bounds]:
        """Bounds on what enters each place's steps, and on the ``sum``, given those of one product.

        They also hold for every partial sum on the way.
        """
        found = {"start": (0, 0), "product": product}
        term, terms = bounds_after(self.product, *product), taps * channels
        if self.term != "product":
            found["window"] = _times(term, taps)
            term, terms = bounds_after(self.window, *found["window"]), channels
        if self.term == "tile":
            found["tile"] = _times(term, min(self.tile_channels, channels))
            term, terms = bounds_after(self.tile, *found["tile"]), -(-channels // self.tile_channels)
        total = reached = bounds_after(self.start, 0, 0)
        step, repeats = (_times(term, 1), terms) if self.order_matters else (_times(term, terms), 1)
        for _ in range(repeats):
            reached = min(reached[0], total[0] + step[0]), max(reached[1], total[1] + step[1])
            before, total = total, bounds_after(self.running, *reached)
            if total == before or signed_bits(*total) > _HOPELESS_BITS:
                break
        return found | {"running": reached, "sum": total}


# Running steps that multiply could make a bound grow without end.
_HOPELESS_BITS = 4096


def _times(bounds: Bounds, count: int) -> Bounds:
    return min(bounds[0], 0) * count, max(bounds[1], 0) * count


def _exact_sum(terms: Iterable[Codes]) -> Codes:
    total, reach = None, 0
    for term in terms:
        reach += max(map(abs, bounds_of(term)))
        width = reach.bit_length() + 1
        total = widen(term, width) if total is None else widen(total, width) + widen(term, width)
    assert total is not None
    return total
