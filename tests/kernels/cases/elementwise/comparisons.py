import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal
from tests.support.elementwise import EXTREMES, SHAPE_PAIRS, all_pairs_of, every_pair, in_bfloat16

COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
PLAIN = {"float16": LITERT, "int32": BOTH, "int64": BOTH}
# The scale and zero point of each input. At the finest, neighbours compare as equal.
QUANTIZATIONS = {
    "int8": [((0.047, -11), (0.031, 20)), ((0.001, 3), (0.001, 3))],
    "uint8": [((0.031, 119), (0.062, 97))],
    "int16": [((0.00019, 0), (0.00038, 0))],
}


def scaled(op, type_, first, second):
    wheels = BOTH if type_ == "int8" else LITERT
    return case(op, every_pair(type_, first, second), out("bool"), wheels=wheels, invokes=1)


def close_values(op, type_, shapes, wheels, **fields):
    inputs = [rand(type_, shape, low=1, high=3, **fields) for shape in shapes]
    return case(op, inputs, out("bool"), wheels=wheels)


CASES = [
    *(case(op, all_pairs_of("float32", EXTREMES), out("bool")) for op in COMPARISONS),
    *(close_values("LESS", "float32", shapes, BOTH) for shapes in SHAPE_PAIRS),
    *(
        close_values(op, type_, SHAPE_PAIRS[1], wheels)
        for op in COMPARISONS
        for type_, wheels in PLAIN.items()
    ),
    *(
        close_values(op, type_, shapes, wheels)
        for op in ("EQUAL", "NOT_EQUAL")
        for type_, wheels in [("bool", BOTH), ("string", LITERT)]
        for shapes in SHAPE_PAIRS[:2]
    ),
    case("EQUAL", [const(b"a", "string"), rand("string", (19,))], out("bool"), wheels=LITERT),
    *(in_bfloat16(op, 2, result="bool") for op in ("LESS", "GREATER")),
    *(
        scaled(op, type_, *pair)
        for op in COMPARISONS
        for type_, pairs in QUANTIZATIONS.items()
        for pair in pairs
    ),
    *(close_values(op, "int16", SHAPE_PAIRS[0], LITERT, scale=None) for op in ("EQUAL", "LESS")),
    *(
        case(
            "GREATER",
            every_pair("int8", (scale, 0), (scale, 0)),
            out("bool"),
            wheels=(),
            expected=lambda a, b: [a > b],
            note=f"scale-{scale}",
        )
        for scale in (None, 1, 2, 1e6)
    ),
    case(
        "NOT_EQUAL",
        [given("int16", [1, 2], scale=None), given("int16", [1, 3], scale=None)],
        out("bool"),
        wheels=(),
        expected=lambda a, b: [np.array([False, True])],
    ),
]

REFUSALS = [
    refusal("EQUAL", [rand("int32", (2,))] * 2, out("int32"), match="output must be bool"),
    refusal("LESS", [rand("string", (2,))] * 2, out("bool"), match="string is not supported"),
    refusal("LESS", [rand("int32", (2,)), rand("int64", (2,))], out("bool"), match="must be int32"),
]
