import numpy as np
import pytest

from pytflite.format.writer import write_model
from tests.kernels.cases.detection.detection import OPTIONS, detection, suppression
from tests.support.build import given, rand
from tests.support.cases import LITERT, assert_same, case, check, run_ours
from tests.support.wheels import run_wheel


@pytest.mark.parametrize("classes_per_box", [1, 3, 11])
def test_slots_that_litert_leaves_unwritten_hold_zeros(classes_per_box, backend):
    few = {"nms_score_threshold": 0.99, "max_classes_per_detection": classes_per_box}
    model, feeds = detection("float32", {}, **few).built
    content = write_model(model)
    want = run_wheel("litert", content, feeds)
    for *lists, count in want:
        assert 0 < count[0] < OPTIONS["max_detections"]
        box, rank = np.divmod(np.arange(lists[0].shape[1]), classes_per_box)
        for values in lists:
            values[0, (box >= count) | (rank >= OPTIONS["num_classes"])] = 0
    assert_same(run_ours(content, feeds, backend=backend), want)


@pytest.mark.parametrize("count, levels, overlap", [(1, 2, 0.5), (300, 3, 0.4), (900, 40, 0.1)])
def test_many_boxes_with_equal_scores_are_chosen_in_litert_order(count, levels, overlap):
    scores = given("float32", np.random.default_rng(0).integers(1, levels, count) / levels)
    boxes = rand("float32", (count, 4), low=0, high=1)
    check(case(*suppression(0.0, 50, overlap, 0.0, scores, boxes), wheels=LITERT, invokes=4))
