"""How a cause is declared: faults that can be applied, and marks that can be recognised."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from ...layers import Convolution
from ...network import Array
from ..replay.datapath import Datapath, FloatDatapath
from ..replay.fault import Fault, Kind
from ..result import Confidence, Finding
from .evidence import Evidence

Function = TypeVar("Function", bound=Callable[..., Any])
Mark = Callable[[Evidence], Finding | None]
Edit = Callable[[Convolution], Convolution | None]


@dataclass(eq=False)
class Cause:
    """Decorators that collect a cause's faults, once for each combination of their keyword values.

    A keyword is a sequence of values, or a mapping from values to the words that stand for them
    in ``explanation``.
    """

    name: str
    faults: list[Fault] = field(default_factory=list)
    edits: dict[str, Edit] = field(default_factory=dict)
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

    def in_model(self, explanation: str, /, **values: Any) -> Callable[[Function], Function]:
        """A slip in preparing a convolution's parameters, before they are fused and quantised."""

        def collect(function: Function) -> Function:
            for text, edit in _combinations(function, explanation, values):
                self.edits[text] = edit
                self.faults.append(
                    Fault(self.name, text, "convolution", partial(_edited, edit), FloatDatapath)
                )
            return function

        return collect

    def mark(self, function: Mark) -> Mark:
        """A test of the errors themselves, for when no listed fault reproduces them."""
        self.marks.append(function)
        return function

    def finding(self, explanation: str, confidence: Confidence = "likely") -> Finding:
        return Finding(self.name, explanation, confidence)

    def _collector(
        self, kind: Kind, explanation: str, values: Mapping[str, Any], only: Any = Datapath
    ) -> Callable[[Function], Function]:
        def collect(function: Function) -> Function:
            for text, apply in _combinations(function, explanation, values):
                self.faults.append(Fault(self.name, text, kind, apply, only))
            return function

        return collect


def _combinations(
    function: Callable[..., Any], explanation: str, values: Mapping[str, Any]
) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    for chosen in itertools.product(*values.values()):
        arguments = dict(zip(values, chosen, strict=True))
        words = {
            name: values[name][value] if isinstance(values[name], Mapping) else value
            for name, value in arguments.items()
        }
        yield " ".join(explanation.format(**words).split()), partial(function, **arguments)


def _edited(edit: Edit, datapath: FloatDatapath) -> Array | None:
    layer = edit(datapath.whole.layer)
    return datapath.run_layer(layer) if layer else None
