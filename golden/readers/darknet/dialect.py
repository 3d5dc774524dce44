"""The choices on which the three Darknet programs differ, and which program a cfg needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...errors import Macc9Error, shorten, warn
from .cfg import INT_MAX, Section


@dataclass(frozen=True, kw_only=True)
class Dialect:
    name: str
    norm_epsilon: float
    epsilon_inside_root: bool
    fuses_norm: bool
    batchnorm_has_bias: bool
    resize: Literal["stretch", "letterbox"]
    reorg_reinterprets: bool
    region_cells_first: bool
    nms_limit: float
    grid_nms_limit: float
    single_precision: bool
    dense_leaky_slope: float
    packs_xnor: Literal["never", "same-size", "always"]
    shortcut_by_flat_index: bool
    ignored_keys: frozenset[str]
    lacks: frozenset[str]


# Keys that only some programs read, with the value at which they change nothing.
NEUTRAL_VALUES = {
    "convolutional.cbn": 0,
    "convolutional.groups": 1,
    "convolutional.dilation": 1,
    "convolutional.share_index": None,
    "convolutional.stride_x": None,
    "convolutional.stride_y": None,
    "maxpool.stride_x": None,
    "maxpool.stride_y": None,
    "net.letter_box": 0,
    "route.groups": 1,
    "route.group_id": 0,
    "shortcut.alpha": 1,
    "shortcut.beta": 1,
    "yolo.scale_x_y": 1,
    "yolo.new_coords": 0,
    "yolo.nms_kind": None,
}
# Keys that only some programs read, with the one value at which they change inference.
ACTIVE_VALUES = {"region.classfix": -1}
_DARKNET_KEYS = frozenset({"shortcut.alpha", "shortcut.beta"})
_ALEXEYAB_KEYS = frozenset(NEUTRAL_VALUES) - _DARKNET_KEYS - {"convolutional.groups"}
_ALEXEYAB_ONLY = frozenset(
    {"[gaussian_yolo]", "[local_avgpool]", "[reorg3d]", "[sam]", "[scale_channels]", "swish", "mish", "relu6"}
)
# yolo2_light has a reorg, but not the one that published weights were trained with.
_BEYOND_LIGHT = frozenset(
    {"[avgpool]", "[connected]", "[cost]", "[crop]", "[detection]", "[dropout]", "[local]", "[reorg]"}
    | {"[activation]", "[batchnorm]", "[softmax]", "convolutional.groups"}
    | {"relie", "ramp", "hardtan", "lhtan", "plse", "loggy", "elu", "selu"}
)

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect(
            name="yolo2_light",
            norm_epsilon=1e-6,
            epsilon_inside_root=False,
            fuses_norm=True,
            batchnorm_has_bias=False,
            resize="stretch",
            reorg_reinterprets=False,
            region_cells_first=True,
            nms_limit=0.4,
            grid_nms_limit=0.4,
            single_precision=False,
            dense_leaky_slope=0.1,
            packs_xnor="same-size",
            shortcut_by_flat_index=False,
            ignored_keys=_DARKNET_KEYS | _ALEXEYAB_KEYS,
            lacks=_BEYOND_LIGHT | _ALEXEYAB_ONLY,
        ),
        Dialect(
            name="darknet",
            norm_epsilon=1e-6,
            epsilon_inside_root=False,
            fuses_norm=False,
            batchnorm_has_bias=False,
            resize="letterbox",
            reorg_reinterprets=True,
            region_cells_first=False,
            nms_limit=0.45,
            grid_nms_limit=0.4,
            single_precision=False,
            dense_leaky_slope=0.1,
            packs_xnor="never",
            shortcut_by_flat_index=False,
            ignored_keys=_ALEXEYAB_KEYS | frozenset(ACTIVE_VALUES),
            lacks=_ALEXEYAB_ONLY,
        ),
        Dialect(
            name="alexeyab",
            norm_epsilon=1e-5,
            epsilon_inside_root=True,
            fuses_norm=True,
            batchnorm_has_bias=True,
            resize="stretch",
            reorg_reinterprets=True,
            region_cells_first=True,
            nms_limit=0.45,
            grid_nms_limit=0.45,
            single_precision=True,
            dense_leaky_slope=float(np.float32(0.1)),
            packs_xnor="always",
            shortcut_by_flat_index=True,
            ignored_keys=_DARKNET_KEYS,
            lacks=frozenset(),
        ),
    )
}


def _keys_in_effect(section: Section) -> Iterator[tuple[str, str]]:
    """(key, section.key) for each key that only some programs read, where it changes the result."""
    for key in list(section.options):
        name = f"{section.kind}.{key}"
        if name in NEUTRAL_VALUES:
            neutral = NEUTRAL_VALUES[name]
            if neutral is None or section.real(key, neutral) != neutral:
                yield key, name
        elif name in ACTIVE_VALUES and section.integer(key, 0, least=-INT_MAX) == ACTIVE_VALUES[name]:
            yield key, name


def _features(section: Section) -> Iterator[str]:
    yield f"[{section.kind}]"
    if "activation" in section.options:
        yield section.options["activation"].text
    yield from (name for _, name in _keys_in_effect(section))


def choose_dialect(sections: Sequence[Section], name: str | None) -> tuple[Dialect, str]:
    """The dialect named, or else the first that has all that the cfg uses; and why it was needed."""
    if name is not None:
        if name not in DIALECTS:
            raise Macc9Error(
                f"{shorten(name)} is not a dialect of Darknet. Choose from {', '.join(DIALECTS)}"
            )
        return DIALECTS[name], ""
    features = [feature for section in sections for feature in _features(section)]
    reason = ""
    for dialect in DIALECTS.values():
        missing = [feature for feature in features if feature in dialect.lacks | dialect.ignored_keys]
        if not missing or dialect.name == "alexeyab":
            break
        reason = missing[0].rpartition(".")[2]
    return dialect, reason


def drop_ignored_keys(section: Section, dialect: Dialect) -> None:
    """Remove the keys that this program would pass over, and say so."""
    for key, name in _keys_in_effect(section):
        if name in dialect.ignored_keys:
            warn(f"{section.place(key)} ignoring {key}, as the {dialect.name} dialect does")
            del section.options[key]
