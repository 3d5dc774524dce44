"""One network on many images, over an executor, recorded so that an interrupted run continues."""

from .running import Outcome, run_regression

__all__ = ["Outcome", "run_regression"]
