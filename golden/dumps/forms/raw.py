"""Raw binary, which records nothing about itself."""

from typing import IO

import numpy as np

from ..contents import Contents
from .form import DumpFile, StoredArray


def read_raw(file: DumpFile) -> list[Contents]:
    data = np.fromfile(file.path, np.uint8)
    return [Contents(name=file.path.stem, source=str(file.path), kind="bytes", data=data)]


def write_raw(file: IO[bytes], array: StoredArray) -> None:
    file.write(np.ascontiguousarray(array.storage.to_words(array.values.reshape(-1))).data)
