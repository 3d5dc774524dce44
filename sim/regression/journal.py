"""The record of finished images: JSON lines, after one that gives the format's version."""

import hashlib
import json
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ...golden.errors import Macc9Error
from ...golden.network import Network
from ..settings import DEFAULT_TIMEOUT, Settings
from ..toolchain import cache_folder

FORMAT, VERSION = "macc9-regression", 1
_PLACE_FIELDS = {"origin", "source", "other_names", "other_dialects"}


def _feed(digest: "hashlib._Hash", value: Any) -> None:
    if isinstance(value, np.ndarray):
        digest.update(f"{value.dtype}{value.shape}".encode())
        digest.update(np.ascontiguousarray(value).data)
    elif is_dataclass(value):
        own = [getattr(value, field.name) for field in fields(value) if field.name not in _PLACE_FIELDS]
        _feed(digest, [type(value).__name__, *own])
    elif isinstance(value, list | tuple | Mapping):
        digest.update(f"[{len(value)}".encode())
        for item in value.items() if isinstance(value, Mapping) else value:
            _feed(digest, item)
    else:
        digest.update(f"{value!r},".encode())


def content_key(*values: Any) -> str:
    digest = hashlib.sha256()
    _feed(digest, values)
    return digest.hexdigest()


@cache
def code_key() -> str:
    """Changes with the code of macc9 that computes results."""
    package = Path(__file__).parents[2]
    patterns = (f"{part}/**/*.{suffix}" for part in ("golden", "hw", "sim") for suffix in ("py", "sv", "j2"))
    return content_key([path.read_bytes() for pattern in patterns for path in sorted(package.glob(pattern))])


def require_same_code(code: str) -> None:
    """On a worker, given the ``code_key`` of the sender."""
    if code != code_key():
        raise Macc9Error(
            f"the worker {platform.node()} has another macc9. Install the same macc9 on every worker"
        )


def run_key(network: Network, settings: Settings) -> str:
    """Changes with anything but the image that could change a result."""
    return content_key(network, replace(settings, jobs=1, timeout=DEFAULT_TIMEOUT), code_key())


def _in_cache(suffix: str, *identity: object) -> Path:
    return cache_folder() / "regressions" / f"{content_key(*identity)[:20]}{suffix}"


def default_journal_path(key: str, images: Path) -> Path:
    """One for each folder of ``images``, so that several folders can run at once."""
    return _in_cache(".jsonl", key, images.resolve())


class Journal:
    """Reports by key. Each is on disk before :meth:`add` returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.reports: dict[str, dict[str, Any]] = {}
        text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
        if not text:
            self._append({"format": FORMAT, "version": VERSION})
            return
        header, *entries = map(_parse, text.split("\n"))
        if header != {"format": FORMAT, "version": VERSION}:
            found = f"version {header.get('version')}" if header.get("format") == FORMAT else "another file"
            raise Macc9Error(f"{path}: expected a {FORMAT} record of version {VERSION}, found {found}")
        # A line that a crash cut short has no report, and its image runs again.
        self.reports = {e["key"]: e["report"] for e in entries if e.keys() >= {"key", "report"}}
        if not text.endswith("\n"):
            self._append(None)

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["Journal"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(_in_cache(".lock", path.resolve())).acquire(timeout=0)
        except Timeout:
            raise Macc9Error(
                f"{path}: another run is using this record; wait for it, or give --record"
            ) from None
        with lock:
            yield cls(path)

    def add(self, key: str, image: str, report: dict[str, Any]) -> None:
        self._append({"key": key, "image": image, "report": report})
        self.reports[key] = report

    def _append(self, entry: dict[str, Any] | None) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write("\n" if entry is None else json.dumps(entry) + "\n")
            file.flush()
            os.fsync(file.fileno())


def _parse(line: str) -> dict[str, Any]:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return entry if isinstance(entry, dict) else {}
