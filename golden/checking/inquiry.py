"""What a comparison is asked for, and the pass over its layers that answers it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import Macc9Error, format_count, shorten
from ..network import Array, Network, format_shape
from .causes import CATALOG
from .diagnosis.hypotheses import Hypotheses
from .diagnosis.search import Search
from .diagnosis.surroundings import Surroundings
from .diagnosis.tracing import Step, Tracer
from .measuring.difference import Position
from .measuring.tolerance import EXACT, Tolerance
from .misfits import with_misfits
from .other_arithmetic import REDO_COMMAND
from .replay.fault import Fault
from .replay.value_trace import trace_value
from .result import Label, Result

_MOST_WARNINGS = 2


@dataclass(frozen=True)
class Inquiry:
    """``explain`` is a layer and a position to trace. ``more_faults`` are tried when no listed one fits."""

    tolerance: Tolerance = EXACT
    explain: tuple[Label, Position] | None = None
    more_faults: Sequence[Fault] = ()
    on_progress: Callable[[int, int], None] = lambda done, total: None
    infer_command: str = REDO_COMMAND

    def answer(
        self,
        steps: Sequence[Step],
        network: Network | None = None,
        inputs: Mapping[str, Array] | None = None,
        *,
        given_tensors: Mapping[str, Array] | None = None,
        joined: bool = False,
    ) -> Result:
        """Each step diagnosed. Layers are recomputed as far as ``network`` and its real ``inputs`` allow.

        ``given_tensors`` stand in for the layers or the encoded inputs of their names.
        """
        result = Result(tuple(step.row for step in steps), self.tolerance)
        if result.match and self.explain is None and all(row.difference.is_identical for row in result.rows):
            return result
        given = given_tensors or {}
        known, readings = {**(inputs or {}), **given}, {step.row.name: step.reading for step in steps}
        tracer = Tracer(
            Hypotheses(network, known, {*given, *readings}),
            Search(CATALOG, self.more_faults),
            self.tolerance,
            Surroundings(network, known, readings),
            joined,
            passes=result.match,
        )
        with np.errstate(all="ignore"):
            result = self._follow(steps, tracer)
        return with_misfits(result, network, inputs) if network and inputs else result

    def _follow(self, steps: Sequence[Step], tracer: Tracer) -> Result:
        asked = self.explain and _place_to_explain(steps, *self.explain)
        result = Result((), self.tolerance)
        for step in steps:
            self.on_progress(len(result.rows), len(steps))
            row, site = tracer.follow(step)
            result = replace(result, rows=(*result.rows, row))
            index = None
            if asked:
                index = asked[1] if asked[0] is step else None
            elif row.own_difference and row.own_difference.first and row in result.headline_rows:
                index = None if row.cause == "truncated" else row.own_difference.first.index
            if index is not None and site:
                result = replace(result, trace=trace_value(site, index, step.reading.at(index)))
        notes = tracer.warnings[:_MOST_WARNINGS]
        if (more := len(tracer.warnings) - len(notes)) > 0:
            notes.append(f"Warning: the same holds for {format_count(more, 'later layer')}.")
        if asked and not result.trace:
            notes.append("Only a convolution or a max pool that can be recomputed can be explained.")
        return replace(result, notes=tuple(notes))


def _place_to_explain(steps: Sequence[Step], label: Label, position: Position) -> tuple[Step, int]:
    step = next((step for step in steps if str(label) in (step.row.name, str(step.row.layer))), None)
    if step is None:
        first = steps[0].row.layer
        raise Macc9Error(
            f"expected a layer of the dump to explain, such as {first}, found {shorten(str(label))}"
        )
    layer, shape = step.row.layer, step.row.shape
    if len(position) != len(shape) or not all(
        0 <= at < size for at, size in zip(position, shape, strict=True)
    ):
        raise Macc9Error(
            f"expected a position inside layer {layer} ({format_shape(shape)}), found {position}"
        )
    return step, int(np.ravel_multi_index(position, shape))
