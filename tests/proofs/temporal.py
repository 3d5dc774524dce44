"""Proofs for all time: of a design that starts from any state, and gets one clock of reset."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from .circuit import Circuit
from .proof import Proof
from .verdicts import NotProved, Refuted
from .words import solve_cases
from .yosys import abc, yosys

# A cover is an assertion that must fail.
_MACROS = "`define COVER(name, condition) cover_``name: assert (!(condition));\n"
_SCRIPT = """
read_verilog -formal -sv design.sv; hierarchy -check -top {top}; proc -norom
setattr -unset keep_hierarchy; flatten -noscopeinfo; delete -output; delete t:$meminit*; setattr -unset init
opt_clean; check -assert; memory_map -formal; chformal -lower
opt_expr -keepdc; opt_merge -keepdc; opt_clean; setundef -undriven -anyseq
write_rtlil design.il; write_btor design.btor
opt_clean -purge; pmuxtree; aigmap; simplemap; techmap; aigmap; setundef -anyseq
write_aiger -zinit -ywmap design.json design.aig
"""
FAILURE_CLOCKS = 200
"""How far from reset the search for a cover or an injected bug goes."""


def properties(name):
    return (Path(__file__).parent / "properties" / f"{name}.sv").read_text(encoding="utf-8")


@dataclass(frozen=True, kw_only=True)
class ForAllTime(Proof):
    """``properties`` has SystemVerilog for paths. The outputs of the instances ``cuts`` are free.

    With a ``depth``, the method is induction over that many clocks. Without, it is ABC's PDR.
    """

    properties: dict[str, str]
    cuts: tuple[str, ...] = ()
    depth: int | None = None

    def check(self, source, folder, only=None):
        for path in self.cuts:
            source = source.cut(path)
        for path, text in self.properties.items():
            source = source.with_properties(path, text)
        model = _Model(source, folder)
        if only:
            model.search([only], f"bmc3 -F {FAILURE_CLOCKS}")
            return 1, 0
        if self.depth is None:
            _expect("Property proved", model.search(model.claims, "dc2; scorr; pdr"))
        else:
            model.induce(self.depth)
        model.reach_covers()
        return len(model.claims), len(model.covers)


def _expect(words, output):
    if words not in output:
        raise NotProved(f"ABC gave no proof: {output}")


class _Model:
    """A design with its properties, as gates for ABC and as words for Bitwuzla."""

    def __init__(self, source, folder):
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "design.sv").write_text(_MACROS + source.text(), encoding="utf-8")
        yosys("; ".join(_SCRIPT.format(top=source.top).strip().splitlines()), folder)
        paths = json.loads((folder / "design.json").read_text(encoding="utf-8"))["asserts"]
        self._labels = [".".join(path).replace("\\", "") for path in paths]
        self.covers = [label for label in self._labels if "cover_" in label]
        self.claims = [label for label in self._labels if label not in self.covers]

    def _abc(self, labels, engine):
        if unknown := set(labels) - set(self._labels):
            raise NotProved(f"there is no assertion {unknown.pop()}")
        others = (f"zeropo -N {number}; " for number, label in enumerate(self._labels) if label not in labels)
        return abc(f"read design.aig; fold; {''.join(others)}scleanup; strash; {engine}", self._folder)

    def search(self, labels, engine):
        """Raises `Refuted` if ``engine`` finds a way from reset to a failure of one of ``labels``."""
        output = self._abc(labels, engine)
        if found := re.search(r"Output +(\d+) of miter .* was asserted in frame (\d+)", output):
            raise Refuted(f"{self._labels[int(found[1])]} fails {found[2]} clocks after reset")
        return output

    def reach_covers(self):
        for label in self.covers:
            try:
                self.search([label], f"bmc3 -F {FAILURE_CLOCKS}")
            except Refuted:
                continue
            raise NotProved(f"{label} is not reached in {FAILURE_CLOCKS} clocks")

    def induce(self, depth):
        """The claims hold for the first ``depth`` clocks, and in any clock that follows as many good ones."""
        _expect(f"No output asserted in {depth} frames", self.search(self.claims, f"bmc3 -F {depth}"))
        circuit = Circuit((self._folder / "design.btor").read_text(encoding="utf-8"))
        failures = [circuit.assertions[label] for label in self.claims]
        given = [circuit.node(node, clock) for node in circuit.assumptions for clock in range(depth + 1)]
        given += [~circuit.node(node, clock) for node in failures for clock in range(depth)]
        last = [circuit.node(node, depth) for node in failures]
        if failed := solve_cases(given, last, show=last):
            label = self.claims[failed.index(1)]
            self.search([label], f"bmc3 -F {FAILURE_CLOCKS} -T 10")
            raise NotProved(f"induction does not close for {label}")
