"""The user's cache: folders that appear whole or not at all, however many runs want them."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

__all__ = ["cache_folder", "cached", "delete_builds", "digest", "is_being_filled", "is_whole"]

_COMPLETE = ".complete"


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


def cached(name: str, fill: Callable[[Path], None], watched: str = "*") -> Path:
    """The cache's folder ``name``, which ``fill`` fills unless an earlier run finished doing so.

    It is filled again if a file that matches ``watched`` has been lost or changed since.
    """
    folder = cache_folder() / name
    if not is_whole(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not is_whole(folder):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                files = [path for path in folder.glob(watched) if path.is_file()]
                prints = {str(path.relative_to(folder)): _fingerprint(path) for path in files}
                (folder / _COMPLETE).write_text(json.dumps(prints), encoding="utf-8")
    return folder


def is_whole(folder: Path) -> bool:
    try:
        prints = json.loads((folder / _COMPLETE).read_bytes())
        return all(_fingerprint(folder / name) == recorded for name, recorded in prints.items())
    except (OSError, ValueError, AttributeError):
        return False


def _fingerprint(path: Path) -> str:
    """The contents, and whether the file may be run: some CI caches restore files without their modes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() + "x" * os.access(path, os.X_OK)
