"""What every proof has: a design, covers that show that it is not empty, and bugs that it must catch."""

from dataclasses import dataclass
from typing import NamedTuple

from .designs import emitted
from .verdicts import NotProved, Refuted


class Bug(NamedTuple):
    """With ``new`` for ``old`` in the Verilog of the instance ``path``, the claim ``breaks`` must fail."""

    breaks: str
    old: str
    new: str
    path: str = ""


@dataclass(frozen=True, kw_only=True)
class Proof:
    """About the instance ``path`` of the Verilog that `designs` has under the name ``design``.

    The designs ``also`` must have the same text there, so that it holds for them too.
    """

    name: str
    design: str
    path: str = ""
    also: tuple[str, ...] = ()
    bugs: tuple[Bug, ...]

    @staticmethod
    def source_of(design, path):
        return emitted(design).under(path)

    def check(self, source, folder, only=None):
        """Gives the numbers of claims and covers. With ``only``, it just tries to refute that claim."""
        raise NotImplementedError

    def run(self, folder):
        """Gives a summary, or raises `NotProved`."""
        source = self.source_of(self.design, self.path)
        for other in self.also:
            if self.source_of(other, self.path).text() != source.text():
                raise NotProved(f"{self.path} of {other} differs from that of {self.design}")
        claims, covers = self.check(source, folder)
        if not (claims and covers and self.bugs):
            raise NotProved("it lacks a claim, a cover or an injected bug")
        for number, bug in enumerate(self.bugs):
            faulty = source.edited(bug.path, bug.old, bug.new)
            try:
                self.check(faulty, folder / f"bug_{number}", only=bug.breaks)
            except Refuted:
                continue
            raise NotProved(f"'{bug.breaks}' misses an injected bug: `{bug.new}` for `{bug.old}`")
        return f"claims {claims}, covers {covers}, bugs caught {len(self.bugs)}"
