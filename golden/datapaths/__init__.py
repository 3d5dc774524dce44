"""Finding the arithmetic that turns one layer's integers into its dumped outputs. See docs/infer.md."""

from .case import Case, Stated
from .datapath import Datapath
from .readings import find_datapath
from .search import Found
from .undecided import remarks_on, undecided_in

__all__ = ["Case", "Datapath", "Found", "Stated", "find_datapath", "remarks_on", "undecided_in"]
