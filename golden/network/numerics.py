"""Which number formats a network computes in, and whose rules it follows."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Numerics:
    """The facts behind ``Network.arithmetic``. The operations alone decide the results.

    ``format`` is that of the data, as ``--format`` spells it. ``notes`` are only shown. ``framework`` is
    the kind of file, where that is worth saying. ``dialect`` is the program or runtime whose rules are
    followed, and ``dialect_reason`` the part of the model that made it the default. ``misfits`` has a
    layer's name and a sentence for each weight, bias or slope that its type could not hold.
    """

    format: str = ""
    weight_format: str | None = None
    acc_format: str | None = None
    notes: tuple[str, ...] = ()
    framework: str | None = None
    dialect: str | None = None
    dialect_reason: str | None = None
    order: str | None = None
    misfits: tuple[tuple[str, str], ...] = ()

    @property
    def is_imported(self) -> bool:
        """Whether it comes from a description or another program's graph, and not from Darknet or Caffe."""
        return self.format == "integers" or self.framework not in (None, "Caffe")

    def __str__(self) -> str:
        reason = f" (for {self.dialect_reason})" if self.dialect_reason else ""
        words = (
            f"{self.format} data" if self.weight_format else self.format,
            self.weight_format and f"{self.weight_format} weights",
            self.acc_format and f"{self.acc_format} accumulator",
            *self.notes,
            self.framework,
            self.dialect and f"dialect {self.dialect}{reason}",
            self.order and f"order {self.order}",
        )
        return ", ".join(filter(None, words))
