import numpy as np

from tests.support.build import given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal

# For each pair of input and output types: the output, and the wheels that run it.
FORMS = {
    ("float32", "float32"): (out("float32"), BOTH),
    ("float16", "float16"): (out("float16"), LITERT),
    ("int8", "int8"): (out("int8", scale=2**-8, zero_point=-128), BOTH),
    ("int8", "int16"): (out("int16", scale=2**-16, zero_point=-32768), BOTH),
    ("uint8", "uint8"): (out("uint8", scale=2**-8), LITERT),
    ("uint8", "int16"): (out("int16", scale=2**-16, zero_point=-32768), LITERT),
    ("int16", "int16"): (out("int16", scale=2**-15), BOTH),
}
LOG_FORMS = {
    "float32": (out("float32"), BOTH),
    "int8": (out("int8", scale=2**-4, zero_point=127), BOTH),
    "uint8": (out("uint8", scale=2**-4, zero_point=255), LITERT),
}
SHAPES_AND_BETAS = [
    ((40, 10), 1.0),
    ((2, 3, 4, 37), 0.3),
    ((1001,), 1.0),
    ((9, 5), 7.0),
    ((3, 1), 1.0),
    ((5, 15, 3), 1.0),
    ((2, 4500), 4.0),
]
INT8_OUTPUT = FORMS["int8", "int8"][0]


def flat(count, target, **keywords):
    x, output = given("int8", np.zeros((1, count))), FORMS["int8", target][0]
    return case("SOFTMAX", [x], output, beta=1.0, note=f"flat-{target}", **keywords)


CASES = [
    *(
        case("SOFTMAX", [rand(source, shape)], output, wheels=wheels, beta=beta, note=target)
        for (source, target), (output, wheels) in FORMS.items()
        for shape, beta in SHAPES_AND_BETAS
    ),
    case("SOFTMAX", [rand("int8", (9, 40), scale=100)], INT8_OUTPUT, beta=1.0, note="steep"),
    case(
        "SOFTMAX",
        [given("float32", [[1e4, 9999, -1e4], [-np.inf, 0, 1], [np.nan, 0, 1], [np.inf, 0, 1]])],
        out("float32"),
        beta=1.0,
        note="extremes",
    ),
    *(flat(count, "int16") for count in (600, 4096, 5000)),
    flat(511, "int8"),
    # Both wheels abort once the exponentials add up to 512, and their sums wrap at 8192.
    flat(600, "int8", wheels=(), expected=lambda x: [np.full(x.shape, -128, np.int8)]),
    flat(2**14, "int16", wheels=(), expected=lambda x: [np.full(x.shape, 4 - 2**15, np.int16)]),
    case("SOFTMAX", [rand("float32", (0, 3))], out("float32"), beta=1.0, wheels=LITERT),
    *(
        case("LOG_SOFTMAX", [rand(type_, shape, scale=scale)], output, wheels=wheels)
        for type_, (output, wheels) in LOG_FORMS.items()
        for shape, scale in [
            ((300, 10), 0.047),
            ((2, 3, 4, 37), 0.2),
            ((1001,), 0.003),
            ((3, 1), 40),
        ]
    ),
    case(
        "LOG_SOFTMAX", [given("float32", [[1e4, 9999], [-np.inf, 0], [np.nan, 0]])], out("float32")
    ),
    case(
        "LOG_SOFTMAX",
        [given("int8", np.zeros(20000))],
        LOG_FORMS["int8"][0],
        wheels=(),
        expected=lambda x: [np.full(x.shape, 127 - round(16 * np.log(x.size)), np.int8)],
        note="past-32-bits",
    ),
]

REFUSALS = [
    refusal("LOG_SOFTMAX", [rand("int8", (2,))], out("int8"), match="scale 1/16"),
    refusal("LOG_SOFTMAX", [rand("int8", (2,), scale=1e-9)], LOG_FORMS["int8"][0], match="or more"),
    refusal("SOFTMAX", [rand("float32", ())], out("float32"), beta=1.0, match="rank 1 or more"),
    refusal("SOFTMAX", [rand("int8", (2,))], out("int8"), beta=1.0, match="scale 1/256"),
    refusal("SOFTMAX", [rand("int16", (2,))], out("int16"), beta=1.0, match="scale 1/32768"),
    refusal("SOFTMAX", [rand("int8", (2,))], INT8_OUTPUT, beta=-1.0, match="not negative"),
]
