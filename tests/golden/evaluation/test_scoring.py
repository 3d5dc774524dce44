import numpy as np
import pytest
from PIL import Image

from macc9.golden import Macc9Error
from macc9.golden.evaluation import ClassificationScore, evaluate
from macc9.golden.network.parameters import with_weights
from support.cases import seeded_network


@pytest.fixture
def classifier(tmp_path):
    """Of seven pixels, the brightest is the class."""
    network, _ = seeded_network(tmp_path, "[connected] output=7 activation=linear [softmax]", (1, 1, 7))
    arrays = {"weights": np.eye(7, dtype=np.float32)[..., None, None], "bias": np.zeros(7, np.float32)}
    return with_weights(network, {"layer_00": arrays})


FALLING = np.tile(np.arange(7, 0, -1, dtype=np.uint8), (4, 1, 1))


@pytest.mark.parametrize("images", [FALLING, FALLING[:, None], np.float32(FALLING[:, None])])
def test_top_1_and_top_5_from_an_npz(tmp_path, classifier, images):
    np.savez(tmp_path / "set.npz", images=images, labels=[0, 1, 4, 5])
    found = evaluate(classifier, tmp_path / "set.npz", beside=classifier)
    assert found.score == found.beside == ClassificationScore(top1=0.25, top5=0.75)
    assert (found.images, found.objects) == (4, None)


def test_top_1_and_top_5_from_class_folders(tmp_path, classifier):
    for label in (0, 3):
        (tmp_path / str(label)).mkdir()
        Image.fromarray(FALLING[0]).save(tmp_path / f"{label}/a.png")
    assert evaluate(classifier, tmp_path).score == ClassificationScore(top1=0.5, top5=1)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"data": FALLING}, "an array named images, found 'data'"),
        ({"images": FALLING}, "an array named labels"),
        ({"images": FALLING, "labels": [0]}, "each of 4 images, found 1"),
        ({"images": FALLING, "labels": [0, 1, 7, 0]}, r"labels\[2\]: expected a class from 0 to 6"),
        ({"images": FALLING, "labels": list("abcd")}, "labels as numbers"),
        ({"images": np.zeros((4, 7)), "labels": [0] * 4}, "images as Nx1x1x7, found 4x7"),
        ({"images": np.array([{}], object)}, "a whole .npz file of numbers"),
    ],
)
def test_a_bad_npz_is_refused(tmp_path, classifier, arrays, message):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(Macc9Error, match=message):
        evaluate(classifier, tmp_path / "set.npz")


def test_networks_that_cannot_be_scored_are_refused(tmp_path, classifier):
    mapper, _ = seeded_network(tmp_path, "[conv] filters=2 size=1 activation=linear")
    with pytest.raises(Macc9Error, match="output of 2x8x8 is not a detection head"):
        evaluate(mapper, tmp_path)
    other, _ = seeded_network(tmp_path, "[connected] output=2 activation=linear", (1, 1, 7))
    with pytest.raises(
        Macc9Error, match="a classifier of 7 classes on 1x1x7, and the other is a classifier of 2"
    ):
        evaluate(classifier, tmp_path, beside=other)
