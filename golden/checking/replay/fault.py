"""A fault that can be applied."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from .datapath import Datapath

Kind = Literal["convolution", "layer", "style"]


@dataclass(frozen=True, eq=False)
class Fault:
    """One way to be wrong. ``apply`` gives ``None`` where the fault cannot occur.

    ===========  ======================  =====================================================
    kind         ``apply`` takes         and gives
    ===========  ======================  =====================================================
    convolution  a ``datapath`` object   the faulty output
    layer        a ``Site``              the faulty output; masked where it could be anything
    style        a ``Site``              another ``Site``: a legitimate way to compute it
    ===========  ======================  =====================================================
    """

    cause: str
    explanation: str
    kind: Kind
    apply: Callable[[Any], Any]
    datapath: type[Any] = Datapath
