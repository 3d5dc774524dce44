"""Data as users keep it, and what augmentation does to it."""

import colorsys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from macc9.golden import load, read_input
from macc9.golden.demo import write_files
from macc9.golden.network import Input, Preprocessing
from macc9.golden.readers.darknet.cfg import read_sections
from macc9.golden.training.darknet.recipe import read_recipe
from macc9.golden.training.samples.augmentation import Augmentation
from macc9.golden.training.samples.sources import open_source
from support.paths import DATA
from support.training import refusal, small_cfg, small_data, train

DETECTOR = "demo/shapes.cfg"


def source_of(cfg, data, seed=0):
    network = load(cfg)
    return open_source(data, network, read_recipe(network, read_sections(cfg)).losses, Augmentation(), seed)


@pytest.mark.parametrize("resize", ["stretch", "letterbox"])
@pytest.mark.parametrize("seed", range(8))
def test_a_box_follows_its_object(resize, seed):
    pixels = np.zeros((3, 100, 160), np.uint8)
    pixels[0, 20:50, 8:64] = 255
    box = np.array([[36 / 160, 0.35, 56 / 160, 0.3, 7]], np.float32)
    tensor = Input(name="input", shape=(1, 3, 64, 80), preprocessing=Preprocessing(resize=resize))
    moved, boxes = Augmentation(flip=True, jitter=0.2).apply(pixels, box, tensor, np.random.default_rng(seed))
    rows, columns = np.nonzero(moved[0].astype(int) - moved[1] > 127)
    ((x, y, width, height, label),) = boxes * [80, 64, 80, 64, 1]
    edges = [x - width / 2, x + width / 2, y - height / 2, y + height / 2]
    assert edges == pytest.approx([columns.min(), columns.max() + 1, rows.min(), rows.max() + 1], abs=1)
    assert label == 7


def test_colours_change_within_their_limits():
    pixels, tensor = (
        np.tile(np.uint8([120, 90, 60])[:, None, None], (4, 4)),
        Input(name="", shape=(1, 3, 4, 4)),
    )
    changes, random = Augmentation(hue=0.05, saturation=1.5, exposure=2), np.random.default_rng(0)
    colours = (changes.apply(pixels, np.empty((0, 5)), tensor, random)[0][:, 1, 1] for _ in range(300))
    found = np.array([colorsys.rgb_to_hsv(*colour.tolist()) for colour in colours])
    assert found.min(axis=0) == pytest.approx([1 / 12 - 0.05, 0.5 / 1.5, 60], rel=0.1)
    assert found.max(axis=0) == pytest.approx([1 / 12 + 0.05, 0.5 * 1.5, 240], rel=0.1)


def test_each_epoch_has_every_picture_once_in_an_order_of_its_own():
    write_files("demo", scenes=8)
    epochs = source_of(DETECTOR, "demo/scenes").batch(0, 16)[0].reshape(2, 8, -1).sum(axis=2).tolist()
    assert epochs[0] != epochs[1]
    assert sorted(epochs[0]) == sorted(epochs[1]) == sorted(set(epochs[0]))


def test_without_augmentation_a_sample_is_what_detect_sees():
    write_files("demo", scenes=1)
    images, truth = source_of(DETECTOR, "demo/scenes").batch(0, 1)
    np.testing.assert_array_equal(images, read_input("demo/scenes/0000.png", load(DETECTOR)))
    labels = np.roll(np.loadtxt("demo/scenes/0000.txt"), -1, axis=1)
    np.testing.assert_allclose(sorted(truth[0].tolist()), sorted(labels.tolist()), atol=1e-6)


@pytest.mark.parametrize("head", ["region", "yolo", "yolov1"])
def test_a_folder_a_list_and_a_data_file_train_alike_and_a_scene_may_be_empty(head):
    Path("images").mkdir()
    for index, label in enumerate(["1 .5 .4 .3 .2\r\n\r\n0 0 .5 .2 .2", "", "", ""]):
        Image.new("RGB", (40, 30), (60 * index, 0, 90)).save(f"images/{index}.png")
        Path(f"images/{index}.txt").write_text(label)
    Path("train.txt").write_text("".join(f"images\\{index}.png\n" for index in range(4)))
    Path("set.data").write_text("classes = 2\ntrain = train.txt\n")
    cfg = DATA / f"darknet/train-{head}/net.cfg"
    runs = [train(cfg, "--data", data, "--steps", 2)["loss"] for data in ("images", "train.txt", "set.data")]
    assert runs[0] == runs[1] == runs[2]


