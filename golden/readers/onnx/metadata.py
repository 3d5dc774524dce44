"""What Ultralytics notes in a model's metadata."""

import ast
from collections.abc import Mapping

MAX_TEXT = 1 << 21


def class_names(metadata: Mapping[str, str]) -> tuple[str, ...]:
    """From ``names``, a Python dictionary from class numbers to names. Anything else is ignored."""
    try:
        names = ast.literal_eval(metadata.get("names", "")[:MAX_TEXT])
        return tuple(str(names[number]) for number in range(len(names)))
    except (ValueError, SyntaxError, TypeError, LookupError, RecursionError, MemoryError):
        return ()
