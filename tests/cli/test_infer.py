import numpy as np
import pytest

from support.command import macc9
from support.random_datapaths import limited, shifted

RANDOM = np.random.default_rng(7)
X, W, B = (
    RANDOM.integers(0, 256, (2, 8, 10)),
    RANDOM.integers(-99, 99, (4, 2, 3, 3)),
    RANDOM.integers(-99, 99, 4),
)


def design(weights=W):
    windows = np.lib.stride_tricks.sliding_window_view(X, (3, 3), axis=(1, 2))
    return limited(
        shifted(np.einsum("cyxij,fcij->fyx", windows, weights), 6, "up") + B[:, None, None], 10, "saturate"
    )


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, values in {"x": X.astype(np.uint8), "w": W, "b": B, "y": design()}.items():
        np.save(name, values)
    np.savetxt("x.hex", X.ravel(), fmt="%02x")
    np.savetxt("y.hex", design().ravel() & 1023, fmt="%03x")
    np.savetxt("b.txt", B, fmt="%d")
    W.astype("<i2").tofile("w.bin")
    digits, w, b = ",".join(f"{w & 255:02x}" for w in W.flat), W.ravel().tolist(), B.tolist()
    (tmp_path / "w.coe").write_text(
        f"memory_initialization_radix=16;\nmemory_initialization_vector={digits};"
    )
    header = f"const int8_t w[72] = {{{str(w)[1:-1]}}};\nconst int8_t b[4] = {{{str(b)[1:-1]}}};"
    (tmp_path / "w.h").write_text(header)
    return tmp_path


def infer(x="x.npy", w="w.npy", b="b.npy", y="y.npy", *more):
    return macc9("infer", "-i", x, "--weights", w, "--bias", b, "--dump", y, "-o", "out/design.toml", *more)


@pytest.mark.parametrize(
    "given",
    [
        ("x.npy", "w.npy", "b.npy", "y.npy"),
        ("x.npy", "w.coe", "b.txt", "y.hex"),
        ("x.npy", "w.bin", "b.npy", "y.npy"),
        ("x.hex", "w.h:w", "w.h:b", "y.hex", "--input-shape", "2,8,10"),
    ],
)
def test_the_description_points_at_the_files_as_they_are(files, given):
    outcome = infer(*given)
    assert outcome.status == 0 and 'sum = ["shift 6 half-up", "add bias", "saturate 10"]' in outcome.stdout
    assert [path.name for path in (files / "out").iterdir()] == ["design.toml"]
    assert macc9("check", "out/design.toml", "-i", given[0], "--dump", given[3]).status == 0


def test_a_grey_picture_needs_no_channel_axis(files):
    windows = np.lib.stride_tricks.sliding_window_view(X[0], (3, 3))
    for name, values in {
        "x": X[0],
        "w": W[:, 0],
        "y": np.einsum("yxij,fij->fyx", windows, W[:, 0]) + B[:, None, None],
    }.items():
        np.save(name, values)
    assert infer().status == macc9("check", "out/design.toml", "-i", "x.npy", "--dump", "y.npy").status == 0


def test_a_flipped_kernel_is_status_1_with_its_diagnosis(files):
    np.save("flipped.npy", design(W[:, :, ::-1, ::-1]))
    outcome = infer("x.npy", "w.npy", "b.npy", "flipped.npy", "--json")
    assert outcome.status == 1 and not outcome.json["match"]
    assert outcome.json["check"]["first_mismatch"]["confidence"] == "confirmed"
    assert macc9("check", "out/design.toml", "-i", "x.npy", "--dump", "y.npy").status == 0


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (("x.npy", "none.npy"), "none.npy"),
        (("x.npy", "w.h"), "the name of the one to read"),
        (("x.npy", "w.npy", "x.npy"), "fit no convolution"),
        (("x.npy", "w.npy", "b.npy", "y.npy", "--padding", "a"), "whole numbers"),
        (("x.npy", "w.npy", "b.npy", "y.npy", "-o", "y.npy"), "another name"),
    ],
)
def test_bad_input_is_status_2(files, given, message):
    outcome = infer(*given)
    assert outcome.status == 2 and message in outcome.stderr and not (files / "out").exists()
