import numpy as np
import pytest

from macc9.golden import Macc9Error
from macc9.golden.dumps import read_pair
from support.dump_cases import read_alone, write_text

RANDOM = np.random.default_rng(1)
ARRAYS = {
    "int8": RANDOM.normal(0, 30, 301).clip(-128, 127).astype("i1"),
    "int16": RANDOM.normal(0, 900, 300).astype("<i2"),
    "int32": RANDOM.normal(0, 3e5, 300).astype("<i4"),
    "float32": RANDOM.normal(0, 3, 300).astype("<f4"),
}


def saved(folder, name, array):
    patterns = array.view(f"u{array.itemsize}").tolist()
    texts = {
        "raw.bin": array.tobytes(),
        "words.hex": "".join(f"{word:0{2 * array.itemsize}x}\n" for word in patterns),
        "signed.txt": "".join(f"{value!r}\n" for value in array.tolist()),
        "unsigned.txt": "".join(f"{word:10}\n" for word in patterns),
    }
    return write_text(folder, name, texts[name])


def assert_same_values(dumps):
    assert [dump.length_fault for dump in dumps] == [None, None]
    for ours, theirs in zip(*(dump.layers.values() for dump in dumps), strict=True):
        np.testing.assert_array_equal(ours.values.ravel(), theirs.values.ravel())


@pytest.mark.parametrize("type", ARRAYS)
def test_raw_bytes_alone_get_their_type_from_their_looks(tmp_path, type):
    np.testing.assert_array_equal(read_alone(saved(tmp_path, "raw.bin", ARRAYS[type])).values, ARRAYS[type])


@pytest.mark.parametrize("type", ARRAYS)
@pytest.mark.parametrize("bare", ["raw.bin", "words.hex"])
@pytest.mark.parametrize("other", ["words.hex", "signed.txt", "unsigned.txt"])
def test_a_file_with_no_type_takes_the_others(tmp_path, type, bare, other):
    paths = [saved(tmp_path, name, ARRAYS[type]) for name in (bare, other)]
    assert_same_values(read_pair(*paths))
    assert_same_values(read_pair(*paths[::-1]))


def test_the_others_length_tells_the_packing(tmp_path):
    codes = ARRAYS["int8"][:300]
    assert_same_values(
        read_pair(saved(tmp_path, "words.hex", codes.view("<i4")), saved(tmp_path, "signed.txt", codes))
    )


@pytest.mark.parametrize("type", ["int16", "float32"])
def test_garbage_is_read_like_the_reference(tmp_path, type):
    garbage = write_text(tmp_path, "board.bin", RANDOM.bytes(ARRAYS[type].nbytes))
    (layer,) = read_pair(saved(tmp_path, "raw.bin", ARRAYS[type]), garbage)[1].layers.values()
    assert (layer.storage.type_name, layer.shape) == (type, (300,))


def test_a_joined_file_is_cut_into_the_others_arrays(tmp_path):
    values = ARRAYS["float32"]
    np.savez(tmp_path / "a.npz", first=values[:200].reshape(2, 10, 10), second=values[200:])
    dumps = read_pair(tmp_path / "a.npz", saved(tmp_path, "raw.bin", values))
    assert list(dumps[1].layers) == ["first", "second"]
    assert_same_values(dumps)


def test_whole_reals_tell_the_type_of_codes_beside_them(tmp_path):
    codes = np.arange(100, 240, dtype=np.uint8)
    np.save(tmp_path / "a.npy", codes.astype(np.float32))
    for path in (
        write_text(tmp_path, "b.hex", codes.tobytes().hex("\n")),
        write_text(tmp_path, "b.bin", codes.astype("<i2").tobytes()),
    ):
        (layer,) = read_pair(tmp_path / "a.npy", path)[1].layers.values()
        np.testing.assert_array_equal(layer.values, codes)


def test_codes_beside_real_values_need_their_scale(tmp_path):
    codes = np.arange(-70, 70, dtype="<i2")
    np.save(tmp_path / "a.npy", np.float32(codes / 16))
    with pytest.raises(Macc9Error, match="--model or --fraction-bits"):
        read_pair(tmp_path / "a.npy", write_text(tmp_path, "b.bin", codes.tobytes()))
