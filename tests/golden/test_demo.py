import numpy as np
import pytest

from macc9.golden.demo import write_files
from macc9.golden.demo.scenes import OUTLINES, draw_scene
from support.command import macc9


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo")
    write_files(path)
    return path


def test_the_files(folder):
    assert (folder / "shapes.weights").stat().st_size < 500_000
    assert (folder / "shapes.names").read_text().split() == list(OUTLINES)
    assert len(list(folder.glob("scenes/*.png"))) == len(list(folder.glob("scenes/*.txt"))) == 32


def test_a_seed_sets_the_scenes():
    first, again, other = (draw_scene(seed, 3, 48)[0].tobytes() for seed in (0, 0, 1))
    assert first == again != other


def test_boxes_lie_inside_the_scene():
    boxes = np.concatenate([draw_scene(0, number, 16)[1] for number in range(40)])
    assert (np.abs(boxes[:, 1:3] - 0.5) + boxes[:, 3:] / 2 < 0.5).all()


def test_the_detector_finds_unseen_shapes_in_float_and_in_int8(folder):
    model = folder / "shapes.cfg", folder / "shapes.weights", "--data", folder / "scenes", "--json"
    whole = macc9("eval", *model).json["map50"]
    int8 = macc9("eval", *model, "--format", "int8", "--calibrate", folder / "scenes").json["map50"]
    assert whole >= 0.9
    assert int8 >= whole - 0.01
