"""A fault that can be applied."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from ...network import Action
from ..figures import Figure
from .datapath import Datapath

Kind = Literal["convolution", "steps", "layer", "input", "style"]

LISTED_SIZE = 10.0
"""The bits that it takes to pick one of about a thousand faults."""


@dataclass(frozen=True, eq=False)
class Fault:
    """One way to be wrong. ``apply`` gives ``None`` where the fault cannot occur.

    ===========  ==========================  =====================================================
    kind         ``apply`` takes             and gives
    ===========  ==========================  =====================================================
    convolution  a ``datapath`` object       the faulty output
    steps        a ``SumSteps``              the faulty output
    layer        a ``Site``                  the faulty output; masked where it could be anything
    input        the ``Site`` of an input    the faulty input
    style        a ``Site``                  another ``Site``: a legitimate way to compute it
    ===========  ==========================  =====================================================

    ``actions`` limits it to layers that do one of them, and ``at`` to the tensor of that name. ``size`` is
    the number of bits that it takes to state the fault with its parameters. One that ``changes_input``
    alters only what the layer reads, so the layer before could have written those values.
    """

    cause: str
    explanation: str
    kind: Kind
    apply: Callable[[Any], Any]
    datapath: type[Any] = Datapath
    actions: tuple[Action, ...] = ()
    at: str | None = None
    size: float = LISTED_SIZE
    changes_input: bool = False
    figure: Figure | None = None
