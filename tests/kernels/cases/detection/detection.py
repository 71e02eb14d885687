from dataclasses import replace

import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal

OP, V4, V5 = "TFLite_Detection_PostProcess", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"
BOXES = 60
OPTIONS = {
    "max_detections": 8,
    "max_classes_per_detection": 1,
    "num_classes": 9,
    "nms_score_threshold": 0.25,
    "nms_iou_threshold": 0.3,
    "y_scale": 10.0,
    "x_scale": 9.0,
    "h_scale": 5.0,
    "w_scale": 4,
}


def tied_scores(shape):
    return given("float32", np.random.default_rng(0).integers(0, 6, shape) / 5)


def detector(type_, columns=10, width=4, tied=False):
    shapes = (1, BOXES, width), (1, BOXES, columns), (BOXES, 4)
    if type_ == "uint8":
        inputs = [
            rand("uint8", shapes[0], scale=0.02, zero_point=130),
            rand("uint8", shapes[1], scale=1 / 16, zero_point=2, high=18),
            const(rand("uint8", shapes[2], scale=1 / 255, low=20)),
        ]
    else:
        scores = tied_scores(shapes[1]) if tied else rand(type_, shapes[1], low=0, high=1)
        inputs = [rand(type_, shapes[0]), scores, const(rand(type_, shapes[2], low=0.1, high=1))]
    return inputs, [out("float32")] * 4


def detection(type_, form, **options):
    on_micro = type_ == "float32" and "max_classes_per_detection" not in options
    wheels = BOTH if on_micro else LITERT
    return case(OP, *detector(type_, **form), wheels=wheels, **OPTIONS | options)


def suppression(sigma=None, most=20, overlap=0.3, least=0.1, scores=None, boxes=None):
    boxes = boxes or rand("float32", (BOXES, 4), low=0, high=1)
    scores = scores or rand("float32", boxes.shape[:1], low=-0.2, high=1)
    settings = [const(value, "float32") for value in (overlap, least, sigma) if value is not None]
    inputs = [boxes, scores, const(most) if isinstance(most, int) else most, *settings]
    if sigma is None:
        return V4, inputs, [out("int32")] * 2
    return V5, inputs, [out("int32"), out("float32"), out("int32")]


POINT_AND_BOX = {
    "boxes": given("float32", [[1, 1, 1, 1], [0, 0, 2, 2]]),
    "scores": given("float32", [0.9, 0.8]),
}

CASES = [
    *(
        detection(type_, form, **options)
        for type_, tied in [("float32", False), ("float32", True), ("uint8", True)]
        for form, options in [
            ({"tied": tied}, {}),
            ({"tied": tied, "columns": 9, "width": 6}, {"max_classes_per_detection": 4}),
            ({"tied": tied}, {"use_regular_nms": True}),
            ({"tied": tied}, {"use_regular_nms": True, "detections_per_class": 2}),
        ]
    ),
    detection("float32", {}, use_regular_nms=True, nms_score_threshold=0.995),
    *(
        case(*suppression(sigma, **form), wheels=LITERT)
        for sigma in (None, 0.0, 0.4)
        for form in [
            {},
            {"most": 70, "overlap": 0.6, "least": -1.0},
            {"most": rand("int32", (), low=1, high=9)},
            {"most": 70, "scores": tied_scores(BOXES)},
            {"least": 2.0},
        ]
    ),
    case(*suppression(0.2, most=70, overlap=1.0), wheels=LITERT),
    # LiteRT fills the output with the box that has no area.
    case(
        *suppression(most=3, **POINT_AND_BOX),
        wheels=(),
        expected=lambda *_: [np.array([0, 1, 0], np.int32), np.array(2, np.int32)],
    ),
]

(ENCODINGS, SCORES, ANCHORS), OUTPUTS = detector("float32")

REFUSALS = [
    refusal(OP, *detector("float32", columns=11), match="for the background", **OPTIONS),
    refusal(OP, *detector("float32", width=3), match="needs 4 numbers", **OPTIONS),
    refusal(OP, *detector("float32"), match="num_classes is missing", max_detections=3),
    refusal(OP, *detector("float32"), match="must be a number", **OPTIONS | {"y_scale": "ten"}),
    refusal(OP, *detector("float32"), match="above 0", **OPTIONS | {"nms_iou_threshold": 0}),
    refusal(
        OP, [ENCODINGS, SCORES, replace(ANCHORS, low=-1)], OUTPUTS, match="negative h", **OPTIONS
    ),
    refusal(*suppression(most=-1), match="is negative"),
    refusal(*suppression(-0.5), match="sigma must not be negative"),
    refusal(*suppression(scores=rand("float32", (3,))), match=r"the shape \[3, 4\]"),
]
