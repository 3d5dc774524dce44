"""What counts as a proof. Only a solver's definite answer does."""

import os

SECONDS = int(os.environ.get("PROOF_SECONDS") or 300)
"""For one question to a solver. The longest takes a small part of this."""


class NotProved(Exception):
    """Any outcome but a proof: a time-out, an unknown answer, or a tool that fails."""


class Refuted(NotProved):
    """There is a counterexample."""
