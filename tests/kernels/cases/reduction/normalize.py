import numpy as np

from pytflite.format.enums import Activation
from tests.support.build import given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal

# For each type: the output, and the wheels that run it.
L2_FORMS = {
    "float32": (out("float32"), BOTH),
    "int8": (out("int8", scale=2**-7), BOTH),
    "uint8": (out("uint8", scale=2**-7, zero_point=128), LITERT),
}
LRN, X, Y = "LOCAL_RESPONSE_NORMALIZATION", rand("float32", (2, 3, 2, 11)), out("float32")

CASES = [
    *(
        case("L2_NORMALIZATION", [rand(type_, shape, zero_point=20)], output, wheels=wheels)
        for type_, (output, wheels) in L2_FORMS.items()
        for shape in [(99, 1), (2, 3, 4, 37), (500,)]
    ),
    case("L2_NORMALIZATION", [given("float32", [[0, 0], [0, 1e-8], [np.nan, 1]])], Y, note="tiny"),
    case("L2_NORMALIZATION", [rand("int8", (99, 3), low=-2, high=2)], L2_FORMS["int8"][0]),
    case("L2_NORMALIZATION", [rand("int8", (3, 30000), zero_point=127)], L2_FORMS["int8"][0]),
    # LiteRT's reference kernel leaves the last channel out of each window.
    *(
        case(LRN, [X], Y, wheels=("litert-default",), radius=radius, bias=1.5, alpha=0.3, beta=beta)
        for radius, beta in [(0, 1.0), (2, 0.75), (5, 0.5), (40, 0.3)]
    ),
]

REFUSALS = [
    refusal("L2_NORMALIZATION", [rand("int8", (2,))], out("int8"), match="scale 1/128"),
    refusal("L2_NORMALIZATION", [rand("float32", ())], Y, match="rank 1 or more"),
    refusal(
        "L2_NORMALIZATION", [X], Y, fused_activation_function=Activation.RELU, match="activation"
    ),
    refusal(LRN, [rand("float32", (2, 3))], Y, match="rank 4"),
    refusal(LRN, [X], Y, radius=-1, match="must not be negative"),
]
