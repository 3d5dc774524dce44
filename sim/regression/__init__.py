"""One network on many images, over an executor, recorded so that an interrupted run continues."""

from .executors import open_executor
from .journal import Journal, default_journal_path, run_key
from .running import Outcome, run_regression

__all__ = ["Journal", "Outcome", "default_journal_path", "open_executor", "run_key", "run_regression"]
