"""JUnit XML, which CI servers show as a list of tests: a suite for each run, and a test for each layer."""

import re
from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

from ...files import StrPath, atomic_path

Outcome = Mapping[str, Any] | str
"""A result in its JSON form, or the message of an error that kept it from running."""

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: object) -> ElementTree.Element:
    element = ElementTree.SubElement(
        parent, tag, {key: _NOT_IN_XML.sub("?", str(value)) for key, value in attributes.items()}
    )
    element.text = _NOT_IN_XML.sub("?", text) or None
    return element


def _count(element: ElementTree.Element) -> None:
    for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        element.set(key, str(len(element.findall(f".//{tag}"))))


def _not_verified(result: Mapping[str, Any]) -> list[str]:
    """What a simulation left to the host."""
    parts = [f"layer {label}" for label in result.get("host_layers", ())]
    parts += [f"the {part} of {name}" for name, part in result.get("host_steps", {}).items()]
    return [f"On the host, so not verified: {', '.join(parts)}."] if parts else []


def write_junit(outcomes: Mapping[str, Outcome], path: StrPath) -> None:
    """Write one suite for each of ``outcomes``, under its name."""
    root = ElementTree.Element("testsuites", name="macc9")
    for name, outcome in outcomes.items():
        suite = _add(root, "testsuite", name=name)
        if isinstance(outcome, str):
            _add(_add(suite, "testcase", classname=name, name="run"), "error", outcome, message=outcome)
        else:
            for row in outcome["layers"]:
                case = _add(suite, "testcase", classname=name, name=f"layer {row['layer']}")
                if not row["match"]:
                    cause = "inherited" if row["origin"] == "inherited" else row["cause"] or "differs"
                    _add(
                        case, "failure", "\n".join(row["diagnosis"]), type=cause, message=row["diagnosis"][0]
                    )
            _add(suite, "system-out", "\n".join([*_not_verified(outcome), outcome["verdict"]]))
        _count(suite)
    _count(root)
    ElementTree.indent(root)
    with atomic_path(path) as scratch:
        ElementTree.ElementTree(root).write(scratch, encoding="utf-8", xml_declaration=True)
