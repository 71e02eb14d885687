import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal
from tests.support.elementwise import EXTREMES, SHAPE_PAIRS, all_pairs_of, in_bfloat16

WORDS = ["int8", "uint8", "int16", "uint16", "int32", "uint32"]
INTEGERS = [*WORDS, "int64", "uint64", "bool"]
ORDERED = dict.fromkeys(["float32", "int8", "int16", "int32", "int64"], BOTH) | dict.fromkeys(
    ["float16", "uint8"], LITERT
)
BROADCASTING = {
    "MAXIMUM": ORDERED,
    "MINIMUM": ORDERED,
    "POW": {"float32": LITERT},
    "LOGICAL_AND": {"bool": BOTH},
    "LOGICAL_OR": {"bool": BOTH},
    "BITWISE_XOR": dict.fromkeys(WORDS, LITERT),
}
SAME_SHAPE = {
    f"STABLEHLO_{name}": ["float32", "float16", "float64", *INTEGERS]
    for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")
} | {"STABLEHLO_AND": INTEGERS, "ATAN2": ["float32", "float16", "float64"]}


def with_small_second(op, type_, least, most, **first):
    inputs = [rand(type_, (99,), **first), rand(type_, (99,), low=least, high=most)]
    return case(op, inputs, out(type_), wheels=LITERT)


CASES = [
    *(
        case(op, [rand(type_, first), rand(type_, second)], out(type_), wheels=wheels)
        for op, types in BROADCASTING.items()
        for type_, wheels in types.items()
        for first, second in (SHAPE_PAIRS if type_ in ("float32", "bool") else SHAPE_PAIRS[1:2])
    ),
    *(
        case(op, [rand(type_, (3, 19))] * 2, out(type_), wheels=LITERT)
        for op, types in SAME_SHAPE.items()
        for type_ in types
    ),
    *(in_bfloat16(op, 2) for op in ("MAXIMUM", "MINIMUM", "ATAN2")),
    *(case(op, all_pairs_of("float32", EXTREMES), out("float32")) for op in ("MAXIMUM", "MINIMUM")),
    case(
        "POW",
        all_pairs_of("float32", [np.inf, np.nan, 0, -2, 3, 0.5]),
        out("float32"),
        wheels=LITERT,
    ),
    *(
        case(
            op,
            [given("float32", [np.nan, 1, np.inf]), given("float32", [1, np.nan, 3])],
            out("float32"),
            wheels=LITERT,
        )
        for op in SAME_SHAPE
        if op != "STABLEHLO_AND"
    ),
    case("MAXIMUM", [rand("int8", (40,), scale=0.5), rand("int8", (40,))], out("int8", scale=3)),
    with_small_second("POW", "int32", 0, 9, low=-9, high=9),
    case("POW", [rand("int32", (40,)), const([7])], out("int32"), wheels=LITERT, note="wraps"),
    *(with_small_second("RIGHT_SHIFT", t, 0 if t[0] == "u" else -3, 40) for t in WORDS),
    *(with_small_second("STABLEHLO_SHIFT_LEFT", t, 0, 31) for t in ("int8", "int16", "int32")),
    case(
        "STABLEHLO_SHIFT_LEFT",
        [given("int32", [1, -3, 1]), given("int32", [32, 33, -1])],
        out("int32"),
        wheels=(),
        expected=lambda x, count: [np.zeros_like(x)],
        note="past-the-width",
    ),
]

REFUSALS = [
    refusal("POW", [given("int32", [2]), given("int32", [-1])], out("int32"), match="negative"),
    refusal("MAXIMUM", [rand("int8", (2,))] * 2, out("int32"), match="must be int8"),
    refusal("LOGICAL_OR", [rand("int8", (2,))] * 2, out("int8"), match="int8 is not supported"),
]
