"""How a cause is declared: faults that are listed or solved for, and patterns that can be recognised."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

from ...layers import Convolution
from ...network import Action, Array
from ..figures import Figure
from ..measuring.reading import Reading
from ..replay.datapath import Datapath, FloatDatapath
from ..replay.fault import LISTED_SIZE, Fault, Kind
from ..replay.site import Site
from ..result import Confidence, Finding
from .evidence import Evidence

Function = TypeVar("Function", bound=Callable[..., Any])
Mark = Callable[[Evidence], Finding | None]
Solver = Callable[[Evidence], Iterable[Fault]]
Edit = Callable[[Convolution], Convolution | None]


@dataclass(eq=False)
class Cause:
    """Decorators that collect a cause's faults, once for each combination of their keyword values.

    A keyword is a sequence of values, or a mapping from values to the words that stand for them
    in ``explanation``.

    A cause that ``is_harmless`` is another right way to compute. One that ``is_subtle`` can give errors as
    small as float rounding. One that ``moves_values`` leaves each value as it is, in another place.
    """

    name: str
    faults: list[Fault] = field(default_factory=list)
    edits: dict[str, Edit] = field(default_factory=dict)
    marks: list[Mark] = field(default_factory=list)
    _: KW_ONLY
    is_harmless: bool = False
    is_subtle: bool = False
    moves_values: bool = False
    solvers: list[Solver] = field(default_factory=list)
    slow_solvers: list[Solver] = field(default_factory=list)
    weak_marks: list[Mark] = field(default_factory=list)

    def in_convolution(
        self, explanation: str, only: Any = Datapath, /, **values: Any
    ) -> Callable[[Function], Function]:
        """A fault inside a convolution; ``only`` restricts it to float or to integer datapaths."""
        return self._collector("convolution", explanation, values, datapath=only)

    def in_steps(self, explanation: str, /, **values: Any) -> Callable[[Function], Function]:
        """A change to the steps after the sum of any integer layer."""
        return self._collector("steps", explanation, values)

    def in_layer(
        self, explanation: str, /, *actions: Action, **values: Any
    ) -> Callable[[Function], Function]:
        """A fault of the layers that do one of ``actions``. With none, of any layer or input."""
        return self._collector("layer", explanation, values, actions=actions)

    def in_input(self, explanation: str, /, **values: Any) -> Callable[[Function], Function]:
        """A fault in preparing the network's input."""
        return self._collector("input", explanation, values)

    def style(self, explanation: str, /, **values: Any) -> Callable[[Function], Function]:
        """Another way to compute, which a design keeps in all its layers."""
        return self._collector("style", explanation, values)

    def in_model(self, explanation: str, /, **values: Any) -> Callable[[Function], Function]:
        """A mistake in preparing a convolution's parameters, before they are fused and quantised."""

        def collect(function: Function) -> Function:
            for text, edit in _combinations(function, explanation, values):
                self.edits[text] = edit
                self.faults.append(
                    Fault(self.name, text, "convolution", partial(_edited, edit), FloatDatapath)
                )
            return function

        return collect

    def solver(self, function: Solver) -> Solver:
        """Works out faults from the errors, with :meth:`solved` and :meth:`solved_output`."""
        self.solvers.append(function)
        return function

    def slow_solver(self, function: Solver) -> Solver:
        """The same, but left out once a fault of the layer explains far more than chance could."""
        self.slow_solvers.append(function)
        return function

    def mark(self, function: Mark) -> Mark:
        """A test of the errors themselves, for when no fault reproduces them."""
        self.marks.append(function)
        return function

    def weak_mark(self, function: Mark) -> Mark:
        """A pattern that many faults give. It is used only when nothing else comes near."""
        self.weak_marks.append(function)
        return function

    def finding(self, explanation: str, confidence: Confidence = "likely", **details: Any) -> Finding:
        return Finding(self.name, explanation, confidence, **details)

    def solved(
        self,
        explanation: str,
        site: Site,
        apply: Callable[[Any], Array | None],
        size: float = 0,
        kind: Kind = "convolution",
        **details: Any,
    ) -> Fault:
        """A fault of ``site`` alone, whose parameters take ``size`` bits to state."""
        return Fault(self.name, explanation, kind, apply, at=site.name, size=LISTED_SIZE + size, **details)

    def solved_output(
        self, explanation: str, site: Site, output: Array, size: float = 0, **details: Any
    ) -> Fault:
        """The same for a fault that gives this ``output``, which is masked where it could be anything."""
        return self.solved(explanation, site, lambda site: output, size, "layer", **details)

    def _collector(
        self, kind: Kind, explanation: str, values: Mapping[str, Any], **limits: Any
    ) -> Callable[[Function], Function]:
        def collect(function: Function) -> Function:
            for text, apply in _combinations(function, explanation, values):
                self.faults.append(Fault(self.name, text, kind, apply, **limits))
            return function

        return collect


class Observation(NamedTuple):
    """Something true of the errors, whatever their cause."""

    text: str = ""
    figure: Figure | None = None


@dataclass(frozen=True, eq=False)
class Catalog:
    """All that the search knows of causes. Where two fit equally well, the earlier is named.

    ``wrong_length`` explains a dump that is right as far as it goes. ``objection`` says why small errors
    cannot be harmless, if they cannot. ``observers`` describe errors that no cause explains.
    """

    causes: Sequence[Cause]
    wrong_length: Callable[[Reading], Finding]
    objection: Callable[[Evidence], str | None]
    observers: Sequence[Callable[[Evidence], Observation | None]] = ()

    @cached_property
    def rank(self) -> dict[str, int]:
        return {cause.name: number for number, cause in enumerate(self.causes)}

    @cached_property
    def styles(self) -> list[Fault]:
        harmless = (cause for cause in self.causes if cause.is_harmless)
        return [fault for cause in harmless for fault in cause.faults if fault.kind == "style"]

    def cause_of(self, found: Fault | Finding) -> Cause:
        return self.causes[self.rank[found.cause]] if found.cause in self.rank else Cause(found.cause)

    def is_harmless(self, found: Fault | Finding) -> bool:
        return self.cause_of(found).is_harmless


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
