"""Which array of one dump stands beside which of another."""

import math
import re
from collections.abc import Collection, Mapping

from ..dumps import Dump
from ..errors import Macc9Error
from .result import Result
from .wording import format_names

# These causes stay true of integers that should have been decoded first.
_TRUE_OF_CODES = ("scale", "unwritten", "truncated")


def pair_layers(first: Dump, second: Dump, theirs: Collection[str]) -> dict[str, str]:
    """Layers of the same name; failing that, the only ones, or those of the same number."""
    if pairs := {name: name for name in first.layers if name in theirs}:
        return pairs
    if all(layer.tensor is None for layer in first.layers.values()):
        is_empty = second.length_fault is not None and second.length_fault.kind == "empty"
        if is_empty or len(theirs) == len(first.layers) == 1:
            return dict(zip(first.layers, theirs, strict=False))
        ours, others = _by_number(first.layers), _by_number(theirs)
        if pairs := {name: others[number] for number, name in ours.items() if number in others}:
            _refuse_other_counting(first, second, pairs)
            return pairs
    hint = ". --model tells which layers a joined file holds" if 1 in (len(first.layers), len(theirs)) else ""
    raise Macc9Error(
        f"expected a layer in common, found {format_names(first.layers)} in {first.source} "
        f"and {format_names(theirs)} in {second.source}{hint}"
    )


def _by_number(names: Collection[str]) -> dict[int, str]:
    numbered = {int(found[0]): name for name in names if len(found := re.findall(r"[0-9]{1,9}", name)) == 1}
    return numbered if len(numbered) == len(names) else {}


def _refuse_other_counting(first: Dump, second: Dump, pairs: Mapping[str, str]) -> None:
    """``conv1`` need not be ``layer_01``. Other sizes are a fault only where the names count alike."""
    for name, other in pairs.items():
        if other not in second.layers or ("conv" in name.lower()) == ("conv" in other.lower()):
            continue
        size, other_size = math.prod(first.layers[name].shape), math.prod(second.layers[other].shape)
        if size != other_size:
            raise Macc9Error(
                f"{second.source}: expected {size:,} values in {other}, as in {name} of {first.source}, "
                f"found {other_size:,}. The two may count layers differently: give --model"
            )


def notes_on_pairs(first: Dump, second: Dump, pairs: Mapping[str, str]) -> list[str]:
    renamed = [f"{other} with {name}" for name, other in pairs.items() if name != other]
    notes = [f"Paired by number: {format_names(renamed)}."] if len(renamed) > 1 else []
    for dump, paired in ((first, pairs.keys()), (second, pairs.values())):
        if names := [name for name in dump.layers if name not in paired]:
            notes.append(f"Not compared, since only {dump.source} has them: {format_names(names)}.")
    return notes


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
