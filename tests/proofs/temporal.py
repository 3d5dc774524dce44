"""Proofs for all time: of a design that starts from any state, and gets one clock of reset."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from .circuit import Circuit
from .proof import Proof
from .verdicts import SECONDS, NotProved, Refuted
from .words import solve_cases
from .yosys import abc, yosys

_COVER = re.compile(r"(\w+): cover (\(.*?\));", re.DOTALL)
_FAILURE = re.compile(r"Output +(\d+) of miter .* was asserted in frame (\d+)")
_SCRIPT = """
read_verilog -formal -sv design.sv; hierarchy -check -top {top}; proc -norom
setattr -unset keep_hierarchy; flatten -noscopeinfo; delete -output; delete t:$meminit*; setattr -unset init
opt_clean; check -assert; memory_map -formal; chformal -lower
opt_expr -keepdc; opt_merge -keepdc; opt_clean; setundef -undriven -anyseq
write_btor design.btor
opt_clean -purge; pmuxtree; aigmap; simplemap; techmap; aigmap; setundef -anyseq
write_aiger -zinit -ywmap design.json design.aig
"""
FAILURE_CLOCKS = 300
"""How far from reset the search for a cover or an injected bug goes."""


def properties(*names):
    folder = Path(__file__).parent / "properties"
    return "".join((folder / f"{name}.sv").read_text(encoding="utf-8") for name in names)


@dataclass(frozen=True, kw_only=True)
class ForAllTime(Proof):
    """By induction over ``depth`` clocks. The outputs of the instances ``cuts`` are free.

    ``properties`` has SystemVerilog for paths. It and ``cuts`` may be functions of the source.
    Where covers and bugs lie too deep for a search, a ``stimulus`` reaches them. It has the values of
    inputs, and any other is 0. The proof itself does not use it.
    """

    properties: dict[str, str] | Callable
    cuts: tuple[str, ...] | Callable = ()
    depth: int
    stimulus: dict[str, int] | None = None

    def check(self, source, folder, only=None):
        texts, cuts = (each(source) if callable(each) else each for each in (self.properties, self.cuts))
        for path in cuts:
            source = source.cut(path)
        for path, text in texts.items():
            source = source.with_properties(path, text)
        model = _Model(source, folder)
        if only:
            if model.reached([only], self.stimulus):
                raise Refuted(only)
            return 1, 0
        model.induce(self.depth)
        for label in set(model.covers) - model.reached(model.covers, self.stimulus):
            raise NotProved(f"{label} is not reached in {FAILURE_CLOCKS} clocks")
        return len(model.claims), len(model.covers)


def _label(path):
    return ".".join(path).replace("\\", "")


def _expect(words, output):
    if words not in output:
        raise NotProved(f"ABC gave no proof: {output}")


class _Model:
    """A design with its properties, as gates for ABC and as words for Bitwuzla."""

    def __init__(self, source, folder):
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        text = _COVER.sub(r"cover_\1: assert (!\2);", source.text())  # An assertion that must fail.
        (folder / "design.sv").write_text(text, encoding="utf-8")
        yosys("; ".join(_SCRIPT.format(top=source.top).strip().splitlines()), folder)
        self._map = json.loads((folder / "design.json").read_text(encoding="utf-8"))
        self._labels = [_label(path) for path in self._map["asserts"]]
        self.covers = [label for label in self._labels if "cover_" in label]
        self.claims = [label for label in self._labels if label not in self.covers]

    def search(self, labels, engine):
        """Raises `Refuted` if ``engine`` finds a way from reset to a failure of one of ``labels``."""
        others = (f"zeropo -N {number}; " for number, label in enumerate(self._labels) if label not in labels)
        output = abc(f"read design.aig; fold; {''.join(others)}scleanup; strash; {engine}", self._folder)
        if found := _FAILURE.search(output):
            raise Refuted(f"{self._labels[int(found[1])]} fails {found[2]} clocks after reset")
        return output

    def reached(self, labels, stimulus):
        """Those of ``labels`` that fail on some way from reset that keeps the assumptions."""
        for label in set(labels) - set(self._labels):
            raise NotProved(f"there is no assertion {label}")
        if stimulus:
            return self._simulate(stimulus) & set(labels)
        failing = set()
        for label in labels:
            try:
                self.search([label], f"bmc3 -F {FAILURE_CLOCKS}")
            except Refuted:
                failing.add(label)
        return failing

    def _simulate(self, stimulus):
        rows = []
        for values in ({"rst": 1}, stimulus):
            bits = ["0"] * self._map["input_count"]
            for each in self._map["inputs"]:
                bits[each["input"]] = str(values.get(_label(each["path"]), 0) >> each["offset"] & 1)
            rows.append("".join(bits) + "\n")
        (self._folder / "clocks.txt").write_text(rows[0] + rows[1] * FAILURE_CLOCKS, encoding="ascii")
        abc("read design.aig; fold; &get; &sim -I clocks.txt", self._folder)
        outputs = (self._folder / "clocks_out.txt").read_text(encoding="ascii").split()
        return {label for row in outputs for label, bit in zip(self._labels, row, strict=True) if bit == "1"}

    def induce(self, depth):
        """The claims hold for the first ``depth`` clocks, and in any clock that follows as many good ones."""
        _expect(f"No output asserted in {depth} frames", self.search(self.claims, f"bmc3 -F {depth}"))
        circuit = Circuit((self._folder / "design.btor").read_text(encoding="utf-8"))
        failures = [circuit.assertions[label] for label in self.claims]
        given = [circuit.node(node, clock) for node in circuit.assumptions for clock in range(depth + 1)]
        given += [~circuit.node(node, clock) for node in failures for clock in range(depth)]
        last = [circuit.node(node, depth) for node in failures]
        if failed := solve_cases(given, last, show=last):
            labels = list(compress(self.claims, failed))
            self.search(labels, f"bmc3 -F {FAILURE_CLOCKS} -T {max(SECONDS // 10, 1)}")
            raise NotProved(f"induction does not close for {', '.join(labels)}")
