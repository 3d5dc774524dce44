"""What a comparison found: a row for each layer, and the verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ..dumps.contents import Transfer
from ..dumps.naming import some_of
from ..errors import brief_names
from ..network import Shape
from .figures import Figure
from .measuring.difference import Difference, WrongValue
from .measuring.tolerance import EXACT, Tolerance
from .replay.value_trace import ValueTrace
from .wording import format_layers, format_position, format_values, json_number

Label = int | str
Confidence = Literal["confirmed", "likely"]
Origin = Literal["own", "inherited"]

JSON_VERSION = 1


@dataclass(frozen=True)
class Finding:
    """A ``cause`` from docs/diagnosis.md, and its ``explanation`` in a sentence or two.

    It is ``confirmed`` only if applying the fault reproduces the dump. ``unknown`` has no confidence.
    ``layer`` names the faulty layer if that is not the one in which the error shows. ``suspects`` are
    all the layers that may have the fault, where the dump cannot tell. ``figures`` are for a report to draw.
    """

    cause: str
    explanation: str
    confidence: Confidence | None = "likely"
    layer: Label | None = None
    suspects: tuple[Label, ...] = ()
    figures: tuple[Figure, ...] = field(default=(), compare=False, repr=False)

    def __str__(self) -> str:
        return self.cause + (f" ({self.confidence})" if self.confidence else "")


@dataclass(frozen=True, eq=False)
class Row:
    """One layer. ``layer`` is its number in a Darknet network, else its name.

    ``difference`` is from the golden model. A wrong layer has an ``origin``, where that can be told:
    ``inherited`` if it follows from the dump's earlier layers, whose ``finding`` it then shares.
    ``own_difference`` is from the layer recomputed on those, and ``symptom`` describes it.
    A layer that matches has a ``precision``, in words, unless the dump told every bit of it.
    In a waveform, ``transfer`` is where it first goes wrong.
    """

    name: str
    layer: Label
    kind: str
    shape: Shape
    difference: Difference
    origin: Origin | None = None
    finding: Finding | None = None
    own_difference: Difference | None = None
    symptom: str = ""
    precision: str | None = None
    is_too_coarse: bool = False
    transfer: Transfer | None = None

    @property
    def match(self) -> bool:
        return self.difference.match

    @property
    def cause(self) -> str | None:
        return self.finding.cause if self.finding else None

    @property
    def confidence(self) -> Confidence | None:
        return self.finding.confidence if self.finding else None

    @property
    def telling_difference(self) -> Difference:
        """The layer's own error if it has one, else its difference from the golden model."""
        return self.own_difference or self.difference

    @property
    def severity(self) -> Literal["right", "mild", "wrong"]:
        if self.match:
            return "right"
        return "mild" if self.origin == "inherited" or self.cause == "rounding" else "wrong"

    @property
    def status(self) -> str:
        """A few words for a table."""
        if self.match:
            return "ok" if self.difference.is_identical else "within tolerance"
        if self.origin == "inherited":
            return "inherited" if self.difference.found else "missing"
        return "differs" if self.finding is None else str(self.finding)

    def sentences(self) -> list[str]:
        """What is wrong, why, and where it starts."""
        lines = [f"Layer {self.layer}: {self.symptom or 'it differs'}."]
        if self.finding:
            lines[0] += f" {self.finding.explanation}"
            lines.append(
                f"Cause: {self.finding.cause}" + (f", {self.confidence}." if self.confidence else ".")
            )
        if first := self.telling_difference.first:
            lines.append(
                f"First wrong value: {format_position(first.position, self.shape)}: {format_values(first)}."
            )
        lines = [brief_names(line) for line in lines]
        return [*lines, self.transfer.sentence] if self.transfer else lines

    def to_json(self) -> dict[str, Any]:
        finding = self.finding
        return {
            "layer": self.layer,
            "name": self.name,
            "kind": self.kind,
            "shape": list(self.shape),
            "match": self.match,
            **_difference_json(self.difference),
            "precision": self.precision,
            "time": self.transfer and self.transfer.time,
            "clock": self.transfer and self.transfer.clock,
            "origin": self.origin,
            "cause": self.cause,
            "confidence": self.confidence,
            "faulty_layer": finding and (self.layer if finding.layer is None else finding.layer),
            "suspects": list(finding.suspects) if finding else [],
            "symptom": self.symptom or None,
            "explanation": finding and finding.explanation,
            "diagnosis": [] if self.match else self.sentences(),
            "own_error": self.own_difference and _difference_json(self.own_difference),
        }


