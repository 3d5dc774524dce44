"""A cfg's training keys, read into a recipe."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np

from ...errors import Macc9Error, warn
from ...layers import Region, Softmax, Yolo
from ...network import Action, Array, Layer, Network
from ...network.parameters import parameters, with_weights
from ...readers.darknet.cfg import Section
from ..descent.recipe import LEARNED, Parameter, Recipe
from ..descent.rules import CorrectedAdam, Momentum, Rule
from ..descent.schedules import darknet_schedule
from ..losses.boxes import GridLoss, RegionLoss, YoloLoss
from ..losses.loss import Loss
from ..losses.values import CrossEntropy, Distance
from ..samples.augmentation import Augmentation

MAX_BATCH = 1 << 16
DISTANCES: dict[str, Any] = {"sse": "sse", "l1": "l1", "smooth": "smooth"}
HEADS = ("detection", "region", "yolo")
# Keys of the programs' training that this one lacks, with the value at which they change nothing.
IGNORED_KEYS = {
    "net": dict.fromkeys(("mosaic", "mixup", "cutmix", "blur", "gaussian_noise", "label_smooth_eps"), "0"),
    "crop": {"flip": "0", "angle": "0", "saturation": "1", "exposure": "1", "shift": "0"},
    "dropout": {"dropblock": "0"},
    "detection": {"random": "0"},
    "region": {"random": "0", "classfix": "0", "focal_loss": "0"},
    "yolo": {"random": "0", "focal_loss": "0", "iou_loss": "mse", "objectness_smooth": "0"}
    | dict.fromkeys(("iou_thresh", "cls_normalizer", "obj_normalizer"), "1"),
}


def _within(section: Section, key: str, default: float, least: float, below: float = math.inf) -> float:
    value = section.real(key, default)
    if not least <= value < below:
        limit = f" and under {below:g}" if below < math.inf else ""
        raise section.error(key, f"a number of at least {least:g}{limit}")
    return value


def _scales(section: Section) -> dict[str, Any]:
    keys = ("object_scale", "noobject_scale", "class_scale", "coord_scale")
    return {key: section.real(key, 1) for key in keys} | {"rescore": section.flag("rescore")}


def _yolo_loss(section: Section, head: Yolo, **common: Any) -> Loss:
    count = section.integer("num", 1)
    anchors = np.array(section.reals("anchors") or [0.5] * (2 * count), np.float32)[: 2 * count]
    return YoloLoss(
        head=head,
        all_anchors=anchors.reshape(count, 2),
        mask=tuple(section.integers("mask") or range(count)),
        ignore_above=section.real("ignore_thresh", 0.5),
        truth_above=_within(section, "truth_thresh", 1, 0),
        **common,
    )


def _region_loss(section: Section, head: Region, **common: Any) -> Loss:
    return RegionLoss(
        head=head,
        bias_match=section.flag("bias_match"),
        ignore_above=section.real("thresh", 0.5),
        **_scales(section),
        **common,
    )


def _loss(network: Network, layer: Layer, section: Section) -> Loss | None:
    """The kind of section decides the loss, as it decided the operation."""
    operation: Any = layer.operation
    source, softmax = network.tensors[layer.inputs[0]], None
    if section.kind == "cost" and isinstance(source, Layer) and source.operation.action is Action.SOFTMAX:
        softmax, source = cast(Softmax, source.operation), network.tensors[source.inputs[0]]
    common: dict[str, Any] = {"name": layer.name, "source": source.name, "shape": source.shape[1:]}
    match section.kind:
        case "region" | "yolo" if operation.anchors.min() <= 0:
            raise section.error("anchors", "sizes above 0")
        case "gaussian_yolo" | "batchnorm":
            raise Macc9Error(f"{section.place()} macc9 can run this layer, but cannot train it")
        case "yolo":
            return _yolo_loss(section, operation, index=layer.index, **common)
        case "region":
            return _region_loss(section, operation, **common)
        case "detection":
            return GridLoss(head=operation, forced=section.flag("forced"), **_scales(section), **common)
        case "softmax" if not section.flag("noloss"):
            return CrossEntropy(softmax=operation, **common)
        case "cost":
            if (kind := section.text("type", "sse")) not in DISTANCES:
                raise section.error("type", f"one of {', '.join(DISTANCES)}")
            return Distance(kind=DISTANCES[kind], scale=section.real("scale", 1), softmax=softmax, **common)
    return None


def _losses(network: Network, sections: Sequence[Section]) -> tuple[Loss, ...]:
    pairs = zip(network.layers, sections, strict=True)
    losses = tuple(filter(None, (_loss(network, layer, section) for layer, section in pairs)))
    if not losses:
        raise Macc9Error(
            f"{network.source} has nothing to learn from. Add a layer with a loss: [detection], [region], "
            "[yolo], [softmax] or [cost]"
        )
    return losses


def _parameters(layer: Layer, section: Section) -> Iterator[Parameter]:
    rate = 0.0 if section.flag("dont_update") else _within(section, "learning_rate", 1, 0)
    for path in parameters(layer.operation):
        if (role := path.rpartition(".")[2]) in LEARNED:
            yield Parameter((layer.name, path), rate, decay=float(role == "weights"))


def _rule(net: Section, batch: int) -> Rule:
    if not net.flag("adam"):
        return Momentum(_within(net, "momentum", 0.9, 0, 1))
    first, second = _within(net, "b1", 0.9, 0, 1), _within(net, "b2", 0.999, 0, 1)
    # Darknet's epsilon meets summed gradients, and ours are averaged.
    return CorrectedAdam(first, second, _within(net, "eps", 1e-7, 1e-30) / batch)


def _warn_of_ignored_keys(sections: Sequence[Section]) -> None:
    places: dict[str, str] = {}
    for section in sections:
        for key, neutral in IGNORED_KEYS.get(section.kind, {}).items():
            if section.text(key, neutral).removesuffix(".0") != neutral:
                places.setdefault(key, section.place(key))
    for key, place in places.items():
        warn(f"{place} training without {key}, which macc9 does not implement")


def read_recipe(network: Network, sections: Sequence[Section], rate: float | None = None) -> Recipe:
    """``rate`` takes the place of ``learning_rate``."""
    net, *rest = sections
    passes = net.integer("subdivisions", 1, least=1)
    mini_batch = net.integer("batch", 1, 1, MAX_BATCH) // passes
    if not mini_batch:
        raise net.error("subdivisions", "no more than batch")
    batch, losses = mini_batch * passes, _losses(network, rest)
    pairs = list(zip(network.layers, rest, strict=True))
    stop = max((layer.index for layer, section in pairs if section.flag("stopbackward")), default=-1)
    _warn_of_ignored_keys(sections)
    return Recipe(
        mini_batch=mini_batch,
        passes=passes,
        losses=losses,
        parameters=tuple(one for pair in pairs for one in _parameters(*pair)),
        rule=_rule(net, batch),
        schedule=darknet_schedule(net, _within(net, "learning_rate", 0.001, 0) if rate is None else rate),
        divisor=batch,
        cost_divisor=batch * len(losses),
        weight_decay=_within(net, "decay", 0.0001, 0),
        stopped=frozenset(
            layer.name for layer, section in pairs if layer.index <= stop or section.flag("onlyforward")
        ),
    )


def read_augmentation(sections: Sequence[Section]) -> Augmentation:
    net, heads = sections[0], [section for section in sections if section.kind in HEADS]
    width = net.integer("width", None)
    least = net.integer("min_crop", width, least=1)
    return Augmentation(
        flip=net.integer("flip", 1) != 0,
        jitter=_within(heads[-1], "jitter", 0.2, 0, 0.5) if heads else 0.0,
        zoom=(1.0, 1.0) if heads else (least / width, net.integer("max_crop", least, least=least) / width),
        aspect=1.0 if heads else _within(net, "aspect", 1, 0.01),
        angle=0.0 if heads else net.real("angle", 0),
        hue=_within(net, "hue", 0, 0),
        saturation=_within(net, "saturation", 1, 0.01),
        exposure=_within(net, "exposure", 1, 0.01),
    )


def initial_weights(network: Network, random: np.random.Generator) -> Network:
    """Weights as Darknet draws them: normal for convolutions, else uniform, times sqrt(2 / inputs)."""
    arrays: dict[str, dict[str, Array]] = {}
    for layer in network.layers:
        for path, blank in parameters(layer.operation).items():
            if path.rpartition(".")[2] == "weights":
                if layer.kind == "convolutional":
                    values = random.standard_normal(blank.shape, np.float32)
                else:
                    values = random.random(blank.shape, np.float32) * 2 - 1
                inputs = network.macs(layer) // math.prod(layer.shape)
                arrays[layer.name] = {path: values * math.sqrt(2 / inputs)}
    return with_weights(network, arrays)
