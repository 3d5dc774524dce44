"""Each loss's gradient, against finite differences of the function that it descends.

Darknet prints another figure than that, so for its heads the function is written out here.
"""

import numpy as np
import pytest

from macc9.golden import load
from macc9.golden.layers import Softmax
from macc9.golden.readers.darknet.cfg import read_sections
from macc9.golden.training.darknet.recipe import read_recipe
from macc9.golden.training.losses.values import CrossEntropy, Distance, Euclidean
from support.gradients import slope_error
from support.training import small_cfg

COMMON = {"name": "loss", "source": "x", "shape": (6,)}
TRUTH = np.float32([[0, 1, 0, 0, 0, 1], [1, 0, 0, 0, 1, 0]])
# On a 4x4 grid this lies in row 1 and column 2, and is nearest the second anchor.
BOX = np.float32([[[0.6, 0.3, 0.5, 0.6, 1]]])
BOX_TARGET, BOX_WEIGHT = np.array([0.4, 0.2, np.log(2 / 2.5), np.log(2.4 / 2)]), 2 - 0.5 * 0.6
HEAD = "[convolutional]\nfilters=14\nsize=1\n[{}]\nclasses=2\nnum=2\nanchors=1,1,2.5,2\n"


@pytest.mark.parametrize(
    ("loss", "share"),
    [
        (Euclidean(**COMMON), 1),
        (CrossEntropy(softmax=Softmax(groups=2, temperature=2), **COMMON), 2),
        (Distance(kind="smooth", scale=3, **COMMON), 3 / 2),
    ],
    ids=["euclidean", "softmax in groups", "smooth"],
)
def test_a_loss_of_values(loss, share):
    x = TRUTH + np.linspace(-2, 2, 12, dtype=np.float32).reshape(2, 6)
    gradient = loss.score(x, TRUTH, 0).gradient
    assert slope_error(lambda x: share * loss.score(x, TRUTH, 0).cost, x, gradient) < 2e-3


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def binary_entropy(x, target):
    return np.sum(np.logaddexp(0, x) - target * x)


def head_error(layers, function, seen):
    """``function`` takes the (anchor, entry, row, column) inputs. Every entry is probed."""
    cfg = small_cfg(layers=layers)
    (loss,) = read_recipe(load(cfg), read_sections(cfg)).losses
    x = np.random.default_rng(0).standard_normal((1, 14, 4, 4), np.float32)
    gradient = loss.score(x, BOX, seen).gradient
    return slope_error(lambda x: function(x.reshape(2, 7, 4, 4).astype(float)), x, gradient, probes=x.size)


def test_yolo():
    def function(x):
        own = x[1, :, 1, 2]
        box = binary_entropy(own[:2], BOX_TARGET[:2]) + np.sum((own[2:4] - BOX_TARGET[2:]) ** 2) / 2
        objectness = binary_entropy(x[:, 4], 0) - own[4]
        return BOX_WEIGHT * box + objectness + binary_entropy(own[5:], np.array([0, 1]))

    assert head_error(HEAD.format("yolo") + "mask=0,1\nignore_thresh=1", function, 0) < 2e-3


@pytest.mark.parametrize(("seen", "prior"), [(12_799, 0.01), (12_800, 0)])
def test_region(seen, prior):
    def function(x):
        boxes = np.moveaxis(np.concatenate([sigmoid(x[:, :2]), x[:, 2:4]], axis=1), 1, -1)
        squares = prior * np.sum((boxes - [0.5, 0.5, 0, 0]) ** 2, axis=-1) + 0.5 * sigmoid(x[:, 4]) ** 2
        own = x[1, :, 1, 2]
        squares[1, 1, 2] = 2 * BOX_WEIGHT * np.sum((boxes[1, 1, 2] - BOX_TARGET) ** 2)
        squares[1, 1, 2] += 5 * (1 - sigmoid(own[4])) ** 2
        return squares.sum() / 2 + 3 * (np.logaddexp(*own[5:]) - own[6])

    keys = (
        "softmax=1\nbias_match=1\nthresh=1\nobject_scale=5\nnoobject_scale=.5\nclass_scale=3\ncoord_scale=2"
    )
    assert head_error(HEAD.format("region") + keys, function, seen) < 1e-4
