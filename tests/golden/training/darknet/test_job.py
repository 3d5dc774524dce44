"""The keys of a cfg that the recorded runs leave out."""

from pathlib import Path

import numpy as np
import pytest

from macc9.golden import load
from macc9.golden.readers.darknet.weights import NEW_HEADER, layer_bytes, write_weights
from macc9.golden.seeding import seeded_weights
from support.command import macc9
from support.training import SMALL_LAYERS, case_file, darknet_case, refusal, small_cfg, small_data, train


def changes(cfg, steps=1):
    """What training adds to the weights of layers 0 and 2."""
    before = seeded_weights(load(cfg), 0)
    write_weights("start.weights", before)
    train(cfg, "start.weights", "--data", small_data(), "--steps", steps, "-o", "out.weights")
    after = load(cfg, "out.weights")
    return [after.layers[i].operation.weights - before.layers[i].operation.weights for i in (0, 2)]


def test_adams_first_step_has_the_size_of_the_rate():
    for adam, plain in zip(changes(small_cfg("adam=1")), changes(small_cfg()), strict=True):
        np.testing.assert_allclose(adam, 0.05 * np.sign(plain), rtol=0.01)


@pytest.mark.parametrize("key", ["stopbackward=1", "onlyforward=1", "dont_update=1", "learning_rate=0"])
def test_a_frozen_layer(key):
    first, last = changes(small_cfg("decay=0", first=key), steps=3)
    assert not first.any()
    assert last.all()


def test_a_layers_own_rate_multiplies_the_networks():
    plain, halved = changes(small_cfg()), changes(small_cfg(first="learning_rate=.5"))
    np.testing.assert_allclose(halved[0], plain[0] / 2, atol=1e-7)
    np.testing.assert_array_equal(halved[1], plain[1])


def test_subdivisions_change_nothing_without_batch_norm():
    np.testing.assert_allclose(
        changes(small_cfg("subdivisions=4"), 3)[0], changes(small_cfg(), 3)[0], atol=1e-6
    )


@pytest.mark.parametrize("loss", ["[softmax]", "[softmax]\n[cost]", "[cost]\ntype=smooth", "[cost]\ntype=L1"])
def test_each_loss_learns_up_to_max_batches(loss):
    cfg = small_cfg("max_batches=60\nlearning_rate=.02", layers=SMALL_LAYERS.replace("[softmax]", loss))
    found = train(cfg, "--data", small_data(4))
    assert (found["steps"], found["output"]) == (60, "small_final.weights")
    assert min(found["loss"]) < found["loss"][0] / 5
    assert "60 steps are already made" in refusal(cfg, found["output"], "--data", "small.npz")


def test_a_backbone_may_lack_the_last_layers():
    network = seeded_weights(load(small_cfg()), 0)
    write_weights("whole.weights", network)
    size = NEW_HEADER.size + layer_bytes(network.layers[0])
    Path("part.weights").write_bytes(Path("whole.weights").read_bytes()[:size])
    outcome = macc9("train", "small.cfg", "part.weights", "--data", small_data(), "--steps", 1, "--rate", 0)
    assert "holds only the first layers" in outcome.stderr
    first, _, last, _ = load("small.cfg", "small_final.weights").layers
    np.testing.assert_array_equal(first.operation.weights, network.layers[0].operation.weights)
    assert last.operation.weights.all()


def test_a_1x1_convolution_adds_its_gradient_where_darknets_overwrites(shared, tmp_path):
    folder = shared / "darknet/cases/train-yolo-1x1"
    found = train(*darknet_case(folder, tmp_path), "--steps", 1, "-o", "out.weights")
    assert found["loss"] == pytest.approx(case_file(folder)["loss"][:1], rel=1e-4)
    start, ours, theirs = (
        load(folder / "net.cfg", path).layers
        for path in (folder / "net.weights", "out.weights", folder / "after_1.weights")
    )

    def agrees(index):
        before, one, other = (layers[index].operation.weights for layers in (start, ours, theirs))
        return np.abs(one - other).max() < 0.01 * np.abs(other - before).max()

    assert agrees(-2)
    assert not agrees(0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("subdivisions=8", "small.cfg:2: [net] subdivisions: expected no more than batch"),
        ("momentum=1", "momentum: expected a number of at least 0 and under 1"),
        ("learning_rate=-1", "learning_rate: expected a number of at least 0"),
        ("policy=steps", "steps: expected a list of steps"),
        ("policy=steps\nsteps=1,2\nscales=.1", "scales: expected 2 numbers"),
        ("max_batches=0", "max_batches: it is 0"),
    ],
)
def test_bad_keys(keys, message):
    assert message in refusal(small_cfg(keys), "--data", small_data())


def test_a_network_needs_a_loss():
    cfg = small_cfg(layers=SMALL_LAYERS.replace("[softmax]", ""))
    assert "Add a layer with a loss" in refusal(cfg, "--data", small_data())


def test_a_key_that_is_not_implemented_is_named():
    outcome = macc9("train", small_cfg("mosaic=1"), "--data", small_data(), "--steps", 1)
    assert "small.cfg:2: [net] training without mosaic" in outcome.stderr


def test_warm_restarts_double_their_cycle():
    keys = "policy=sgdr\nsgdr_cycle=2\nlearning_rate_min=.01"
    rates = train(small_cfg(keys), "--data", small_data(), "--steps", 6)["learning_rate"]
    assert rates == pytest.approx([0.03, 0.01, 0.03 + 0.02 * 0.5**0.5, 0.03, 0.03 - 0.02 * 0.5**0.5, 0.01])


def test_random_rates_differ_and_stay_below_the_rate():
    rates = train(small_cfg("policy=random"), "--data", small_data(), "--steps", 6)["learning_rate"]
    assert len(set(rates)) == 6
    assert 0 < min(rates) < max(rates) < 0.05


def test_a_schedule_that_has_ended_is_pointed_out():
    arguments = small_cfg("policy=poly\nmax_batches=2"), "--data", small_data()
    outcome = macc9("train", *arguments, train(*arguments)["output"], "--steps", 2)
    assert "the learning rate is 0 after step 2; --clear" in outcome.stderr


def yolo(classes):
    head = f"[yolo]\nclasses={classes}\nnum=1\nmask=0\nanchors=2,2\n"
    return f"[convolutional]\nfilters={5 + classes}\nsize=1\nactivation=linear\n{head}"


@pytest.mark.parametrize(
    ("layers", "truth", "message"),
    [
        (yolo(2) + "[route]\nlayers=0\n" + yolo(1), [0.5, 0.5, 0.3, 0.3, 1], "a class from 0 to 0, found 1"),
        (yolo(2) + "[route]\nlayers=0\n[avgpool]\n[softmax]", [0] * 5, "one kind of truth for all losses"),
        (
            "[connected]\noutput=6\n[detection]\nclasses=1\ncoords=4\nside=1\nnum=1",
            [1, 1, 0.5, 0.5, 30, 20],
            "boxes as fractions, found 30",
        ),
    ],
    ids=["classes", "kinds", "pixels"],
)
def test_the_truth_must_suit_every_head(layers, truth, message):
    np.savez("boxes.npz", images=np.zeros((1, 1, 4, 4)), truth=[truth])
    assert message in refusal(small_cfg(layers=layers), "--data", "boxes.npz", "--steps", 1)
