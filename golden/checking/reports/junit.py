"""JUnit XML, which CI servers show as a list of tests: a suite for each run, and a test for each layer."""

import re
from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

from ...files import StrPath, atomic_path

Outcome = Mapping[str, Any] | str
"""A result in its JSON form, or the message of an error that kept it from running."""

_ON_HOST = "On the host, so not verified."
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: object) -> ElementTree.Element:
    element = ElementTree.SubElement(
        parent, tag, {key: _NOT_IN_XML.sub("?", str(value)) for key, value in attributes.items()}
    )
    element.text = _NOT_IN_XML.sub("?", text) or None
    return element


def _count(element: ElementTree.Element) -> None:
    for key, tag in (
        ("tests", "testcase"),
        ("failures", "failure"),
        ("errors", "error"),
        ("skipped", "skipped"),
    ):
        element.set(key, str(len(element.findall(f".//{tag}"))))


def _not_verified(result: Mapping[str, Any]) -> dict[str, str]:
    """The reason, for each layer that was not compared and each step that a simulation left to the host."""
    left_out = result.get("not_compared", {})
    reasons = dict.fromkeys(left_out.get("layers", ()), "It was not compared.")
    for fused in result.get("fused_layers", ()):
        reasons[fused["layer"]] = f"It was checked only through layer {fused['checked_through']}."
    reasons |= dict.fromkeys(result.get("host_layers", ()), _ON_HOST)
    reasons |= dict.fromkeys(result.get("unchosen_layers", ()), "--layers left it out.")
    steps = {f"the {part} of {name}": _ON_HOST for name, part in result.get("host_steps", {}).items()}
    unpaired = {f"array {name}": "It has no partner." for name in left_out.get("unpaired", ())}
    return {f"layer {label}": reason for label, reason in reasons.items()} | steps | unpaired


def _add_test(
    suite: ElementTree.Element, name: str, test: Mapping[str, Any], outcome: Mapping[str, Any]
) -> None:
    """A verification has tests in place of layers."""
    case = _add(suite, "testcase", classname=name, name=test["name"])
    if test["status"] == "failed":
        is_reduced = test["name"] == outcome["failure"]["test"]
        text = "\n".join(outcome["diagnosis"]) if is_reduced else test["reason"]
        _add(case, "failure", text, type=test["kind"], message=test["reason"])
    elif test["status"] != "passed":
        _add(case, "skipped", message=test["reason"])


def write_junit(outcomes: Mapping[str, Outcome], path: StrPath) -> None:
    """Write one suite for each of ``outcomes``, under its name."""
    root = ElementTree.Element("testsuites", name="macc9")
    for name, outcome in outcomes.items():
        suite = _add(root, "testsuite", name=name)
        if isinstance(outcome, str):
            _add(_add(suite, "testcase", classname=name, name="run"), "error", outcome, message=outcome)
        else:
            for test in outcome.get("tests", ()):
                _add_test(suite, name, test, outcome)
            for row in () if "tests" in outcome else outcome["layers"]:
                case = _add(suite, "testcase", classname=name, name=f"layer {row['layer']}")
                if not row["match"]:
                    cause = "inherited" if row["origin"] == "inherited" else row["cause"] or "differs"
                    _add(
                        case, "failure", "\n".join(row["diagnosis"]), type=cause, message=row["diagnosis"][0]
                    )
            for part, reason in _not_verified(outcome).items():
                _add(_add(suite, "testcase", classname=name, name=part), "skipped", message=reason)
            _add(suite, "system-out", outcome["verdict"])
        _count(suite)
    _count(root)
    ElementTree.indent(root)
    with atomic_path(path) as scratch:
        ElementTree.ElementTree(root).write(scratch, encoding="utf-8", xml_declaration=True)
