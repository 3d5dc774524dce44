"""Showing a training run, and turning Ctrl-C into a snapshot."""

import signal
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from ..golden.training import Monitor
from ..golden.training.log import Log
from .model_choice import with_progress
from .output import progress, say

Item = TypeVar("Item")


class _Terminal(Monitor):
    """The bar and the signal handlers arrive with the first step, and leave with ``stack``."""

    def __init__(self, stack: ExitStack, quiet: bool) -> None:
        self._stack, self._quiet = stack, quiet
        self._started = self._interrupted = False

    def note(self, text: str) -> None:
        say(text)

    def line(self, text: str) -> None:
        if not self._quiet:
            say(text)

    def calibrating(self, samples: Collection[Item], title: str) -> Iterable[Item]:
        return with_progress(samples, title)

    def step(self, log: Log, steps: int) -> bool:
        if not self._started:
            self._start()
        self._update(len(log.loss), steps, f"(loss {log.smoothed_loss[-1]:.4g})" if log.loss else "")
        return self._interrupted

    def _start(self) -> None:
        self._started, self._update = True, self._stack.enter_context(progress("Training"))
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._stack.callback(signal.signal, number, signal.signal(number, self._interrupt))

    def _interrupt(self, *_: object) -> None:
        """The first signal lets the step in hand finish. A second does not wait."""
        if self._interrupted:
            raise KeyboardInterrupt
        self._interrupted = True


@contextmanager
def watching(quiet: bool) -> Iterator[Monitor]:
    with ExitStack() as stack:
        yield _Terminal(stack, quiet)
