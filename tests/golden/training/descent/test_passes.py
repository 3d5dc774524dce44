"""Whole graphs and their losses, against finite differences."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from macc9.golden import load
from macc9.golden.readers.darknet.cfg import read_sections
from macc9.golden.seeding import seeded_weights
from macc9.golden.training.darknet.recipe import read_recipe
from macc9.golden.training.descent.passes import Pass
from macc9.golden.training.descent.trainer import State
from support.gradients import slope_error
from support.training import small_cfg

CONVOLUTION = "[convolutional]\nfilters={}\nsize={}\npad=1\nactivation={}\n"


def errors(layers, truth, share):
    """``share`` is the part of the cost's derivative that Darknet passes back."""
    cfg = small_cfg(layers=layers)
    network = seeded_weights(load(cfg), 1)
    recipe, state = read_recipe(network, read_sections(Path(cfg))), State.of(network)
    images = np.random.default_rng(0).random((2, 1, 4, 4), np.float32)
    truth = np.stack([recipe.losses[0].checked(one) for one in truth])

    def run(changed):
        weighted = replace(state, arrays=state.arrays | changed).apply_to(network)
        return Pass(weighted, recipe, images, truth, 1 << 20, np.random.default_rng(0))

    return [
        slope_error(
            lambda array, key=key: share * run({key: array}).scores[0].cost, state.arrays[key], gradient
        )
        for key, gradient in run({}).backward()
    ]


@pytest.mark.parametrize(("loss", "share"), [("[softmax]", 1), ("[cost]", 0.5), ("[cost]\ntype=l1", 1)])
def test_a_tensor_with_three_readers_one_of_them_1x1(loss, share):
    layers = CONVOLUTION.format(3, 3, "tanh") + CONVOLUTION.format(3, 1, "tanh")
    layers += f"[shortcut]\nfrom=0\nactivation=linear\n[route]\nlayers=0,-1\n[avgpool]\n{loss}"
    found = errors(layers, np.array([1, 4], np.float32), share)
    assert len(found) == 4
    assert max(found) < 5e-3


def test_the_grid_loss_with_unit_scales():
    layers = (
        "[connected]\noutput=48\nactivation=linear\n[detection]\nclasses=2\ncoords=4\nside=2\nnum=2\nsqrt=1"
    )
    truth = np.zeros((2, 4, 7), np.float32)
    truth[:, 1] = 1, 0, 1, 0.3, 0.6, 0.4, 0.5
    assert max(errors(layers, truth, 0.5)) < 5e-3
