"""The user's cache: folders that appear whole or not at all, however many runs want them."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

__all__ = ["cache_folder", "cached", "delete_builds", "digest", "is_being_filled"]


def cache_folder() -> Path:
    """``$MACC9_CACHE``, or the platform's cache folder for macc9. It is safe to delete."""
    return Path(os.environ.get("MACC9_CACHE") or platformdirs.user_cache_path("macc9")).absolute()


def delete_builds() -> int:
    """Delete compiled designs and generated Verilog, which nothing else does. Gives their bytes."""
    folders = [cache_folder() / name for name in ("builds", "verilog")]
    size = sum(path.lstat().st_size for folder in folders for path in folder.rglob("*"))
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    return size


def digest(*parts: object) -> str:
    """A short name for ``parts``, which must have a stable ``repr``."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def is_being_filled(name: str) -> bool:
    try:
        with FileLock(cache_folder() / f"{name}.lock", timeout=0):
            return False
    except Timeout:
        return True


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The cache's folder ``name``, which ``fill`` fills unless an earlier run finished doing so."""
    folder = cache_folder() / name
    complete = folder / ".complete"
    if not complete.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                complete.touch()
    return folder
