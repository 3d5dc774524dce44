"""What ``infer`` found, for each layer and as a whole."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..checking import Result
from ..checking.comparison import check_arrays, check_dump
from ..checking.inquiry import Inquiry
from ..checking.result import Finding
from ..datapaths import Found, remarks_on, undecided_in
from ..dumps import Dump
from ..network import Array, Inputs, Network

JSON_VERSION = 1


@dataclass(frozen=True)
class InferredLayer:
    """``keys`` were written into the description. With them, ``wrong`` of the dump's ``values`` differ.

    The rest are sentences. ``undecided`` has the choices that the data leaves open, ``remarks`` those that
    the user should confirm, and ``fault`` says why the keys are no answer, where that is known.
    """

    name: str
    keys: dict[str, Any]
    values: int
    wrong: int
    undecided: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    fault: str = ""

    @classmethod
    def of(
        cls, name: str, keys: dict[str, Any], found: Found, remarks: tuple[str, ...] = ()
    ) -> "InferredLayer":
        case, path = found.case, found.datapath
        values = case.y.size if case.known is None else int(case.known.sum())
        if found.wrong or found.fault:
            return cls(
                name, keys, values, found.wrong, remarks=remarks, fault=found.fault and f"{found.fault}."
            )
        return cls(
            name, keys, values, 0, tuple(undecided_in(path, case)), (*remarks, *remarks_on(path, case))
        )

    @property
    def is_exact(self) -> bool:
        return not self.wrong and not self.fault

    @property
    def headline(self) -> str:
        if self.wrong:
            return (
                f"Nothing fits. The nearest arithmetic gets {self.wrong:,} of {self.values:,} values wrong."
            )
        return "Nothing fits." if self.fault else f"This arithmetic gives all {self.values:,} values."

    def sentences(self) -> list[str]:
        return [
            *filter(None, [self.fault]),
            *(f"Please confirm: {_lowered(remark)}" for remark in self.remarks),
            *(f"Not decided: {_lowered(choice)}" for choice in self.undecided),
        ]


def _lowered(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def checked(
    network: Network, inputs: Inputs, dump: Dump | Mapping[str, Array], layers: Iterable[InferredLayer]
) -> Result:
    """As ``check``, which here must not suggest the search that has just failed."""
    inquiry = Inquiry(infer_command="")
    result = (
        check_dump(network, inputs, dump, inquiry)
        if isinstance(dump, Dump)
        else check_arrays(network, inputs, dump, inquiry)
    )
    if all(layer.is_exact for layer in layers):
        return result
    small = Finding("unknown", "The errors are small, but no rounding that was tried gives them.", None)
    return replace(
        result,
        rows=tuple(replace(row, finding=small) if row.cause == "rounding" else row for row in result.rows),
    )


@dataclass(frozen=True, eq=False)
class Inference:
    """The description at ``path`` is ``network``, and ``check`` is its comparison with the whole dump."""

    path: Path
    layers: tuple[InferredLayer, ...]
    network: Network
    check: Result

    @property
    def match(self) -> bool:
        """Whether the description reproduces every value."""
        return self.check.match and all(layer.is_exact for layer in self.layers)

    def verdict(self) -> str:
        if self.match:
            values = sum(row.difference.values for row in self.check.rows)
            return " ".join(
                [f"Found it! {self.path} gives all {values:,} values exactly.", *self.check.scope()]
            )
        if names := [layer.name for layer in self.layers if not layer.is_exact]:
            return f"No arithmetic fits {', '.join(names)}. {self.path} has the nearest one."
        return f"{self.path} does not give the whole dump. {self.check.verdict()}"

    def to_json(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            "match": self.match,
            "verdict": self.verdict(),
            "description": str(self.path),
            "layers": [vars(layer) | {"exact": layer.is_exact} for layer in self.layers],
            "check": self.check.to_json(),
        }
