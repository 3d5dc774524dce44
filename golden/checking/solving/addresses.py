"""The ways in which the address of a weight goes wrong, each as a candidate with its words."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...errors import format_count
from ...network import Array
from ..diagnosis.evidence import Evidence
from ..diagnosis.sizes import number_size
from ..replay.datapath import Datapath
from ..wording import format_numbered
from .copies import copied_channels
from .maps import format_map, is_permutation, map_size, rule_of, sentence, usual_maps
from .memory import (
    Candidate,
    Memory,
    filter_sources,
    offsets_of,
    replaced_range,
)
from .sums import Inversion
from .tiling import tile_orders, tile_rules, tile_words

_EVERY_ADDRESS = 300
_MOST_TILES = 32


def _place(memory: Memory, address: int) -> str:
    """In kernels too, where it is a whole number of them."""
    taps = memory.shape[2] * memory.shape[3]
    if taps == 1 or address % taps or memory.channels_last:
        return format_count(address, "weight") + memory.words
    return f"{format_count(address // taps, 'kernel')} ({format_count(address, 'weight')})"


def _by_filter(memory: Memory, rule: Callable[[Array], Array], ending: str) -> str:
    """The rule's effect on whole filters, if it has only that."""
    size = memory.filter_size
    first, last = (rule(np.arange(memory.shape[0]) * size + offset) for offset in (0, size - 1))
    is_whole = (
        not (first % size).any()
        and np.array_equal(last, first + size - 1)
        and first.max() < len(memory.values)
    )
    if not is_whole or np.array_equal(first // size, np.arange(memory.shape[0])):
        return sentence(ending.replace("the address", "the weights' address", 1))
    return sentence(format_map(first // size, "filter", "use{s} the kernels of"), ending)


def _wrapped(end: int, addresses: Array) -> Array:
    return addresses % end


def _wrapped_addresses(inversion: Inversion, memory: Memory) -> Iterator[Candidate]:
    size, taps, first = (
        memory.filter_size,
        memory.shape[2] * memory.shape[3],
        int(inversion.faulty_filters[0]),
    )
    powers = {unit << bit for unit in (1, taps, size) for bit in range(len(memory.values).bit_length())}
    nearby = range(first * size, (first + 1) * size, 1 if size <= _EVERY_ADDRESS else taps)
    for end in sorted({*nearby, *powers} - {0}):
        if (first - 2) * size <= end < (first + 1) * size:
            rule = partial(_wrapped, end)
            bits = 0 if end in powers else math.log2(len(memory.values)) - 4
            yield Candidate(
                partial(_by_filter, memory, rule, f"the address wraps at {_place(memory, end)}"),
                bits,
                memory.reader(rule),
            )


def _with_address_bits(addresses: Array, unit: int, clear: int, flip: int) -> Array:
    whole, rest = np.divmod(addresses, unit)
    return (whole & ~clear ^ flip) * unit + rest


def _address_bits(memory: Memory) -> Iterator[Candidate]:
    taps = memory.shape[2] * memory.shape[3]
    units = {memory.filter_size: "filters", (1 if memory.channels_last else taps): "kernels", 1: "weights"}
    for unit, noun in units.items():
        for bit in range((len(memory.values) // unit - 1).bit_length()):
            value, changes = 1 << bit, {}
            for clear, flip, state in (
                (value, 0, "stuck at 0"),
                (value, value, "stuck at 1"),
                (0, value, "inverted"),
            ):
                changes[clear, flip] = (
                    f"bit {bit} of the address, counted in {noun}{memory.words}, is {state}"
                )
            if 0 < bit < 6:
                changes[0, 2 * value - 1] = (
                    f"each word of {2 * value} {noun}{memory.words} is in reverse order"
                )
            for (clear, flip), words in changes.items():
                rule = partial(_with_address_bits, unit=unit, clear=clear, flip=flip)
                for wraps in (True, False) if flip else (True,):
                    yield Candidate(partial(_by_filter, memory, rule, words), 7, memory.reader(rule, wraps))
                if flip:
                    kept = partial(_inside_or_own, rule, len(memory.values))
                    yield Candidate(partial(_by_filter, memory, kept, words), 7, memory.reader(kept))


def _inside_or_own(rule: Callable[[Array], Array], size: int, addresses: Array) -> Array:
    other = rule(addresses)
    return np.where(other < size, other, addresses)


def _of_channels(weights: Array, sources: Array, filters: Array) -> Array:
    return weights[filters][:, sources]


def _other_channels(datapath: Datapath) -> Iterator[Candidate]:
    """Only maps that use some kernel twice. The others are the same as input channels in another order."""
    for sources, rule in usual_maps(datapath.weights.shape[1]):
        if not is_permutation(sources):
            words = sentence(format_map(sources, "input channel", "use{s} the kernels of"), rule)
            yield Candidate(words, 6, partial(_of_channels, datapath.weights, sources))


def _with_a_tile(weights: Array, rows: Array, back: int, tile: slice, source: int, filters: Array) -> Array:
    own, is_in_tile = weights[filters], np.isin(filters, rows)
    own[is_in_tile, tile] = weights[filters[is_in_tile] - back, source : source + tile.stop - tile.start]
    return own


def _tile_in_words(rows: Array, back: int, tile: slice, source: int) -> str:
    channels = np.arange(tile.start, tile.stop)
    return (
        f"One tile of weights is stale. In {format_numbered('filter', rows)}, the kernels for "
        f"{format_numbered('input channel', channels)} are those for "
        f"{format_numbered('input channel', channels - tile.start + source)}"
        + (f" of {format_numbered('filter', rows - back)}." if back else ".")
    )


def _stale_tiles(inversion: Inversion) -> Iterator[Candidate]:
    """One tile keeps the weights of the tile before it, along either axis."""
    weights, rows = inversion.datapath.weights, inversion.faulty_filters
    depth, height = weights.shape[1], int(np.ptp(rows)) + 1
    for size in (size for size in (2, 4, 8, 16, 32, 64) if depth / _MOST_TILES <= size < depth):
        for start in range(0, depth, size):
            tile = slice(start, min(start + size, depth))
            before = (
                [(0, start - size), (0, 0), (height, start)]
                if start
                else [(height, 0), (height, depth - size)]
            )
            for back, source in dict.fromkeys(before):
                if back <= rows[0]:
                    words, bits = partial(_tile_in_words, rows, back, tile, source), math.log2(depth) + 1
                    yield Candidate(words, bits, partial(_with_a_tile, weights, rows, back, tile, source))


def _in_range(
    memory: Memory, right: Array, other: Callable[[Array], Array], start: int, end: int, filters: Array
) -> Array:
    addresses = memory.addresses(filters)
    return np.where(
        (start <= addresses) & (addresses < end), other(filters), right[filters].reshape(addresses.shape)
    )


def _replacements(
    inversion: Inversion, own: list[Memory], others: list[Memory]
) -> Iterator[tuple[Memory, str, float, Callable[[Array], Array]]]:
    """What may stand in a range of the addresses: its memory, its words, its size and its values."""
    for memory in own:
        if memory.gains is None:
            yield (
                memory,
                "are 0, as if never loaded",
                0,
                replace(memory, values=np.zeros(1)).reader(np.positive),
            )
    for memory in (*own, *others):
        found = offsets_of(inversion, memory) if not (memory.owner and memory.channels_last) else {}
        offsets = {*found.values(), *((0,) if memory.owner else (1, -1) * (not found))}
        for offset in offsets - (set() if memory.owner else {0}):
            distance = f"{_place(memory, abs(offset))} too {'high' if offset > 0 else 'low'}"
            words = f"come from addresses that are {distance}"
            if memory.owner:
                words = f"are those of {memory.owner}" + f", from addresses {distance}" * bool(offset)
            for wraps in (True, False):
                yield (
                    memory,
                    words,
                    number_size(offset) + 3 * bool(memory.owner),
                    memory.reader(partial(np.add, offset), wraps),
                )


def _replaced_ranges(inversion: Inversion, own: list[Memory], others: list[Memory]) -> Iterator[Candidate]:
    right = inversion.datapath.weights
    for memory, words, size, other in _replacements(inversion, own, others):
        yield Candidate(f"The weights {words}.", size, other)
        start, end = replaced_range(inversion, memory, other)
        if 0 < end - start < right.size:
            span = (
                f"From address {start:,} on"
                if end == right.size
                else f"From address {start:,} to {end - 1:,}"
            )
            bits = math.log2(right.size) * ((start > 0) + (end < right.size))
            yield Candidate(
                f"{span}{memory.words}, the weights {words}.",
                size + bits,
                partial(_in_range, memory, right, other, start, end),
            )


def _of_filters(starts: Array, size: int, addresses: Array) -> Array:
    """The addresses if the filters, of ``size`` weights, began at ``starts``."""
    return starts[addresses // size] + addresses % size


def _other_stride(inversion: Inversion, memory: Memory) -> Iterator[Candidate]:
    size = memory.filter_size
    found = {
        offset // number
        for number, offset in offsets_of(inversion, memory).items()
        if number and offset % number == 0
    }
    for more in {*found, *(-size % word for word in (4, 8, 16, 32, 64))} - {0}:
        words = f"Filters are read {size + more:,} weights apart, but stored {size:,} apart{memory.words}."
        for wraps in (True, False):
            yield Candidate(
                words,
                number_size(more),
                memory.reader(partial(_of_filters, np.arange(memory.shape[0]) * (size + more), size), wraps),
            )
        if more > 0:
            padded = np.pad(memory.values.reshape(-1, size), [(0, 0), (0, more)]).ravel()
            words = (
                f"Filters are stored {size + more:,} weights apart, but read {size:,} apart{memory.words}."
            )
            yield Candidate(
                words, number_size(more), replace(memory, values=padded).reader(lambda addresses: addresses)
            )


def _other_filters(evidence: Evidence, inversion: Inversion, memory: Memory) -> Iterator[Candidate]:
    size, is_faulty = memory.filter_size, np.isin(np.arange(memory.shape[0]), inversion.faulty_filters)
    may_take_bias = not memory.owner and memory.gains is None and copied_channels(evidence) is None
    for with_bias in (False, True) if may_take_bias and inversion.datapath.bias_in_sums.any() else (False,):
        if (sources := filter_sources(inversion, memory, with_bias)) is None or np.array_equal(
            sources, np.arange(len(sources))
        ):
            continue
        owner = f" of {memory.owner}" * bool(memory.owner)
        words = format_map(sources, "filter", "use{s} the kernels" + " and biases" * with_bias + " of", owner)
        read = memory.reader(partial(_of_filters, sources * size, size))
        weights = partial(_where_faulty, is_faulty, read, inversion.datapath.weights)
        bits = map_size(sources) + 1 + 4 * bool(owner)
        yield Candidate(
            sentence(words, "" if owner else rule_of(sources)), bits, weights, sources if with_bias else None
        )


def _where_faulty(is_faulty: Array, other: Callable[[Array], Array], right: Array, filters: Array) -> Array:
    return np.where(is_faulty[filters, None], other(filters), right[filters].reshape(len(filters), -1))


def _tiled(memory: Memory) -> Iterator[Candidate]:
    for tile, order in tile_orders(memory.shape):
        for hardware_tiles, rule, is_padded in tile_rules(memory.shape, tile, order):
            tiled, plain = f"in tiles, as {tile_words(tile, order)}", "[filter][channel][tap]"
            words = (
                f"The weights are read {tiled}, but stored as {plain}."
                if hardware_tiles
                else f"The weights are stored {tiled}, but read as {plain}."
            )
            for wraps in (True, False) if is_padded and hardware_tiles else (False,):
                yield Candidate(words, 8, memory.reader(rule, wraps))


def address_rules(
    evidence: Evidence, inversion: Inversion, own: list[Memory], others: list[Memory]
) -> Iterator[Candidate]:
    """``own`` are the ways to store the layer's weights, and ``others`` the weights of layers near it."""
    for memory in own:
        yield from _wrapped_addresses(inversion, memory)
        yield from _address_bits(memory)
        yield from _other_stride(inversion, memory)
    for memory in (*own, *others):
        yield from () if memory.channels_last else _other_filters(evidence, inversion, memory)
    yield from _other_channels(inversion.datapath)
    yield from _stale_tiles(inversion)
    yield from _replaced_ranges(inversion, own, others)
    for memory in own:
        if not memory.channels_last and 2 * len(inversion.faulty_filters) >= memory.shape[0]:
            yield from _tiled(memory)
