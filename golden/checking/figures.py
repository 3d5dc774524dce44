"""The evidence for a finding, as numbers that a report can draw."""

from dataclasses import dataclass

from ..network import Array


@dataclass(frozen=True, eq=False)
class KernelFigure:
    """The ``right`` kernels of some ``filters`` and ``channels``, and those that the hardware ``used``.

    Both are (filter, channel, rows, columns). Unless it ``is_solved``, the second is the explanation's.
    """

    filters: Array
    channels: Array
    right: Array
    used: Array
    is_solved: bool


@dataclass(frozen=True, eq=False)
class AlignmentFigure:
    """Each row of ``runs`` is a start and an end in the dump, and how many places late its values are."""

    order: str
    length: int
    runs: Array


@dataclass(frozen=True, eq=False)
class BitFigure:
    """For each bit from the lowest, how many of so many ``values`` have it wrongly set, or wrongly clear."""

    values: int
    wrongly_set: Array
    wrongly_clear: Array


Figure = KernelFigure | AlignmentFigure | BitFigure
