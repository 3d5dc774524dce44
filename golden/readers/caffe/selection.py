"""The layers that a net has in one phase, in today's syntax."""

from itertools import zip_longest

from ...errors import Macc9Error, shorten
from .inputs import DATA_TYPES
from .layer_types import OPERATIONS
from .schema import Message, enum_name, messages

SAME_IN_V1 = (
    *("name", "bottom", "top", "blobs", "include", "exclude", "loss_weight"),
    *(name for name in messages.V1LayerParameter.DESCRIPTOR.fields_by_name if name.endswith("_param")),
)
SPELLINGS = {name.upper(): name for name in ("Input", *DATA_TYPES, *OPERATIONS)}
SPELLINGS["SOFTMAXLOSS"] = "SoftmaxWithLoss"
TRANSFORMS_IN_DATA_PARAM = ("scale", "mean_file", "crop_size", "mirror")


def _upgraded(old: Message) -> Message:
    layer = messages.LayerParameter(
        **{field.name: value for field, value in old.ListFields() if field.name in SAME_IN_V1}
    )
    layer.type = enum_name(old, "type").title().replace("_", "")
    for name, rate, decay in zip_longest(old.param, old.blobs_lr, old.weight_decay):
        layer.param.add(name=name, lr_mult=rate, decay_mult=decay)
    for name in filter(old.data_param.HasField, TRANSFORMS_IN_DATA_PARAM):
        setattr(layer.transform_param, name, getattr(old.data_param, name))
    return layer


def _meets(state: Message, rule: Message) -> bool:
    return (
        (not rule.HasField("phase") or rule.phase == state.phase)
        and (not rule.HasField("min_level") or state.level >= rule.min_level)
        and (not rule.HasField("max_level") or state.level <= rule.max_level)
        and set(rule.stage) <= set(state.stage)
        and set(rule.not_stage).isdisjoint(state.stage)
    )


def select_layers(
    net: Message, state: Message, path: str, lines: list[int]
) -> tuple[list[tuple[Message, str]], list[Message]]:
    """The layers that exist in ``state``, each with its file and line; and those that do not.

    ``state`` adds to the net's own.
    """
    if net.layer and net.layers:
        raise Macc9Error(f"{path} has both 'layer' and the older 'layers'. Use only one of them")
    merged = messages.NetState(level=net.state.level, stage=net.state.stage)
    merged.MergeFrom(state)
    chosen, left_out = [], []
    for layer, line in zip_longest(net.layer or map(_upgraded, net.layers), lines):
        origin = f"{path}:{line}" if line else path
        layer.type = SPELLINGS.get(layer.type.upper().replace("_", ""), layer.type)
        if layer.include and layer.exclude:
            raise Macc9Error(
                f"{origin}: layer {shorten(layer.name, 80)}: it has both include and exclude rules. Use "
                "only one kind"
            )
        included = not layer.include or any(_meets(merged, rule) for rule in layer.include)
        if included and not any(_meets(merged, rule) for rule in layer.exclude):
            chosen.append((layer, origin))
        else:
            left_out.append(layer)
    return chosen, left_out
