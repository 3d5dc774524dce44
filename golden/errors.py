"""What macc9 raises and warns about when a user can mend the cause."""

__all__ = ["Macc9Error", "Macc9Warning"]


class Macc9Error(Exception):
    """Bad input or a missing tool. The message names the file, the place, and what was expected."""


class Macc9Warning(UserWarning):
    """Something was ignored or assumed, and the work went on."""
