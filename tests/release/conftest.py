import shutil
import tarfile

import pytest

from support.paths import RELEASE


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """A folder with the files that release 0.1.0 wrote."""
    folder = tmp_path_factory.mktemp("release")
    for path in RELEASE.glob("*.tar.xz"):
        with tarfile.open(path) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


@pytest.fixture
def in_stored(stored, tmp_path, monkeypatch):
    """Work in a copy of that folder, without the many models."""
    monkeypatch.chdir(
        shutil.copytree(stored, tmp_path / "copy", ignore=shutil.ignore_patterns("*.*.m9", "*.*.npz"))
    )
