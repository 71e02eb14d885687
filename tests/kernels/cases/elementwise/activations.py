import numpy as np

from tests.support.build import given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal
from tests.support.elementwise import EXTREMES, every_value, in_bfloat16

# The scale and zero point that converters give the output.
CURVE_OUTPUTS = {
    "LOGISTIC": {"int8": (1 / 256, -128), "uint8": (1 / 256, 0), "int16": (2**-15, 0)},
    "TANH": {"int8": (1 / 128, 0), "uint8": (1 / 128, 128), "int16": (2**-15, 0)},
}
CURVE_INPUTS = {
    "int8": [(0.047, -11), (0.31, 40), (0.002, -128), (20, 3)],
    "uint8": [(0.047, 119)],
    "int16": [(scale, 0) for scale in (0.00019, 0.0011, 2**-12 * 0.9996, 2**-11 * 0.9996, 2**-14)],
}
# The input's scale and zero point, then the output's.
RELU_QUANTIZATIONS = {
    "int8": [((0.071, -11), (0.071, -11)), ((0.071, 9), (0.03, -100)), ((0.01, 0), (0.023, 5))],
    "uint8": [((0.071, 119), (0.03, 60))],
    "int16": [((0.00031, 0), (0.00023, 0))],
}
RELUS = {"RELU": BOTH, "RELU6": BOTH, "RELU_N1_TO_1": LITERT, "RELU_0_TO_1": LITERT}


def on_a_tie(op, inverse, step):
    """A scale that puts the input 50 between two outputs, which is where the profiles part."""
    scale = inverse((step + 0.5) / 128) / 50
    return every_value(op, "int8", (scale, 0), CURVE_OUTPUTS[op]["int8"])


CASES = [
    *(
        case(op, [x], out("float32"), wheels=wheels)
        for op, wheels in (RELUS | dict.fromkeys(CURVE_OUTPUTS, BOTH)).items()
        for x in (rand("float32", (3, 37), low=-9, high=9), given("float32", EXTREMES))
    ),
    *(case(op, [rand("float16", (3, 37))], out("float16"), wheels=LITERT) for op in CURVE_OUTPUTS),
    *(
        every_value(op, type_, source, target)
        for op, targets in CURVE_OUTPUTS.items()
        for type_, target in targets.items()
        for source in CURVE_INPUTS[type_]
    ),
    *(
        every_value(op, type_, source, target, wheels)
        for op, wheels in RELUS.items()
        for type_, pairs in RELU_QUANTIZATIONS.items()
        for source, target in pairs
        if type_ != "int16" or op in ("RELU", "RELU6")
    ),
    *(
        every_value(op, "int16", (18.6, 0), targets["int16"], note="wraps")
        for op, targets in CURVE_OUTPUTS.items()
    ),
    *(in_bfloat16(op) for op in CURVE_OUTPUTS),
    *(on_a_tie("LOGISTIC", lambda y: 2 * np.arctanh(y), step) for step in range(5, 128, 15)),
    *(on_a_tie("TANH", np.arctanh, step) for step in range(5, 128, 15)),
    case("RELU", [rand("int8", ())], out("int8")),
    case("TANH", [rand("int8", (0, 2))], out("int8", scale=1 / 128), wheels=LITERT),
]

REFUSALS = [
    refusal("RELU", [rand("int8", (2,))], out("uint8"), match="must be int8"),
    refusal("TANH", [rand("int16", (2,))], out("int16"), match="output scale of 1/32768"),
    refusal("LOGISTIC", [rand("int8", (2,), scale=None)], out("int8"), match="has no scale"),
]
