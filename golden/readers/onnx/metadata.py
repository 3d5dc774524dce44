"""What Ultralytics notes in a model's metadata."""

import ast
from collections.abc import Mapping
from dataclasses import replace

from ...network import Network, Preprocessing
from ...network.preprocessing import PRESETS

MAX_TEXT = 1 << 21


def _class_names(text: str) -> tuple[str, ...]:
    """From a Python dictionary of class numbers and names. Anything else is ignored."""
    try:
        names = ast.literal_eval(text[:MAX_TEXT])
        return tuple(str(names[number]) for number in range(len(names)))
    except (ValueError, SyntaxError, TypeError, LookupError, RecursionError, MemoryError):
        return ()


def with_metadata(network: Network, metadata: Mapping[str, str], *, is_whole: bool) -> Network:
    """A network that ``--until`` has cut short has no classes."""
    if not {"stride", "names"} <= metadata.keys():
        return network
    (first, *others), task = network.inputs, metadata.get("task")
    if first.encoding is None:
        steps = Preprocessing("crop", filter="pillow") if task == "classify" else PRESETS["ultralytics"]
        network = replace(network, inputs=(replace(first, preprocessing=steps), *others))
    if not is_whole:
        return network
    layout = "end2end" if metadata.get("end2end") == "True" else "pose" if task == "pose" else ""
    return replace(
        network, class_names=_class_names(metadata["names"]), output_layout="obb" if task == "obb" else layout
    )
