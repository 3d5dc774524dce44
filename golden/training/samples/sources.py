"""From the path that a user gives as data to a stream of samples."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from ...errors import Macc9Error, errors_at, shorten
from ...files import StrPath
from ...images import read_picture
from ...images.datasets import find_images
from ...network import Network, Shape
from ..descent.trainer import Source
from ..losses.boxes import BoxLoss
from ..losses.loss import Loss, strictest
from .archives import TEST_KEYS, TRAINING_KEYS, Archive, Keys, Member, find_keys, open_archive
from .augmentation import Augmentation
from .pictures import Pictures, folder_classes


def _is_archive(data: StrPath) -> bool:
    return Path(data).suffix.lower() == ".npz"


def _keys(data: StrPath, choices: Sequence[Keys]) -> Keys:
    with open_archive(Path(data)) as archive:
        if keys := find_keys(archive, choices):
            return keys
        found = shorten(", ".join(name.removesuffix(".npy") for name in archive.namelist()), 100)
    expected = ", or ".join(" and ".join(pair) for pair in choices)
    raise Macc9Error(f"{data}: expected arrays named {expected}; found {found}")


def sample_shape(data: StrPath) -> Shape:
    """That of the first sample, for a network that leaves it to the data."""
    if _is_archive(data):
        with open_archive(Path(data)) as archive:
            return Member(archive, _keys(data, TRAINING_KEYS)[0]).shape[1:]
    first = find_images(data)[0]
    size = read_picture(first).shape[1:]
    with Image.open(first) as picture:
        return 1 if Image.getmodebase(picture.mode) == "L" else 3, *size


def has_test_samples(data: StrPath) -> bool:
    if not _is_archive(data):
        return False
    with open_archive(Path(data)) as archive:
        return find_keys(archive, TEST_KEYS) is not None


def class_names(data: StrPath, network: Network, loss: Loss) -> tuple[str, ...]:
    """The network's, or else those of a folder of classes."""
    if network.class_names or isinstance(loss, BoxLoss) or _is_archive(data):
        return network.class_names
    return folder_classes(Path(data), loss.classes)


def open_source(
    data: StrPath,
    network: Network,
    losses: Sequence[Loss],
    augmentation: Augmentation,
    seed: int,
    *,
    testing: bool = False,
) -> Source:
    with errors_at(network.source):
        loss = strictest(losses)
    if not _is_archive(data):
        return Pictures(Path(data), network.inputs[0], loss, network.class_names, augmentation, seed)
    keys = _keys(data, (*TEST_KEYS, *TRAINING_KEYS) if testing else TRAINING_KEYS)
    return Archive(open_archive(Path(data)), keys, network.inputs[0], loss)