def test_a_box_lands_in_its_cell_of_the_grid():
    cfg = DATA / "darknet/train-yolov1/net.cfg"
    (loss,) = read_recipe(load(cfg), read_sections(cfg)).losses
    cells = loss.from_boxes(np.array([[0.5, 0.9, 0.3, 0.2, 2]], np.float32))
    assert np.flatnonzero(cells.any(axis=1)).tolist() == [7]
    assert cells[7] == pytest.approx([1, 0, 0, 1, 0.5, 0.7, 0.3, 0.2], abs=1e-6)


def test_a_bad_label_names_its_file_and_line():
    write_files("demo", scenes=2)
    Path("demo/scenes/0001.txt").write_text("0 .5 .5 .2 .2\n5 .5 .5 .2 .2\n")
    message = refusal(DETECTOR, "--data", "demo/scenes")
    assert "0001.txt, line 2: expected a class from 0 to 4" in message


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", ["C", "F"])
def test_an_archive_is_read_in_order_and_wraps(save, order):
    arrays = dict(np.load(small_data()))
    save("other.npz", images=np.array(arrays["images"], ">f8", order=order), truth=arrays["labels"])
    source = source_of(small_cfg(), "other.npz")
    for first in (8, 0, 27):
        images, truth = source.batch(first, 13)
        places = np.arange(first, first + 13) % 10
        np.testing.assert_array_equal(images, arrays["images"][places], strict=True)
        np.testing.assert_array_equal(truth.argmax(axis=1), arrays["labels"][places])


def test_bytes_in_an_archive_are_pictures():
    np.savez("bytes.npz", images=np.full((1, 4, 4), 51, np.uint8), labels=[0])
    assert source_of(small_cfg(), "bytes.npz").batch(0, 1)[0] == pytest.approx(0.2)


def test_an_archive_is_not_held_in_memory():
    np.savez_compressed("big.npz", images=np.zeros((400, 1, 128, 128), np.float32), labels=np.zeros(400))
    network = load(cfg := small_cfg("width=128\nheight=128"))
    losses = read_recipe(network, read_sections(cfg)).losses
    tracemalloc.start()
    try:
        source = open_source("big.npz", network, losses, Augmentation(), 0)
        for first in range(0, 440, 4):
            source.batch(first, 4)
        assert tracemalloc.get_traced_memory()[1] < 3e6
    finally:
        tracemalloc.stop()


IMAGES = np.zeros((2, 1, 4, 4))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": IMAGES}, "expected arrays named images and truth"),
        ({"images": IMAGES[:, :, :3], "truth": [0, 1]}, "expected images of shape Nx1x4x4, found 2x1x3x4"),
        ({"images": IMAGES, "truth": [0]}, "expected truth for 2 images, found 1"),
        ({"images": IMAGES, "truth": [0, 2]}, "truth[1]: expected a class from 0 to 1, found 2"),
        ({"images": IMAGES, "truth": np.zeros((2, 3))}, "truth[0]: expected 2 values or a class, found 3"),
        ({"images": IMAGES, "truth": [[1, 0], [0, 7]]}, "truth[1]: expected a share from 0 to 1"),
        ({"images": IMAGES + np.nan, "truth": [0, 1]}, "images[0]: expected finite numbers"),
        ({"images": IMAGES, "truth": np.array([{}, {}])}, "expected truth to hold numbers"),
        ({"images": IMAGES[:0], "truth": []}, "expected images to hold numbers for each sample"),
    ],
)
def test_bad_archives(arrays, message):
    np.savez("bad.npz", **arrays)
    assert f"bad.npz: {message}" in refusal(small_cfg(), "--data", "bad.npz", "--steps", 1)


def test_a_cut_archive():
    small_data().write_bytes(Path("small.npz").read_bytes()[:500])
    assert "small.npz is not a whole .npz" in refusal(small_cfg(), "--data", "small.npz", "--steps", 1)
