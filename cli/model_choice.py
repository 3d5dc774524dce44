"""The model that a command line names. It is prepared by the API, and announced here."""

from collections.abc import Collection, Iterator
from typing import TypeVar

from ..golden import preparation
from .output import progress, say

Item = TypeVar("Item")


def with_progress(items: Collection[Item], title: str) -> Iterator[Item]:
    with progress(title) as update:
        for done, item in enumerate(items):
            update(done, len(items))
            yield item


class ModelChoice(preparation.ModelChoice):
    def announce(self, line: str) -> None:
        say(line)

    def track(self, items: Collection[Item], title: str) -> Iterator[Item]:
        return with_progress(items, title)
