"""Labelled pictures on disk as a stream of samples. Only paths and labels stay in memory."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...errors import Macc9Error, errors_at
from ...images import prepare_picture, read_picture
from ...images.datasets import read_classified_images, read_labelled_images
from ...network import Array, Input, format_shape
from ..losses.boxes import BoxLoss
from ..losses.loss import Loss
from ..streams import Stream, random_stream
from .archives import stack_truth
from .augmentation import Augmentation

CLASS_LAST = [1, 2, 3, 4, 0]
NO_BOXES = np.empty((0, 5), np.float32)


def folder_classes(folder: Path, classes: int) -> tuple[str, ...]:
    """Class names from the folders inside ``folder``, in order; none if those are numbers."""
    inner = folder.iterdir() if folder.is_dir() else ()
    names = sorted(path.name for path in inner if path.is_dir() and not path.name.startswith("."))
    if all(name.isdecimal() for name in names):
        return ()
    if len(names) != classes:
        raise Macc9Error(f"{folder}: expected a folder for each of {classes} classes, found {len(names)}")
    return tuple(names)


class Pictures:
    """Each epoch has its own order, and each sample its own changes, both set by ``seed`` alone."""

    def __init__(
        self,
        source: Path,
        tensor: Input,
        loss: Loss,
        names: Sequence[str],
        augmentation: Augmentation,
        seed: int,
    ) -> None:
        if len(tensor.shape) != 4:
            shape = format_shape(tensor.shape[1:])
            raise Macc9Error(f"{source}: expected an .npz for an input of shape {shape}, found pictures")
        self._tensor, self._loss, self._augmentation, self._seed = tensor, loss, augmentation, seed
        self._samples: list[tuple[Path, Array, int]]
        if isinstance(loss, BoxLoss):
            labelled = read_labelled_images(source, loss.classes)
            self._samples = [(image.path, image.boxes, 0) for image in labelled]
        else:
            self._samples = [
                (path, NO_BOXES, label) for path, label in read_classified_images(source, names, loss.classes)
            ]
        self.size = len(self._samples)
        self._epoch, self._order = -1, np.arange(self.size)

    def _index(self, place: int) -> int:
        epoch, offset = divmod(place, self.size)
        if epoch != self._epoch:
            self._order = random_stream(self._seed, Stream.ORDER, epoch).permutation(self.size)
            self._epoch = epoch
        return int(self._order[offset])

    def _sample(self, place: int) -> tuple[Array, Array]:
        path, boxes, label = self._samples[self._index(place)]
        pixels = read_picture(path, self._tensor.shape[1])
        random = random_stream(self._seed, Stream.AUGMENTATION, place)
        shuffled = random.permutation(boxes[:, CLASS_LAST])
        pixels, boxes = self._augmentation.apply(pixels, shuffled, self._tensor, random)
        with errors_at(path):
            loss = self._loss
            truth = loss.from_boxes(boxes) if isinstance(loss, BoxLoss) else loss.from_class(label)
        return prepare_picture(pixels, self._tensor), truth

    def batch(self, first: int, count: int) -> tuple[Array, Array]:
        images, truths = zip(*map(self._sample, range(first, first + count)), strict=True)
        return np.stack(images), stack_truth(truths)
