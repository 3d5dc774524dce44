"""Version 1 of .m9 stored a network's arithmetic only as a sentence. This gives the fields back."""

import re

from ..network import Numerics

_SENTENCE = re.compile(
    r"(?P<format>\S+?)(?: data, (?P<weight_format>\S+) weights, (?P<acc_format>\S+) accumulator)?"
    r"(?:, (?!Caffe|dialect )(?P<notes>.+?))?"
    r"(?:, (?P<framework>Caffe))?"
    r"(?:, dialect (?P<dialect>\w+)(?: \(for (?P<dialect_reason>.+)\))?)?"
    r"(?:, order (?P<order>\w+))?"
)
_MAX_LENGTH = 1000


def numerics_of_version_1(sentence: str) -> Numerics:
    """A sentence that the user wrote is kept whole, as a note."""
    if len(sentence) > _MAX_LENGTH or not (match := _SENTENCE.fullmatch(sentence)):
        return Numerics(notes=(sentence,))
    notes = (match["notes"],) if match["notes"] else ()
    return Numerics(**{**match.groupdict(), "notes": notes})
