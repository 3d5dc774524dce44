import numpy as np
import pytest

from macc9.golden import Macc9Error
from macc9.golden.dumps import DumpOptions
from macc9.golden.dumps.integers import read_integers
from support.dump_cases import write_text

TWO_ARRAYS = "const int8_t w[2][2] = {{1, 0xff}, {0xfe, 4}};\nconst short b[] = {300, -1};"


def read(folder, name, text, array=None, count=None, **flags):
    return read_integers(write_text(folder, name, text), DumpOptions.parse(**flags), array=array, count=count)


@pytest.mark.parametrize(
    ("name", "text", "flags", "expected"),
    [
        ("a.txt", "07\n0f\nfe\n", {"type": "int8"}, [7, 15, -2]),
        ("a.txt", "07\n0f\nfe\n", {"type": "uint8"}, [7, 15, 254]),
        ("a.hex", "7ff 800 fff", {"type": "int12"}, [2047, -2048, -1]),
        ("a.hex", "fffe 00fe 0001", {"type": "int8"}, [-2, -2, 1]),
        ("a.hex", "1 0 1", {"type": "uint1"}, [1, 0, 1]),
        ("a.hex", "ffffffffffffffff 1", {"type": "uint64"}, [2**64 - 1, 1]),
        ("a.hex", "ffffffffffffffff 1", {"type": "int64"}, [-1, 1]),
        ("a.hex", "04fe0201 00000005", {"type": "int8", "count": 5}, [1, 2, -2, 4, 5]),
        ("a.hex", "fff001", {"type": "int12", "pack": 2, "lane_order": "msb"}, [-1, 1]),
        ("a.hex", "0a 0b 00 xx", {"type": "int8", "count": 2, "deep": True}, [10, 11]),
        ("a.bin", b"\x01\xff\x02\x00", {"type": "int16"}, [-255, 2]),
        ("a.bin", b"\xf1\x07", {"type": "int4", "count": 3}, [1, -1, 7]),
        ("a.txt", "1.000e+00\n-3.000e+02\n", {}, [1, -300]),
        ("a.txt", "1\n255\n", {"type": "int8"}, [1, -1]),
        ("a.coe", "radix=10;\ncoefdata=-4,3;", {"type": "int3"}, [-4, 3]),
        ("a.h", TWO_ARRAYS, {"type": "int8", "array": "w"}, [[1, -1], [-2, 4]]),
        ("a.h", TWO_ARRAYS, {"array": "b"}, [300, -1]),
    ],
)
def test_integers_of_every_type(tmp_path, name, text, flags, expected):
    assert read(tmp_path, name, text, **flags).tolist() == expected


def test_an_npy_file_keeps_its_shape(tmp_path):
    np.save(tmp_path / "a.npy", np.uint8([[1, 200]]))
    assert read_integers(tmp_path / "a.npy").tolist() == [[1, 200]]


@pytest.mark.parametrize(
    ("name", "text", "flags", "message"),
    [
        ("a.hex", "0a 1ff", {"type": "int8"}, "fit int8, found 511 as value 1"),
        ("a.txt", "1\n-1\n", {"type": "uint8"}, "fit uint8, found -1"),
        ("a.txt", "200\n-1\n", {"type": "int8"}, "fit int8, found 200"),
        ("a.txt", "1\n2.5\n", {}, "expected integers, found 2.5"),
        ("a.hex", "0a xx", {"type": "int8"}, "value 1 is X"),
        ("a.hex", "0a 0b", {}, "does not record its type"),
        ("a.hex", "0a 0b", {"type": "int8", "count": 3}, "expected 3 values, found 2"),
        ("a.bin", b"\x01\xff\x02", {"type": "int16"}, "whole words of 2 bytes"),
        ("a.h", TWO_ARRAYS, {}, "the name of the one to read, found w, b"),
    ],
)
def test_what_does_not_fit_is_refused(tmp_path, name, text, flags, message):
    with pytest.raises(Macc9Error, match=message):
        read(tmp_path, name, text, **flags)
