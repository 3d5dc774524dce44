"""Proofs for all inputs: of a pipeline that starts from any state, and gets any inputs around these."""

from collections.abc import Callable
from dataclasses import dataclass

from . import algebra
from .circuit import read_circuit
from .proof import Proof
from .verdicts import NotProved, Refuted
from .words import TRUE, Word, solve


@dataclass(frozen=True, eq=False)
class Claim:
    """``holds`` is true wherever ``given`` is. ``cases`` only guide the solver."""

    name: str
    holds: Word
    given: Word = TRUE
    cases: tuple[Word, ...] = ()

    def counterexample(self, show):
        if solve(self.given) is None:
            raise NotProved(f"no input meets the conditions of '{self.name}'")
        return solve(self.given, ~self.holds, show=show, cases=self.cases)


@dataclass(frozen=True, eq=False)
class Identity:
    """Two words of sums and products are equal."""

    name: str
    left: Word
    right: Word

    def counterexample(self, show):
        if not (difference := algebra.difference(self.left, self.right)):
            return None
        guess = TRUE
        for term, place in algebra.suspect(difference):
            guess &= Word(term)[place]
        return solve(self.left != self.right, show=show, cases=[guess])


@dataclass(frozen=True, kw_only=True)
class ForAllInputs(Proof):
    """``claims`` gets the circuit, and then those of ``references``: (design, path) of proved units."""

    claims: Callable
    cover: Callable
    references: tuple[tuple[str, str], ...] = ()

    def check(self, source, folder, only=None):
        circuit = read_circuit(source, folder)
        others = [
            read_circuit(self.source_of(*each), folder / f"reference_{number}")
            for number, each in enumerate(self.references)
        ]
        claims = [claim for claim in self.claims(circuit, *others) if only in (None, claim.name)]
        for claim in claims:
            values = claim.counterexample([circuit[name, 0] for name in circuit.inputs])
            if values is not None:
                inputs = (f"{name} = {value:#x}" for name, value in zip(circuit.inputs, values, strict=True))
                raise Refuted(f"'{claim.name}' fails for {', '.join(inputs)}")
        if only is None and solve(self.cover(circuit)) is None:
            raise NotProved("its cover cannot be reached")
        return len(claims), 1
