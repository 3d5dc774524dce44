"""Logs: lines of one shape, which ``--line`` gives or which the lines make plain by themselves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from ...errors import Macc9Error, shorten
from ...network import Array
from ..contents import Contents, Grid
from ..naming import is_named_like_a_layer, some_of
from .text.chunks import Chunk, read_chunks
from .text.grammar import Grammar, Rows
from .text.lines import Line, lines
from .text.matching import Matcher, Matches
from .text.memory import Memory
from .text.patterns import (
    ADDRESS_NAMES,
    AXIS_NAMES,
    Field,
    Pattern,
    as_flag,
    axis_order,
    in_memory_order,
    unplaced_advice,
)
from .text.proposals import lane_stem, propose
from .text.tokens import Piece

MAX_NAMES = 1000


@dataclass(kw_only=True)
class Log(Grammar):
    """Every line must have the shape of ``pattern``."""

    pattern: Pattern

    def __post_init__(self) -> None:
        fields = self.pattern.fields
        self._matcher = Matcher(self.pattern, allows_prompt=isinstance(self, ChosenLines))
        self.text.value_line = self._matcher.expression
        self._values = [n for n, one in enumerate(fields) if one.role in ("value", "values")]
        self._has_lists = len(self._values) > 1 or fields[self._values[0]].role == "values"
        axes = {AXIS_NAMES[one.role]: n for n, one in enumerate(fields) if one.role in AXIS_NAMES}
        self._indices = [n for n, one in enumerate(fields) if one.role == "index"]
        self._indices += in_memory_order(axes, self.text.file.options)
        self.axis_order = axis_order(fields[number].role for number in self._indices)
        self._layer = next((n for n, one in enumerate(fields) if one.role == "layer"), None)
        self.radix = self.radix or _stated(fields, self._values)
        self.index_radix = self.index_radix or _stated(fields, self._indices)
        self.may_count_bytes = bool(ADDRESS_NAMES.search(self.pattern.text))
        self.index_advice = unplaced_advice(self.pattern.text) if self.pattern.text else ""

    def split(self, chunk: Chunk) -> Iterator[Rows]:
        found = self._matcher.match(chunk)
        if len(found.others):
            self.meet(found)
        for number in (*self._values, *self._indices):
            if (is_empty := found.ends[number] == found.starts[number]).any():
                line = found.line(found.rows[is_empty.argmax()])
                raise self.text.error(line, f"a number as the {self.pattern.fields[number].role}")
        for name, own in self._arrays(found):
            values = own.numbers(self._values) if self._has_lists else own.field(self._values[0])
            indices = [own.field(number) for number in self._indices]
            firsts = np.searchsorted(values.starts, own.starts[self._values[0]]) if indices else None
            yield Rows(values, indices, firsts, name)

    def _arrays(self, found: Matches) -> Iterator[tuple[str, Matches]]:
        """The name of each array, and its own lines."""
        if self._layer is None:
            yield "", found
            return
        groups: list[tuple[int, bytes, Array]] = []
        for rows, characters in found.field(self._layer).by_length():
            names = characters.view(f"S{characters.shape[1]}").reshape(-1)
            distinct = names[:1] if (names == names[0]).all() else np.unique(names)
            if len(groups) + len(distinct) > MAX_NAMES:
                raise self.text.error(found.line(found.rows[0]), f"lines of at most {MAX_NAMES:,} arrays")
            groups += [(own[0], name, own) for name in distinct for own in [rows[names == name]]]
        for _, name, own in sorted(groups, key=itemgetter(0)):
            yield "layer_" * name.isdigit() + name[:200].decode(errors="replace"), found.of(own)

    def meet(self, found: Matches) -> None:
        advice = f"To read only the lines of one shape, give {self.pattern.flag}" * bool(self.pattern.text)
        raise self.text.error(found.line(found.others[0]), "a line like the others", advice)

    def read(self) -> list[Contents]:
        arrays = super().read()
        names, stem = [array.name for array in arrays], self.text.file.path.stem
        if self._layer is None or isinstance(self, ChosenLines):
            return arrays
        if len(arrays) > 1 and lane_stem(names):
            memory = Memory(self.text.file)
            for one in sorted(arrays, key=lambda one: (len(one.name), one.name)):
                one.check_lengths([len(one)], is_exact=True)
                places = (
                    np.full(len(one), one.precision.places)
                    if one.precision and one.places is None
                    else one.places
                )
                memory.append(Piece(one.data, one.unknown, one.last_line or 0, one.bits, places))
            joined = memory.contents(stem, (*arrays[0].notes, f"Joined {some_of(names)}."))
            shape = (len(arrays), *(arrays[0].grids[0].shape if arrays[0].grids else [len(arrays[0])]))
            takes_turns = (
                len(shape) == 2 and (arrays[-1].last_line or 0) - (arrays[0].last_line or 0) < shape[1]
            )
            return [replace(joined, grids=(Grid(shape, (1, 0) * takes_turns),))]
        others = [one for one in arrays if not is_named_like_a_layer(one.name)]
        rivals = arrays if len(arrays) == 2 else [one for one in arrays if one not in others]
        if twin := next(
            (one for one in others for two in rivals if one is not two and len(one) == len(two)), None
        ):
            flag = as_flag(self.pattern.text.replace("{layer}", twin.name))
            raise Macc9Error(
                f"{self.text.file.path}: it has the arrays {some_of(names)}, and some are equally long. "
                f"Choose your design's with a pattern such as {flag}"
            )
        if len(arrays) > 1 or not len(arrays[0]):
            return arrays
        # One array is the file's, whatever the bench calls its signal.
        notes = (*arrays[0].notes, f"The lines name the array {names[0]}.")
        return [
            replace(arrays[0], name=names[0] if names[0].lower().startswith("layer") else stem, notes=notes)
        ]


@dataclass(kw_only=True)
class ChosenLines(Log):
    """Only the lines that have the shape which the user gave. Others are counted."""

    def rows(self) -> Iterator[Rows]:
        self._ignored, self._examples, found = 0, list[Line](), 0
        for chunk in read_chunks(self.text.file, {}):
            for rows in self.split(chunk):
                found += len(rows.values)
                yield rows
        if self._ignored and not found:
            proposals = [
                one.pattern for line in self._examples if (one := propose(line.text.removeprefix(b"# ")))
            ]
            advice = f"Try {as_flag(max(proposals, key=proposals.count))}" if proposals else ""
            raise Macc9Error(
                f"{self.text.file.path}: none of its {lines(self._ignored)} has the shape of "
                f"{self.pattern.flag}. {advice or 'They hold no numbers'}"
            )
        self.notes = [self._note()] if self._ignored else []
        near = next((line for line in self._examples if self._matcher.expression.match(line.text)), None)
        if near or self._ignored > 2 * found:
            advice = "The lines that have it do not fit the layers, and others were ignored"
            self.doubt = str(
                self.text.error(near or self._examples[0], f"the shape of {self.pattern.flag}", advice)
            )

    def meet(self, found: Matches) -> None:
        self._ignored += len(found.others)
        self._examples = self._examples or list(map(found.line, found.others[:200]))

    def _note(self) -> str:
        number, text = self._examples[0]
        example = shorten(text.decode(errors="replace").strip())
        return f"Ignored {lines(self._ignored)} of other shapes, such as line {number}: {example}."


def _stated(fields: Sequence[Field], which: Sequence[int]) -> int | None:
    return next(filter(None, (fields[number].radix for number in which)), None)