@dataclass(frozen=True, eq=False)
class Result:
    """The comparison of ``actual`` with ``expected``, which are named for people to read.

    ``notes`` say what was assumed or left out. ``network_layers`` counts all layers, dumped or not.
    ``trace`` follows one value through its layer. ``skipped_layers`` were not compared, ``unread`` are files
    and arrays that were not used, and ``unpaired`` are arrays with nothing to compare them with.
    ``dialects`` are other runtimes, whose arithmetic fits the dump better than the model's own does.
    ``fused_layers`` maps each skipped layer that the hardware never wrote to the one that it wrote instead.
    """

    rows: tuple[Row, ...]
    tolerance: Tolerance = EXACT
    expected: str = "the golden model"
    actual: str = ""
    notes: tuple[str, ...] = ()
    network_layers: int | None = None
    trace: ValueTrace | None = None
    skipped_layers: tuple[Label, ...] = ()
    unread: tuple[str, ...] = ()
    unpaired: tuple[str, ...] = ()
    dialects: tuple[str, ...] = ()
    fused_layers: Mapping[Label, Label] = field(default_factory=dict)

    @property
    def match(self) -> bool:
        return bool(self.rows) and all(row.match for row in self.rows)

    @property
    def first_mismatch(self) -> Row | None:
        return next((row for row in self.rows if not row.match), None)

    @property
    def faults(self) -> list[Row]:
        """The wrong layers whose error is their own, and is more than rounding."""
        return [
            row
            for row in self.rows
            if not row.match and row.origin != "inherited" and row.cause not in (None, "rounding")
        ]

    @property
    def first_fault(self) -> Row | None:
        """The first of :attr:`faults`. A difference in rounding may come before it."""
        return next(iter(self.faults), None)

    @property
    def headline_rows(self) -> list[Row]:
        """The first mismatch, then the first fault if that is another layer."""
        return list(dict.fromkeys(filter(None, (self.first_mismatch, self.first_fault))))

    @property
    def error_unit(self) -> str:
        return "LSB" if any(row.difference.in_codes for row in self.rows) else "ulp"

    @property
    def is_exact(self) -> bool:
        """Whether every bit of every compared value is known to be right."""
        return self.match and self.tolerance.is_exact and not any(row.precision for row in self.rows)

    def verdict(self) -> str:
        """One line. It says "Check done!" only if everything matched, and names what was not compared."""
        return " ".join([self.headline(), *self.scope()])

    def scope(self) -> list[str]:
        """A sentence for each kind of thing that the verdict does not cover."""
        unseen = [label for label in self.skipped_layers if label not in self.fused_layers]
        parts = {
            "Checked only through a fused result": self.fused_layers and format_layers([*self.fused_layers]),
            "Not compared": unseen and format_layers(unseen),
            "Not read": some_of(self.unread),
            "Not paired": some_of(self.unpaired),
        }
        return [f"{title}: {names}." for title, names in parts.items() if names]

    def headline(self) -> str:
        return brief_names(self._headline())

    def _headline(self) -> str:
        count = len(self.rows)
        layers = f"{count} layer{'s' * (count != 1)}"
        row = self.first_fault or self.first_mismatch
        if row is None:
            values = sum(row.difference.values for row in self.rows)
            of_all = f" of {self.network_layers}" if self.network_layers not in (None, count) else ""
            precisions = dict.fromkeys(f"to {row.precision}" for row in self.rows if row.precision)
            limits = [f"within {self.tolerance}"] * (not self.tolerance.is_exact)
            how = ", ".join(filter(None, [*limits, some_of(precisions)])) or "exactly"
            return f"Check done! {values:,} values in {layers}{of_all} match {how}."
        wrong = sum(not row.match for row in self.rows)
        start = f"Mismatch in {wrong} of {layers}."
        if self.dialects:
            start += (
                f" The dump follows {' or '.join(self.dialects)}: check it with --dialect {self.dialects[0]}."
            )
        in_codes = [one.match for one in self.rows if one.difference.in_codes]
        if in_codes and all(in_codes) and row.cause == "rounding":
            start += " All codes match, and only float tensors differ."
        if row.cause is None:
            return start
        if row.cause == "rounding":
            return f"{start} They differ by rounding, from layer {row.layer} on."
        group = [label for label, last in self.fused_layers.items() if last == row.layer]
        place = f"the fused {format_layers([*group, row.layer])}" if group else f"layer {row.layer}"
        return f"{start} The first fault shows in {place}: {row.finding}."

    def __str__(self) -> str:
        return "\n".join([self.verdict(), *(line for row in self.headline_rows for line in row.sentences())])

    def to_json(self) -> dict[str, Any]:
        """Strict JSON values: numbers that are not finite become the strings "nan", "inf" and "-inf"."""
        return {
            "version": JSON_VERSION,
            "match": self.match,
            "exact": self.is_exact,
            "verdict": self.verdict(),
            "not_compared": {
                "layers": list(self.skipped_layers),
                "unread": list(self.unread),
                "unpaired": list(self.unpaired),
            },
            "fused_layers": [
                {"layer": one, "checked_through": last} for one, last in self.fused_layers.items()
            ],
            "diagnosis": [line for row in self.headline_rows for line in row.sentences()],
            "first_mismatch": self.first_mismatch and self.first_mismatch.to_json(),
            "first_fault": self.first_fault and self.first_fault.to_json(),
            "tolerance": vars(self.tolerance),
            "dialects": list(self.dialects),
            "notes": list(self.notes),
            "layers": [row.to_json() for row in self.rows],
            "trace": self.trace and self.trace.to_json(),
        }


def _difference_json(difference: Difference) -> dict[str, Any]:
    return {
        "values": difference.values,
        "found": difference.found,
        "mismatches": difference.mismatches,
        **_value_json(difference.first),
        "max_abs_error": difference.max_abs_error,
        "max_ulp_error": difference.max_ulp_error,
    }


def _value_json(first: WrongValue | None) -> dict[str, Any]:
    numbers = ("expected", "actual", "expected_code", "actual_code")
    return {
        "position": first and list(first.position),
        **{key: first and json_number(getattr(first, key)) for key in numbers},
    }
