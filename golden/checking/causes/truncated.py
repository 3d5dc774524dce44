"""``truncated``: the values are right as far as they go. It needs no search, so it is not in the list."""

import math

from ..difference import position_of, shown_shape
from ..reading import Reading
from ..result import Finding
from ..wording import format_position


def wrong_length(reading: Reading, *, is_second_dump: bool) -> Finding:
    if reading.found == 0:
        return Finding("truncated", "The dump ends before this layer.", "confirmed")
    if reading.is_short:
        end = reading.found if reading.missing is None else int(reading.missing.argmax())
        where = format_position(position_of(min(end, reading.expected_size - 1), reading.shape), shown_shape(reading.shape))
        lost = "The last word was lost" if reading.expected_size - reading.found <= 16 else "The run stopped early"
        return Finding("truncated", f"{lost}: the dump is right up to {where}, and ends there.", "confirmed")
    if is_second_dump:
        return Finding("truncated", "The first dump is the shorter one; they agree as far as it goes.")
    extra, plane = reading.values[reading.expected_size :], math.prod(reading.shape[2:])
    if len(reading.shape) == 4 and extra.size and extra.size % plane == 0 and not extra.any():
        return Finding("layout", f"The channels are padded with zeros, to {reading.size // plane}.")
    return Finding("unknown", "The layer itself is right. Look for a file that was appended to, or for padding.", None)
