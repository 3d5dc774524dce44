"""``stream``: beats of the output are dropped, repeated or delayed."""

from collections.abc import Iterator

import numpy as np

from ...errors import format_count
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.fault import Fault
from ..result import Finding
from ..solving.alignment import Alignment, Edit, alignments
from ..wording import format_list

cause = Cause("stream")

_MOST_EDITS = 6
_LEAST_MOVED = 24
_MOSTLY = 0.7


def _edit_in_words(edit: Edit) -> str:
    what = "lost" if edit.change < 0 else "inserted" if edit.filling else "repeated"
    count = abs(edit.change)
    return f"{format_count(count, 'value')} {'is' if count == 1 else 'are'} {what} at place {edit.place:,}"


def _in_words(alignment: Alignment) -> str:
    edits, period = alignment.edits, alignment.period
    shown = edits[: len({edit.change for edit in edits}) if period else _MOST_EDITS]
    listed = format_list([_edit_in_words(edit) for edit in shown])
    text = f"Counting the dump's values{alignment.order.words}, {listed}."
    if period:
        text += f" That repeats about every {period:,} values."
    elif len(edits) > len(shown):
        text += f" {format_count(len(edits) - len(shown), 'more such slip')} follow."
    beat = "A beat is one value." if alignment.beat == 1 else f"That fits beats of {alignment.beat:,} values."
    return f"{text} {beat} Look at the valid and ready signals."


@cause.solver
def edited_stream(evidence: Evidence) -> Iterator[Fault]:
    for alignment in alignments(evidence):
        if not alignment.latency:
            output, size = alignment.output(), alignment.size
            yield cause.solved_output(
                _in_words(alignment), evidence.site, output, size, figure=alignment.figure
            )


@cause.weak_mark
def aligned_as_far_as_it_was_followed(evidence: Evidence) -> Finding | None:
    """For a stream with more slips than are looked for."""
    for alignment in alignments(evidence):
        faulty = alignment.order.flat(evidence.faulty)
        moved = sum(np.count_nonzero(faulty[run.start : run.end]) for run in alignment.runs)
        is_near = max(abs(edit.change) for edit in alignment.edits) <= _LEAST_MOVED * 4
        if is_near and moved >= max(
            _LEAST_MOVED * len(alignment.runs) / 4,
            _MOSTLY * faulty[: alignment.runs[-1].end].sum(),
            _LEAST_MOVED,
        ):
            return cause.finding(_in_words(alignment), figures=(alignment.figure,))
    return None
