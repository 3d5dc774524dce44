"""Which array of one dump stands beside which of another."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping

from ..dumps import Dump
from ..dumps.naming import is_a_kind, is_named_like_a_layer, name_key, numbered, some_of
from ..errors import Macc9Error
from ..network import Network
from .coverage import doubts_on_dump, gaps
from .result import Result

# These causes stay true of integers that should have been decoded first.
_TRUE_OF_CODES = ("scale", "unwritten", "truncated")


def pair_layers(first: Dump, second: Dump, theirs: Collection[str]) -> dict[str, str]:
    """Arrays of the same name. With no model, then those of the same words, and of the same number."""
    ours = first.layers
    pairs = {name: name for name in ours if name in theirs}
    if all(layer.tensor is None for layer in ours.values()):
        for key in (name_key, lambda name: numbered(name) if is_named_like_a_layer(name) else None):
            left, right = _unique(ours.keys() - pairs, key), _unique(set(theirs) - set(pairs.values()), key)
            pairs |= {name: right[found] for found, name in left.items() if found in right}
        pairs = pairs or _by_number(ours, theirs)
        is_empty = second.length_fault is not None and second.length_fault.kind == "empty"
        are_picked = first.options.layers and all(map(is_named_like_a_layer, (*ours, *theirs)))
        if not pairs and (is_empty or (len(ours) == len(theirs) == 1 and not are_picked)):
            return dict(zip(ours, theirs, strict=False))
        _refuse_other_counting(first, second, pairs)
    if pairs:
        return {name: pairs[name] for name in ours if name in pairs}
    hint = ". --model tells which layers a joined file holds" if 1 in (len(ours), len(theirs)) else ""
    raise Macc9Error(
        f"expected a layer in common, found {some_of(ours)} in {first.source} "
        f"and {some_of(theirs)} in {second.source}{hint}"
    )


def _by_number(ours: Collection[str], theirs: Collection[str]) -> dict[str, str]:
    """Only where each dump has one count for all its layers, unlike conv1 and pool1."""
    left, right = (_unique(names, _number) for names in (ours, theirs))
    if len(left) + len(right) < sum(_number(name) is not None for name in (*ours, *theirs)):
        return {}
    pairs = {name: right[number] for number, name in left.items() if number in right}
    kinds = (
        {one.kind for name in pair if (one := numbered(name))} - {None, "layer"} for pair in pairs.items()
    )
    if any(len(pair) > 1 for pair in kinds):
        return {}
    for lone, others in ((ours, theirs), (theirs, ours)):
        # A run_0.bin with the values of the first array may be a joined dump that was cut short.
        is_unnamed = len(lone) == 1 < len(others) and not is_named_like_a_layer(*lone)
        if is_unnamed and next(iter(others)) in (*pairs, *pairs.values()):
            return {}
    return pairs


def _number(name: str) -> int | None:
    return found.number if (found := numbered(name)) else None


def _unique(names: Collection[str], key: Callable[[str], object]) -> dict[object, str]:
    counts = Counter(map(key, names))
    return {key(name): name for name in names if key(name) is not None and counts[key(name)] == 1}


def _refuse_other_counting(first: Dump, second: Dump, pairs: Mapping[str, str]) -> None:
    """``conv1`` need not be ``layer_01``, nor ``layer_1``. Sizes and leftovers show another counting."""
    renamed = {name: other for name, other in pairs.items() if name != other and other in second.layers}
    for name, other in renamed.items():
        size, other_size = math.prod(first.layers[name].shape), math.prod(second.layers[other].shape)
        if size != other_size and ("conv" in name.lower()) != ("conv" in other.lower()):
            raise Macc9Error(
                f"{second.source}: expected {size:,} values in {other}, as in {name} of {first.source}, "
                f"found {other_size:,}. The two may count layers differently: give --model"
            )
    alone = [
        [name for name in dump.layers if name not in paired and is_named_like_a_layer(name)]
        for dump, paired in ((first, pairs.keys()), (second, set(pairs.values())))
    ]
    if renamed and all(alone):
        raise Macc9Error(
            f"only {first.source} has {some_of(alone[0])}, and only {second.source} has {some_of(alone[1])}. "
            "The two may count layers differently: give --model"
        )


def unpaired(first: Dump, second: Dump, pairs: Mapping[str, str]) -> tuple[list[str], list[str]]:
    paired = set(pairs.values())
    return (
        [name for name in (*first.layers, *first.extras) if name not in pairs and name not in second.extras],
        [
            name
            for name in (*second.layers, *second.extras)
            if name not in paired and name not in first.extras
        ],
    )


def doubts_on_pairs(
    first: Dump, second: Dump, pairs: Mapping[str, str], network: Network | None
) -> Iterator[str]:
    """Why a match of ``pairs`` is no pass: a layer that one dump has, and that the other should have too."""
    ours, theirs = unpaired(first, second, pairs)
    for name in pairs:
        if not network and not first.layers[name].found:
            yield f"{name} is empty in both {first.source} and {second.source}, so nothing of it was checked"
    yield from doubts_on_dump(first, network)
    yield from doubts_on_dump(second, network)
    if network:
        ours, theirs = [], [layer.name for layer in gaps(network, first.layers) if layer.name in theirs]
    elif not first.options.layers:
        layers = _layers_among(first, second, pairs)
        ours = [] if second.scope.is_whole else [name for name in ours if name in layers]
        theirs = [name for name in theirs if name in layers]
    if first.scope.is_whole and len(first.layers) == 1 and not first.options.layers:
        theirs = []
    for names, owner, other in ((ours, first, second), (theirs, second, first)):
        if names:
            yield (
                f"{owner.source} has {some_of(names)}, for which {other.source} has no array. The other "
                "values match. To compare only those, list them with --layers"
                + ("" if network else ", or give --model")
            )


def _layers_among(first: Dump, second: Dump, pairs: Mapping[str, str]) -> set[str]:
    """Those of the unpaired arrays that seem to be layers, where there is no model to tell."""
    ours, theirs = unpaired(first, second, pairs)
    # Beside out0 and out1, out2 is a layer too.
    kinds = {found.kind for name in (*pairs, *pairs.values()) if (found := numbered(name))}
    layers = {name for name in (*ours, *theirs) if (one := numbered(name)) and (one.kind or None in kinds)}
    # Two of one size may be one layer with a mistyped name.
    sizes = {second.layers[name].found for name in theirs}
    layers |= {name for name in ours if first.layers[name].found in sizes}
    # A run that stops loses the last tensor, whatever its name.
    name, last = list(first.layers.items())[-1]
    is_tensor = (first.scope.is_whole or len(last.shape) > 1) and "." not in name
    return layers | set(filter(is_a_kind, (*ours, *theirs))) | ({name} if is_tensor else set())


def notes_on_pairs(pairs: Mapping[str, str]) -> list[str]:
    renamed = [f"{other} with {name}" for name, other in pairs.items() if name != other]
    return [f"Paired {some_of(renamed)}."] if len(renamed) > 1 else []


def refuse_codes_beside_reals(result: Result, *dumps: Dump) -> None:
    """With no model, nothing says what a code is worth, so such a pair would get a false cause."""
    if result.first_mismatch is None or result.first_mismatch.cause in _TRUE_OF_CODES:
        return
    reals, codes = sorted(dumps, key=_holds_codes)
    if _holds_codes(codes) and any((layer.values % 1 > 0).any() for layer in reals.layers.values()):
        raise Macc9Error(
            f"{codes.source}: expected real values as in {reals.source}, found integers. Give their binary "
            "point with --fraction-bits, or the quantised model with --model, or dump with `golden --codes`"
        )


def _holds_codes(dump: Dump) -> bool:
    storages = [layer.storage for layer in dump.layers.values()]
    return bool(storages) and all(one.is_integer and one.fraction_bits is None for one in storages)
