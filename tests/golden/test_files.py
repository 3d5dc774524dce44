import pytest

from macc9.golden import Macc9Error
from macc9.golden.files import atomic_path


def test_a_failure_to_write_names_the_output_and_not_the_scratch_file(tmp_path):
    with pytest.raises(FileNotFoundError) as caught, atomic_path(tmp_path / "gone/out.bin") as scratch:
        scratch.parent.rmdir()
        scratch.write_bytes(b"")
    assert caught.value.filename == tmp_path / "gone/out.bin"


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Macc9Error, match="Give another folder"), atomic_path(tmp_path / "file/out.bin"):
        pass
