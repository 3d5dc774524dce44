"""Running networks side by side over labelled images."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..detection.names import data_entry
from ..detection.objects import classify, find_objects, heads
from ..errors import Macc9Error, warn
from ..files import StrPath
from ..images import read_picture
from ..images.datasets import (
    INPUT_SUFFIXES,
    LabelledImage,
    find_images,
    read_classified_images,
    read_labelled_images,
)
from ..images.inputs import picture_input
from ..images.packed import as_input, is_packed, read_packed_images, read_packed_labels
from ..network import Array, Layer, Network, format_shape, run_layers
from .classes import class_count
from .precision import DetectionScore, DetectionTally

__all__ = ["ClassificationScore", "Evaluation", "evaluate", "input_files"]

SCORE_THRESHOLD = 0.005
NMS_LIMIT = 0.45

OnProgress = Callable[[int, int], None]


@dataclass(frozen=True)
class ClassificationScore:
    """The share of images whose class is the best guess, and among the best five."""

    top1: float
    top5: float


@dataclass(frozen=True)
class Evaluation:
    """The network's ``score``, and that of the one ``beside`` it. A classifier has no ``objects``."""

    images: int
    objects: int | None
    score: DetectionScore | ClassificationScore
    beside: DetectionScore | ClassificationScore | None = None


def evaluate(
    network: Network,
    data: StrPath,
    *,
    beside: Network | None = None,
    on_progress: OnProgress = lambda done, total: None,
) -> Evaluation:
    """Score ``network`` on labelled images: mAP50 for a detector, top-1 and top-5 for a classifier.

    ``data`` is a folder or a list of images with Darknet labels, or a .data file whose ``valid`` names
    one; for a classifier, class folders or an .npz of ``images`` and ``labels``. The network
    ``beside`` is scored on the very same inputs.
    """
    networks = [network] if beside is None else [network, beside]
    if len(tasks := dict.fromkeys(map(_task, networks))) > 1:
        raise Macc9Error(
            f"{networks[1].source}: the two models cannot be compared. One is "
            f"{', and the other is '.join(tasks)}"
        )
    # Boxes are mapped back by the way the picture was fitted, which is the first network's.
    networks = [_taking_pictures_as(network, one) for one in networks]
    score = _score_detectors if heads(network) else _score_classifiers
    return score(networks, _scored_set(data), on_progress)


def input_files(source: StrPath) -> set[Path]:
    """The files behind a set of inputs, however it names them."""
    files = [Path(source)] if is_packed(source) else find_images(_scored_set(source), INPUT_SUFFIXES)
    return {file.resolve() for file in files}


def _scored_set(data: StrPath) -> StrPath:
    return data_entry(Path(data), "valid") if Path(data).suffix.lower() == ".data" else data


def _taking_pictures_as(model: Network, network: Network) -> Network:
    return replace(network, inputs=(replace(network.inputs[0], preprocessing=model.inputs[0].preprocessing),))


def _task(network: Network) -> str:
    """What the network does, in words. Refuses one that cannot be scored."""
    first, *others = network.inputs
    if others or (heads(network) and len(first.shape) != 4):
        shapes = " and ".join(format_shape(tensor.shape[1:]) for tensor in network.inputs)
        raise Macc9Error(
            f"{network.source}: only a model with one image as input can be scored, but this has {shapes}"
        )
    output = network.layers[-1].shape[1:]
    if not heads(network) and math.prod(output) != max(output, default=0):
        raise Macc9Error(
            f"{network.source} cannot be scored: its output of {format_shape(output)} is not a detection "
            "head or one score for each class"
        )
    kind = "detector" if heads(network) else "classifier"
    return f"a {kind} of {class_count(network)} classes on {format_shape(first.shape[1:])}"


def _outputs(network: Network, values: Array, wanted: Sequence[Layer]) -> dict[str, Array]:
    return {
        layer.name: layer.decode(codes) for layer, codes in run_layers(network, values) if layer in wanted
    }


def _score_detectors(networks: Sequence[Network], data: StrPath, on_progress: OnProgress) -> Evaluation:
    tensor, head = networks[0].inputs[0], heads(networks[0])[-1][1]
    images, object_classes = read_labelled_images(data, head.classes), head.classes
    if head.background_class is not None:
        images, object_classes = (
            _past_background(images, head.background_class, head.classes, data),
            head.classes - 1,
        )
    if not (objects := sum(len(image.boxes) for image in images)):
        raise Macc9Error(f"{data}: all label files are empty. Scoring needs at least one labelled object")
    nms = NMS_LIMIT if head.suppression else None
    tallies = [DetectionTally(object_classes) for _ in networks]
    for done, image in enumerate(images):
        on_progress(done, len(images))
        pixels = read_picture(image.path, tensor.shape[1])
        values = picture_input(pixels, tensor)
        for network, tally in zip(networks, tallies, strict=True):
            outputs = _outputs(network, values, [layer for layer, _ in heads(network)])
            found = find_objects(
                network, outputs, threshold=SCORE_THRESHOLD, nms=nms, picture_size=pixels.shape[1:]
            )
            tally.add(found, image.boxes)
    return Evaluation(len(images), objects, *(tally.score() for tally in tallies))


def _past_background(
    images: list[LabelledImage], background: int, classes: int, data: StrPath
) -> list[LabelledImage]:
    """Labels in SSD's numbers. Those that use the background's number must count objects alone."""
    used = {int(label) for image in images for label in image.boxes[:, 0]}
    if background not in used:
        return images
    if classes - 1 in used:
        raise Macc9Error(
            f"{data}: the labels use both the background, class {background}, and the last class, "
            f"{classes - 1}. Either skip the background, or number the objects from 0"
        )
    warn(f"class {background} is this network's background, so labels from it on are read as one higher")
    step = np.array([1, 0, 0, 0, 0], np.float32)
    return [replace(one, boxes=one.boxes + step * (one.boxes[:, :1] >= background)) for one in images]


def _classified(data: StrPath, network: Network) -> Sequence[tuple[Path | Array, int]]:
    if not is_packed(data):
        return read_classified_images(data, network.class_names, class_count(network))
    images = read_packed_images(data, network)
    return list(zip(images, read_packed_labels(data, len(images), class_count(network)), strict=True))


def _score_classifiers(networks: Sequence[Network], data: StrPath, on_progress: OnProgress) -> Evaluation:
    samples, hits = _classified(data, networks[0]), np.zeros((len(networks), 2))
    for done, (image, label) in enumerate(samples):
        on_progress(done, len(samples))
        values = as_input(image, networks[0])
        for network, own in zip(networks, hits, strict=True):
            (scores,) = _outputs(network, values, network.layers[-1:]).values()
            guesses = [guess for guess, _ in classify(scores, 5)]
            own += label in guesses[:1], label in guesses
    return Evaluation(
        len(samples), None, *(ClassificationScore(*row) for row in (hits / len(samples)).tolist())
    )
