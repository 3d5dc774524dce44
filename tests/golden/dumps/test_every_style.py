"""A right dump passes however it is printed, and one with a single wrong value does not."""

import random
import re

import numpy as np
import pytest

from macc9.golden import Macc9Error
from macc9.golden.checking import Result
from macc9.golden.checking.comparison import Inquiry, check_dump
from macc9.golden.dumps import Layout
from macc9.golden.dumps.forms import FORMS
from macc9.golden.dumps.forms.text import chunks
from support.dump_cases import small_case, write_text
from support.printing import CLOSE, CODE_STYLES, MARKED, OPEN, REAL_STYLES, SHARED_STYLES

FAULTS = ("changed", "dropped", "doubled", "moved", "blanked")
LAYOUTS = ("chw", "hwc", "whc", "chw4", "hwc8", "chw-row16", "hwc-row4")
STYLES = [
    pytest.param(format, style, id=f"{format}-{name}")
    for format, styles in (("int8", CODE_STYLES), ("float32", REAL_STYLES))
    for name, style in (styles | SHARED_STYLES).items()
]


class VerdictOnly(Inquiry):
    """Naming the cause of a mismatch would take most of the time."""

    def answer(self, steps, *arguments, **options):
        return Result(tuple(step.row for step in steps), self.tolerance)


def verdict(case, path, **flags):
    return check_dump(case.network, case.image, case.read(path, layers="0", **flags), VerdictOnly())


def passes(case, path, **flags):
    try:
        return verdict(case, path, **flags).match
    except Macc9Error:
        return False


def saved(folder, style, text):
    return write_text(
        folder, style.file, text if isinstance(text, bytes) else re.sub(f"[{OPEN}{CLOSE}]", "", text)
    )


def with_wrong_value(values, fault, rng):
    """As the design would give them. The values that are chosen are not zero, like padding."""
    flat = values.ravel().copy()
    place, other = rng.sample(np.flatnonzero(np.abs(flat) > 0.05).tolist(), 2)
    while abs(float(flat[place]) - float(flat[other])) < 0.05:
        other = rng.choice(np.flatnonzero(flat).tolist())
    if fault in ("dropped", "doubled"):
        return np.delete(flat, place) if fault == "dropped" else np.insert(flat, place, flat[place])
    if fault == "moved":
        flat[[place, other]] = flat[[other, place]]
    elif flat.dtype.kind == "i":
        flat[place] = flat[place] ^ 1 if fault == "changed" else 0
    else:
        flat[place] = flat[place] * 1.03 if fault == "changed" else 0
    return flat.reshape(values.shape)


def with_wrong_text(text, fault, rng):
    """As an editor or a bad link would leave it. A value that is alone on its line takes the line with it."""
    values = list(MARKED.finditer(text))
    value = rng.choice(values)
    start, end = value.span()
    line_start, line_end = text.rfind("\n", 0, start) + 1, text.find("\n", end) + 1 or len(text)
    is_alone = text.count(OPEN, line_start, line_end) == 1
    if fault == "changed":
        digit = re.compile("[0-9a-fA-F]").search(value[1], 2 * value[1].startswith(("0x", "0b0", "0b1")))
        at = start + 1 + digit.start()
        return text[:at] + ("1" if digit[0] != "1" else "0") + text[at + 1 :]
    if fault == "moved":
        other = rng.choice([one for one in values if one[1].strip()[:4] != value[1].strip()[:4]])
        return MARKED.sub(
            lambda one: {value.start(): other, other.start(): value}.get(one.start(), one)[0], text
        )
    if fault == "blanked":
        return text[:start] + " " * len(value[1]) + text[end:]
    if is_alone:
        start, end = line_start, line_end
    return text[:start] + (f"{text[start:end]} " * 2).replace("\n ", "\n") * (fault == "doubled") + text[end:]


@pytest.mark.parametrize(("format", "style"), STYLES)
def test_only_the_right_values_pass(tmp_path, request, format, style):
    case, rng = small_case(format), random.Random(request.node.name)
    values = case.outputs["layer_00"][0]
    text = style.write(values)
    result = verdict(case, saved(tmp_path, style, text), **style.flags)
    assert result.match, result.verdict()
    for fault in FAULTS:
        wrong = [style.write(with_wrong_value(values, fault, rng))]
        wrong += [with_wrong_text(text, fault, rng)] if isinstance(text, str) else []
        for one in wrong:
            assert not passes(case, saved(tmp_path, style, one), **style.flags), fault


@pytest.mark.parametrize(("format", "style"), STYLES)
def test_how_a_file_is_saved_or_cut_into_chunks_does_not_matter(tmp_path, monkeypatch, format, style):
    case = small_case(format)
    text = style.write(case.outputs["layer_00"][0])
    expected = case.read(saved(tmp_path, style, text), layers="0", **style.flags).layers["layer_00"].values
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 701)
    if isinstance(text, str):
        text = "\ufeff\r\n" + text.replace("\n", "\r\n") + "\r\n\r\n"
    dump = case.read(saved(tmp_path, style, text), layers="0", **style.flags)
    assert dump.length_fault is None
    np.testing.assert_array_equal(dump.layers["layer_00"].values, expected)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "name", ["raw", "%d", "packed", "out[i]", "csv by name", "mem save", "xxd", "Intel HEX"]
)
def test_only_the_right_values_pass_in_each_layout(tmp_path, request, name, layout):
    case, rng, style = (
        small_case("int8"),
        random.Random(request.node.name),
        (CODE_STYLES | SHARED_STYLES)[name],
    )
    values, flags = (
        Layout.parse(layout).store(case.outputs["layer_00"]).ravel(),
        {"layout": layout, **style.flags},
    )
    assert verdict(case, saved(tmp_path, style, style.write(values)), **flags).match
    for fault in FAULTS:
        text = style.write(with_wrong_value(values, fault, rng))
        assert not passes(case, saved(tmp_path, style, text), **flags), fault


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("form", [name for name, form in FORMS.items() if form.write])
def test_only_the_right_values_pass_in_each_form_that_we_write(tmp_path, request, form, layout):
    case, rng = small_case("int8"), random.Random(request.node.name)
    path, flags = tmp_path / f"a{FORMS[form].suffixes[0]}", {"codes": True, "layout": layout, "layers": "0"}
    assert verdict(case, case.write(path, **flags), layout=layout).match
    for fault in ("changed", "moved", "blanked"):
        outputs = case.outputs | {"layer_00": with_wrong_value(case.outputs["layer_00"], fault, rng)}
        assert not passes(case, case._replace(outputs=outputs).write(path, **flags), layout=layout), fault
