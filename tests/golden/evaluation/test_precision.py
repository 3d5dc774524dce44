import numpy as np
import pytest

from macc9.golden.detection import Detection
from macc9.golden.evaluation.precision import DetectionTally

LEFT, RIGHT, NOWHERE = (0.25, 0.5, 0.25, 0.25), (0.75, 0.5, 0.25, 0.25), (0.5, 0.1, 0.1, 0.1)


def score(*images, classes=1):
    """Each image is its detections as (class, score, box) and its objects as (class, box)."""
    tally = DetectionTally(classes)
    for found, truth in images:
        rows = np.array([(label, *box) for label, box in truth], np.float32).reshape(-1, 5)
        tally.add([Detection(*one) for one in found], rows)
    return tally.score()


def test_the_area_is_that_under_the_envelope():
    first = [(0, 0.9, LEFT), (0, 0.8, NOWHERE), (0, 0.2, RIGHT)], [(0, LEFT), (0, RIGHT)]
    second = [(0, 0.7, NOWHERE), (0, 0.1, LEFT)], [(0, LEFT), (0, RIGHT)]
    result = score(first, second)
    # Hits at ranks 1, 4 and 5: the last one lifts the second's precision from 2/4 to 3/5.
    assert result.map50 == pytest.approx((1 + 3 / 5 + 3 / 5) / 4)
    assert (result.true_positives, result.false_positives, result.false_negatives) == (1, 2, 3)


def test_an_object_is_found_once_and_by_its_own_class():
    result = score(([(1, 0.9, LEFT), (0, 0.8, LEFT), (0, 0.7, LEFT)], [(0, LEFT)]), classes=4)
    assert (result.true_positives, result.false_positives) == (1, 2)
    assert (result.ap50, result.map50, result.map50_present) == ({0: 1}, 0.25, 1)


def test_a_box_goes_to_the_nearest_object_even_if_that_is_taken():
    near = (0.27, *LEFT[1:])
    assert score(([(0, 0.9, LEFT), (0, 0.8, LEFT)], [(0, near), (0, LEFT)])).map50 == 0.5


@pytest.mark.parametrize(("width", "expected"), [(0.125, 0), (0.126, 1), (np.inf, 0), (np.nan, 0)])
def test_the_overlap_must_be_above_a_half(width, expected):
    assert score(([(0, 0.9, (0.25, 0.5, width, 0.25))], [(0, LEFT)])).map50 == expected


def test_equal_scores_give_one_result_in_any_order():
    found = [(0, 0.5, LEFT), (0, 0.5, NOWHERE)]
    assert score((found, [(0, LEFT)])).map50 == score((found[::-1], [(0, LEFT)])).map50 == 0.5


def test_an_empty_scene_can_only_add_false_positives():
    assert score(([(0, 0.9, LEFT)], []), ([(0, 0.8, LEFT)], [(0, LEFT)]), ([], [])).map50 == 0.5
