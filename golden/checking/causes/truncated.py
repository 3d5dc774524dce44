"""``truncated``: the values are right as far as they go. It needs no search, so it is not in the list."""

import math
from dataclasses import replace

from ...dumps import Dump
from ..measuring.difference import Difference, position_of, shown_shape
from ..measuring.reading import Reading
from ..result import Finding, Result, Row
from ..wording import format_position

_VALUES_IN_A_WORD = 16


def wrong_length(reading: Reading) -> Finding:
    if reading.found == 0:
        return Finding("truncated", "The dump ends before this layer.", "confirmed")
    if reading.is_short:
        end = reading.found if reading.missing is None else int(reading.missing.argmax())
        position = position_of(min(end, reading.expected_size - 1), reading.shape)
        where = format_position(position, shown_shape(reading.shape))
        is_one_word = reading.expected_size - reading.found <= _VALUES_IN_A_WORD
        lost = "The last word was lost" if is_one_word else "The run stopped early"
        return Finding("truncated", f"{lost}: the dump is right, but ends before {where}.", "confirmed")
    extra, plane = reading.values[reading.expected_size :], math.prod(reading.shape[2:])
    if len(reading.shape) == 4 and extra.size and extra.size % plane == 0 and not extra.any():
        return Finding("layout", f"The channels are padded with zeros, to {reading.size // plane}.")
    return Finding(
        "unknown", "The layer itself is right. Look for a file that was appended to, or for padding.", None
    )


def with_length_faults(result: Result, *dumps: Dump) -> Result:
    """A dump of the wrong length never matches, even if the fault lies outside the compared layers."""
    fault = next(filter(None, (dump.length_fault for dump in dumps)), None)
    if fault is None or not result.match:
        return result
    name, difference = fault.layer or "dump", Difference(fault.expected, fault.found, has_right_length=False)
    finding = Finding("unknown", "", None) if fault.kind == "long" else Finding("truncated", "", "confirmed")
    row = Row(name, name, "", (fault.expected,), difference, "own", finding, symptom=fault.message)
    return replace(result, rows=(*result.rows, row))
