"""How a cause is declared: faults that can be applied, and marks that can be recognised."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from .datapath import Datapath
from .result import Confidence, Finding

if TYPE_CHECKING:
    from .evidence import Evidence

Function = TypeVar("Function", bound=Callable[..., Any])
Mark = Callable[["Evidence"], Finding | None]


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
    kind: Literal["convolution", "layer", "style"]
    apply: Callable[[Any], Any]
    datapath: type[Datapath] = Datapath  # type: ignore[type-abstract]


@dataclass(eq=False)
class Cause:
    """Decorators that collect a cause's faults, once for each combination of their keyword values.

    A keyword is a sequence of values, or a mapping from values to the words that stand for them
    in ``explanation``.
    """

    name: str
    faults: list[Fault] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)

    def in_convolution(
        self, explanation: str, only: Any = Datapath, /, **values: Any
    ) -> Callable[[Function], Function]:
        """A fault inside a convolution; ``only`` restricts it to float or to fixed-point datapaths."""
        return self._collector("convolution", explanation, values, only)

    def in_layer(self, explanation: str, /, **values: Any) -> Callable[[Function], Function]:
        """A fault of any layer, or of the network's input."""
        return self._collector("layer", explanation, values)

    def style(self, explanation: str, /, **values: Any) -> Callable[[Function], Function]:
        """Another way to compute, which a design keeps in all its layers."""
        return self._collector("style", explanation, values)

    def mark(self, function: Mark) -> Mark:
        """A test of the errors themselves, for when no listed fault reproduces them."""
        self.marks.append(function)
        return function

    def finding(self, explanation: str, confidence: Confidence = "likely") -> Finding:
        return Finding(self.name, explanation, confidence)

    def _collector(
        self, kind: Any, explanation: str, values: Mapping[str, Any], only: Any = Datapath
    ) -> Callable[[Function], Function]:
        def collect(function: Function) -> Function:
            for arguments, words in _combinations(values):
                text = " ".join(explanation.format(**words).split())
                self.faults.append(Fault(self.name, text, kind, partial(function, **arguments), only))
            return function

        return collect


def _combinations(values: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    for chosen in itertools.product(*values.values()):
        arguments = dict(zip(values, chosen, strict=True))
        words = {
            name: values[name][value] if isinstance(values[name], Mapping) else value
            for name, value in arguments.items()
        }
        yield arguments, words
