"""The description file: a user's own layers, integers and arithmetic in TOML. See docs/description.md."""

from .reader import read_description
from .writer import write_description

__all__ = ["read_description", "write_description"]
