"""Samples in an .npz file, read in order and a mini-batch at a time."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np

from ...errors import Macc9Error, errors_at
from ...images import prepare_picture
from ...network import Array, Input, format_shape
from ..losses.loss import Loss

Keys = tuple[str, str]

TRAINING_KEYS = (("images", "truth"), ("images", "labels"), ("train_data", "train_label"), ("data", "label"))
TEST_KEYS = (("test_data", "test_label"), ("test_images", "test_truth"))
CHECKED_AT_ONCE = 256
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, SyntaxError, TokenError, NotImplementedError)


def stack_truth(truths: Sequence[Array]) -> Array:
    """Images' truths as one array; shorter lists of boxes end in zeros."""
    stacked = np.zeros((len(truths), max(map(len, truths)), *truths[0].shape[1:]), np.float32)
    for row, truth in zip(stacked, truths, strict=True):
        row[: len(truth)] = truth
    return stacked


@contextmanager
def _reading_archive(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise Macc9Error(
            f"{path} is not a whole .npz file of numbers ({error}). Save it again with numpy.savez"
        ) from None


def open_archive(path: Path) -> zipfile.ZipFile:
    with _reading_archive(path):
        return zipfile.ZipFile(path)


def find_keys(archive: zipfile.ZipFile, choices: Sequence[Keys]) -> Keys | None:
    names = set(archive.namelist())
    return next((pair for pair in choices if {f"{key}.npy" for key in pair} <= names), None)


class Member:
    """One array of an archive. Only one in Fortran order has to be held whole."""

    def __init__(self, archive: zipfile.ZipFile, key: str) -> None:
        self.path, self.key = Path(archive.filename or ""), key
        with _reading_archive(self.path):
            self._file = archive.open(f"{key}.npy")
            is_old = np.lib.format.read_magic(self._file) == (1, 0)
            read_header = (
                np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0
            )
            self.shape, fortran, self.type = read_header(self._file)
            self._start = self._file.tell()
            if self.type.kind not in "fiub" or not self.shape or self.shape[0] < 1:
                found = f"{format_shape(self.shape)} of {self.type}"
                raise Macc9Error(
                    f"{self.path}: expected {key} to hold numbers for each sample, found {found}"
                )
            self._row_bytes = math.prod(self.shape[1:]) * self.type.itemsize
            if archive.getinfo(f"{key}.npy").file_size < self._start + self.shape[0] * self._row_bytes:
                raise EOFError(f"{key} is cut short")
            self._whole = None
            if fortran:
                self._whole = np.frombuffer(self._file.read(), self.type).reshape(self.shape, order="F")

    def rows(self, first: int, count: int) -> Array:
        """So many rows as float32, wrapping round."""
        parts = []
        while count:
            first %= self.shape[0]
            parts.append(self._run(first, min(count, self.shape[0] - first)))
            first, count = first + len(parts[-1]), count - len(parts[-1])
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(np.concatenate(parts), np.float32)

    def _run(self, first: int, count: int) -> Array:
        if self._whole is not None:
            return self._whole[first : first + count]
        with _reading_archive(self.path):
            self._file.seek(self._start + first * self._row_bytes)
            data = self._file.read(count * self._row_bytes)
            return np.frombuffer(data, self.type).reshape(count, *self.shape[1:])


class Archive:
    """A source whose images are used as they are, but for bytes, which are pictures to prepare.

    All of its truth is checked at the start.
    """

    def __init__(self, archive: zipfile.ZipFile, keys: Keys, tensor: Input, loss: Loss) -> None:
        self._images, self._truth = images, truth = Member(archive, keys[0]), Member(archive, keys[1])
        self._loss, self._tensor, self._shape = loss, tensor, tensor.shape[1:]
        self.size = images.shape[0]
        if [side for side in images.shape[1:] if side != 1] != [side for side in self._shape if side != 1]:
            raise Macc9Error(
                f"{images.path}: expected {images.key} of shape Nx{format_shape(self._shape)}, "
                f"found {format_shape(images.shape)}"
            )
        if truth.shape[0] != self.size:
            raise Macc9Error(
                f"{truth.path}: expected {truth.key} for {self.size} images, found {truth.shape[0]}"
            )
        for first in range(0, self.size, CHECKED_AT_ONCE):
            self._read_truth(first, min(CHECKED_AT_ONCE, self.size - first))

    def _finite_rows(self, member: Member, first: int, count: int) -> Array:
        rows = member.rows(first, count)
        finite = np.isfinite(rows).reshape(count, -1).all(axis=1)
        if not finite.all():
            place = self._place(member, first + int(finite.argmin()))
            raise Macc9Error(f"{place}: expected finite numbers, found NaN or infinity")
        return rows

    def _place(self, member: Member, index: int) -> str:
        return f"{member.path}: {member.key}[{index % self.size}]"

    def _read_truth(self, first: int, count: int) -> Array:
        truths = []
        for index, truth in enumerate(self._finite_rows(self._truth, first, count), first):
            with errors_at(self._place(self._truth, index)):
                truths.append(self._loss.checked(np.asarray(truth)))
        return stack_truth(truths)

    def batch(self, first: int, count: int) -> tuple[Array, Array]:
        images = self._finite_rows(self._images, first, count).reshape(count, *self._shape)
        if self._images.type == np.uint8 and images.ndim == 4:
            images = np.stack([prepare_picture(pixels, self._tensor) for pixels in images.astype(np.uint8)])
        return images, self._read_truth(first, count)
