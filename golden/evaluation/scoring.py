"""Running networks side by side over labelled images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..detection.objects import classify, find_objects, heads
from ..errors import Macc9Error
from ..files import StrPath
from ..images import prepare_picture, read_picture
from ..network import Array, Input, Network, format_shape, run_layers
from .classes import class_count
from .datasets import LabelledImage, read_classified_images, read_packed_images
from .precision import DetectionScore, DetectionTally

__all__ = ["ClassificationScore", "classified_samples", "score_classifiers", "score_detectors"]

SCORE_THRESHOLD = 0.005
NMS_LIMIT = 0.45

Classified = tuple[Path | Array, int]


@dataclass(frozen=True)
class ClassificationScore:
    """The share of images whose class is the best guess, and among the best five."""

    top1: float
    top5: float


def score_detectors(networks: Sequence[Network], images: Iterable[LabelledImage]) -> list[DetectionScore]:
    """mAP50 of each network. They must take the same input, which is then prepared only once."""
    tallies = [DetectionTally(class_count(network)) for network in networks]
    tensor = _picture_input(networks[0])
    for image in images:
        pixels = read_picture(image.path, tensor.shape[1])
        values = prepare_picture(pixels, tensor)
        for network, tally in zip(networks, tallies, strict=True):
            wanted = {layer.name for layer, _ in heads(network)}
            outputs = {
                layer.name: layer.decode(output)
                for layer, output in run_layers(network, values)
                if layer.name in wanted
            }
            found = find_objects(
                network, outputs, threshold=SCORE_THRESHOLD, nms=NMS_LIMIT, picture_size=pixels.shape[1:]
            )
            tally.add(found, image.boxes)
    return [tally.score() for tally in tallies]


def classified_samples(source: StrPath, network: Network) -> Sequence[Classified]:
    """Images with their classes, from files or from an .npz of ``images`` and ``labels``."""
    classes = class_count(network)
    if Path(source).suffix.lower() != ".npz":
        return read_classified_images(source, network.class_names, classes)
    images, labels = read_packed_images(source, network.inputs[0].shape[1])
    if labels is None or labels.size != len(images):
        found = "none" if labels is None else labels.size
        raise Macc9Error(
            f"{source}: expected an array named labels, with {len(images)} classes, found {found}"
        )
    if (wrong := np.flatnonzero(~np.isin(labels.ravel(), np.arange(classes)))).size:
        raise Macc9Error(
            f"{source}: labels[{wrong[0]}]: expected a class from 0 to {classes - 1}, "
            f"found {labels.flat[wrong[0]]}"
        )
    return list(zip(images, map(int, labels.flat), strict=True))


def score_classifiers(
    networks: Sequence[Network], samples: Iterable[Classified]
) -> list[ClassificationScore]:
    """Top-1 and top-5 accuracy of each network. Of equal scores, the lower class ranks first."""
    hits, count = np.zeros((len(networks), 2)), 0
    for image, label in samples:
        values = (
            read_picture(image, _picture_input(networks[0]).shape[1]) if isinstance(image, Path) else image
        )
        if values.dtype == np.uint8:
            values = prepare_picture(values, _picture_input(networks[0]))
        for network, own in zip(networks, hits, strict=True):
            for layer, output in run_layers(network, values):
                if layer is network.layers[-1]:
                    guesses = [guess for guess, _ in classify(layer.decode(output), 5)]
                    own += label in guesses[:1], label in guesses
        count += 1
    return [ClassificationScore(*(own / count).tolist()) for own in hits]


def _picture_input(network: Network) -> Input:
    first, *others = network.inputs
    if others or len(first.shape) != 4:
        shapes = " and ".join(format_shape(tensor.shape[1:]) for tensor in network.inputs)
        raise Macc9Error(
            f"{network.source}: expected one image as input, to score on pictures, found {shapes}"
        )
    return first
