import io

import numpy as np
import pytest
from PIL import Image

from macc9.golden import Macc9Error, load, read_input
from macc9.golden.images import image_paths, read_picture
from macc9.golden.images.preprocessing import with_preprocessing
from support.cases import CASES, write_cfg

RESIZED = np.load(CASES / "resize/expected.npz")
PIXELS = np.random.default_rng(1).integers(0, 256, (6, 8, 3), dtype=np.uint8)


@pytest.fixture
def network(tmp_path):
    return load(write_cfg(tmp_path, "[maxpool]", shape=(3, 6, 8)))


@pytest.mark.parametrize("key", [key for key in RESIZED if "_" in key])
def test_resizing_has_darknets_bits(key, tmp_path):
    network = load(write_cfg(tmp_path, "[maxpool]", shape=RESIZED[key].shape))
    image = read_input(CASES / "resize/input.png", with_preprocessing(network, resize=key.split("_")[0]))
    assert image.tobytes() == RESIZED[key].tobytes()


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA"])
def test_other_pixel_formats_read_as_their_colours(mode, tmp_path):
    picture = Image.fromarray(PIXELS).convert(mode)
    if "A" in mode:
        picture.putalpha(9)
    picture.save(tmp_path / "picture.png")
    assert (read_picture(tmp_path / "picture.png").transpose(1, 2, 0) == picture.convert("RGB")).all()


def test_sixteen_bit_grey_keeps_its_high_byte(tmp_path):
    Image.fromarray(np.array([[0x00FF, 0x8001, 0xFFFF]], np.uint16)).save(tmp_path / "deep.png")
    assert read_picture(tmp_path / "deep.png", 1).tolist() == [[[0, 128, 255]]]


def test_colour_becomes_grey_by_darknets_weights(tmp_path):
    Image.fromarray(np.eye(3, dtype=np.uint8)[None] * 255).save(tmp_path / "rgb.png")
    assert read_picture(tmp_path / "rgb.png", 1).tolist() == [[[76, 149, 28]]]


@pytest.mark.parametrize("size", [(1, 1), (500, 1), (1, 500)])
@pytest.mark.parametrize("resize", ["stretch", "letterbox"])
def test_a_picture_one_pixel_wide_fits(size, resize, network, tmp_path):
    Image.new("L", size, 255).save(tmp_path / "thin.png")
    image = read_input(tmp_path / "thin.png", with_preprocessing(network, resize=resize))
    assert image.max() == pytest.approx(1)


def test_mean_scale_and_channel_order(network, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "picture.png")
    changed = with_preprocessing(network, mean="0.1, 0.2;0.3", scale=2, channel_order="bgr")
    expected = (PIXELS[..., ::-1] / 255 - [0.1, 0.2, 0.3]) * 2
    np.testing.assert_allclose(
        read_input(tmp_path / "picture.png", changed)[0].T, expected.swapaxes(0, 1), atol=1e-6
    )
    with pytest.raises(Macc9Error, match="expected a mean of 1 or 3 values"):
        with_preprocessing(network, mean="1,2")


def saved(save, *arguments):
    file = io.BytesIO()
    save(file, *arguments)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.png", b"words", "not a file that can be an input"),
        ("a.png", saved(Image.fromarray(PIXELS).save, "PNG")[:90], "is damaged"),
        ("a.ppm", b"P6 60000 60000 255 ", "at most 80,000,000 pixels"),
        ("a.npy", b"", "not a whole .npy file"),
        ("a.npy", saved(np.save, PIXELS)[:-9], "not a whole .npy file"),
        ("a.npy", saved(np.save, np.array([{}])), "not a whole .npy file"),
        ("a.npy", saved(np.save, np.array(["text"])), "expected an input of real numbers"),
        ("a.npy", saved(np.save, PIXELS), "shape 3x6x8, but this one is 6x8x3; it looks like HWC"),
    ],
    ids=range(8),
)
def test_a_bad_input_is_refused(name, content, message, network, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(Macc9Error, match=f"{name}.*{message}"):
        read_input(tmp_path / name, network)


def test_a_folder_gives_its_pictures_in_order(tmp_path):
    with pytest.raises(Macc9Error, match="has no pictures"):
        image_paths(tmp_path)
    for name in ("b.JPG", "a.png", "._a.png", "a.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in image_paths(tmp_path)] == ["a.png", "b.JPG"]


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pixels_are_read_as_stored_whatever_the_orientation_tag_says(tmp_path, name, orientation):
    pixels, tags = np.arange(45, dtype=np.uint8).reshape(3, 5, 3), Image.Exif()
    tags[274] = orientation
    Image.fromarray(pixels).save(tmp_path / name, exif=tags)
    np.testing.assert_array_equal(read_picture(tmp_path / name), pixels.transpose(2, 0, 1))


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_a_tiff_whose_range_is_not_known_is_refused(tmp_path, dtype):
    Image.fromarray(np.ones((4, 4), dtype)).save(tmp_path / "a.tif")
    with pytest.raises(Macc9Error, match=r"a\.tif: this picture holds .* \.npy tensor"):
        read_picture(tmp_path / "a.tif")
