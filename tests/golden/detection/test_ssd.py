import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from macc9.golden import Macc9Error, load, run
from macc9.golden.layers.boxes import iou, ranked_above, suppress
from macc9.golden.layers.detection_output import DetectionOutput, detection_output
from support.caffe import CAFFE, folders
from support.cases import assert_same_bits, read_json


def random_boxes(random, count):
    low = random.uniform(0, 0.7, (count, 2))
    return np.hstack([low, low + random.uniform(0.1, 0.4, (count, 2))]).astype(np.float32)


def as_priors(corners):
    return np.stack([corners, np.full_like(corners, 0.1)])


@pytest.mark.parametrize("name", folders("detection-output"))
def test_recorded_rows_from_the_function_and_from_the_prototxt(name):
    folder = CAFFE / "detection-output" / name
    case, inputs = read_json(folder / "case.json"), dict(np.load(folder / "input.npz"))
    settings = case["parameters"].pop("nms_param", {}) | case["parameters"]
    found, expected = detection_output(**inputs, **settings), np.load(folder / "expected.npy")
    assert_same_bits(run(load(folder / "net.prototxt"), inputs)["detection_out"], found)
    assert found.shape == expected.shape
    if case["compare"] == "sorted-scores":
        found, expected = (np.sort(rows[..., 2]) for rows in (found, expected))
    np.testing.assert_allclose(found, expected, **case["tolerance"])


def test_a_tie_goes_to_the_lower_class_and_then_the_lower_prior():
    corners = np.array([[0, 0, 1, 1], [2, 0, 3, 1], [4, 0, 5, 1]], np.float32)
    rows = detection_output(np.zeros(12), np.full(9, 0.5), as_priors(corners), num_classes=3, keep_top_k=4)
    assert rows[0, 0][:, [1, 3]].tolist() == [[1, 0], [1, 2], [1, 4], [2, 0]]


def test_one_image_may_have_a_row_for_each_prior():
    random = np.random.default_rng(1)
    loc, conf, priors = random.random((9, 4)), random.random((9, 3)), as_priors(random_boxes(random, 9))
    flat = detection_output(loc.ravel(), conf.ravel(), priors, num_classes=3)
    assert_same_bits(detection_output(loc, conf, priors, num_classes=3), flat)


def test_without_a_background_every_class_shares_the_boxes():
    priors = as_priors(np.array([[0, 0, 1, 1]]))
    rows = detection_output([0] * 4, [0.25, 0.75], priors, num_classes=2, background_label_id=-1)
    assert rows[0, 0].tolist() == [[0, 0, 0.25, 0, 0, 1, 1], [0, 1, 0.75, 0, 0, 1, 1]]


@pytest.mark.parametrize("settings", [{"keep_top_k": 0}, {"top_k": 0}, {"confidence_threshold": 1}])
def test_each_image_has_a_row_of_minus_ones_when_nothing_is_left(settings):
    priors = as_priors(np.array([[0, 0, 1, 1]]))
    rows = detection_output(np.zeros((2, 4)), np.ones((2, 2)), priors, num_classes=2, **settings)
    assert rows[0, 0].tolist() == [[0] + [-1] * 6, [1] + [-1] * 6]


def test_a_score_that_is_nan_is_no_candidate():
    priors = as_priors(np.array([[0, 0, 1, 1], [2, 2, 3, 3]]))
    rows = detection_output(np.zeros(8), [0, np.nan, 0, 0.5], priors, num_classes=2)
    assert rows[0, 0, :, 2].tolist() == [0.5]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_classes": 3}, "expected 6 confidences in each image, for 2 priors x 3, found 4"),
        ({"share_location": False}, "expected 16 locations"),
        ({"priors": np.zeros((3, 4))}, "expected priors of shape 1x2x"),
        ({"conf": np.zeros((2, 4))}, "of the same images, found 1 and 2"),
        ({"code_type": "centre"}, "CORNER, CENTER_SIZE, CORNER_SIZE"),
        ({"eta": 0}, "eta above 0"),
    ],
)
def test_arguments_that_do_not_fit(changes, message):
    arguments = {"loc": np.zeros(8), "conf": np.zeros(4), "priors": np.zeros((1, 2, 8)), "num_classes": 2}
    with pytest.raises(Macc9Error, match=message):
        detection_output(**arguments | changes)


@given(st.integers(0, 999), st.integers(1, 40), st.sampled_from([4, 64, 10**6]), st.sampled_from([0.02, 0.7]))
def test_trying_the_strongest_first_changes_no_bit(seed, keep, levels, limit):
    random = np.random.default_rng(seed)
    scores = (random.integers(0, levels, (1, 150 * 3)) / levels).astype(np.float32)
    inputs = np.zeros((1, 600), np.float32), scores, as_priors(random_boxes(random, 150))[None]
    layer = DetectionOutput(classes=3, keep_top_k=keep, nms_threshold=limit, eta=0.9)
    assert_same_bits(layer.forward(*inputs), layer.reference(*inputs))


@pytest.mark.parametrize(("limit", "eta"), [(0.0, 1), (0.45, 1), (0.8, 1), (0.9, 0.99), (0.7, 0.5)])
def test_suppression_in_blocks_is_the_greedy_loop(limit, eta):
    corners, kept, now = random_boxes(np.random.default_rng(1), 300), [], np.float32(limit)
    for index, box in enumerate(corners):
        if (iou(box, corners[kept]) <= now).all():
            kept.append(index)
            now *= np.float32(eta if now > 0.5 else 1)
    assert suppress(corners, limit, eta=eta).tolist() == kept


@given(st.lists(st.integers(0, 5), max_size=30), st.integers(0, 30))
def test_the_best_few_are_the_start_of_the_whole_ranking(scores, count):
    ranking = sorted((i for i, score in enumerate(scores) if score > 1), key=lambda i: -scores[i])
    assert ranked_above(np.array(scores, np.float32), 1, count).tolist() == ranking[:count]
