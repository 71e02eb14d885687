"""Float operators hold an infinity to the largest finite number, and let NaN through."""

import numpy as np

from pytflite.format.enums import Activation
from tests.support.build import const, given, out
from tests.support.cases import case
from tests.support.layers import sliding

EXTREMES = given("float32", np.reshape([np.inf, -np.inf, np.nan, 1], (1, 2, 2, 1)))
WEIGHTS, BIAS = const([[[[1]]]], "float32"), const([0], "float32")
ONE_CELL = {"filter_height": 1, "filter_width": 1}


def operators(activation):
    window = sliding(activation=activation)
    yield "CONV_2D", [WEIGHTS, BIAS], window
    yield "DEPTHWISE_CONV_2D", [WEIGHTS, BIAS], window | {"depth_multiplier": 1}
    yield (
        "FULLY_CONNECTED",
        [const([[1]], "float32"), BIAS],
        {"fused_activation_function": activation},
    )
    yield "AVERAGE_POOL_2D", [], window | ONE_CELL
    yield "MAX_POOL_2D", [], window | ONE_CELL


CASES = [
    case(op, [EXTREMES, *constants], out("float32"), note=activation.name, **options)
    for activation in (Activation.NONE, Activation.RELU)
    for op, constants, options in operators(activation)
]
