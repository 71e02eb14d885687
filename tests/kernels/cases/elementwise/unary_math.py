import numpy as np

from tests.support.build import given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal
from tests.support.elementwise import EXTREMES, every_value, in_bfloat16

REAL = dict.fromkeys(
    ["ABS", "NEG", "EXP", "LOG", "SQRT", "RSQRT", "SQUARE", "SIN", "COS", "FLOOR", "CEIL", "ROUND"],
    BOTH,
) | {"SIGN": LITERT}
OTHER_TYPES = {
    "float16": ["NEG", "SIN", "COS", "FLOOR", "ROUND"],
    "float64": ["SIGN"],
    "int32": ["ABS", "NEG", "SIGN"],
    "int64": ["NEG"],
}
QUANTIZED = {
    "ABS": BOTH,
    "NEG": LITERT,
    "EXP": LITERT,
    "LOG": LITERT,
    "SQRT": LITERT,
    "RSQRT": BOTH,
}
# The input's scale and zero point, then the output's.
QUANTIZATIONS = {
    "int8": [((0.021, -11), (0.021, -11)), ((0.047, -128), (0.033, 20)), ((1.3, 9), (0.004, -128))],
    "int16": [((0.00019, 0), (0.00031, 0)), ((0.00005, 0), (0.0041, 0))],
}


def whole_domain(op, type_, source, target):
    low = source[1] if "SQRT" in op else None
    return every_value(op, type_, source, target, QUANTIZED[op], low)


def on_a_tie(op, function, x, step, wheels=LITERT, **options):
    """An output scale that puts the result for `x` between two steps, where the last bit counts."""
    target = abs(function(float(np.float32(0.023) * x))) / (step + 0.5), 0
    return every_value(op, "int8", (0.023, 0), target, wheels, note="tie", **options)


CASES = [
    *(
        case(op, [x], out("float32"), wheels=wheels)
        for op, wheels in REAL.items()
        for x in (
            rand("float32", (3, 37)),
            given("float32", EXTREMES),
            given("float32", [-2.5, -1.5, -0.5, 1.5, 2.5]),
        )
    ),
    *(
        case(op, [rand(type_, (3, 37))], out(type_), wheels=LITERT)
        for type_, ops in OTHER_TYPES.items()
        for op in ops
    ),
    *(in_bfloat16(op) for op in ("NEG", "FLOOR", "ROUND")),
    *(
        whole_domain(op, type_, source, target)
        for op in QUANTIZED
        for type_, pairs in QUANTIZATIONS.items()
        for source, target in pairs
    ),
    *(
        on_a_tie(op, function, x, step=x - 7)
        for op, function in [("EXP", np.exp), ("LOG", np.log)]
        for x in range(20, 128, 14)
    ),
    every_value("ABS", "int16", (None, 0), (None, 0), note="no-scale"),
    case("LOGICAL_NOT", [rand("bool", (3, 37))], out("bool")),
    case("RSQRT", [rand("float32", ())], out("float32")),
    case("SQRT", [rand("int8", (0, 3))], out("int8"), wheels=LITERT),
    case(
        "EXP",
        [given("int16", [-30000, 2000, 30000], scale=0.01)],
        out("int16"),
        wheels=(),
        expected=lambda x: [np.int16([0, 32767, 32767])],
        note="past-float32",
    ),
]

REFUSALS = [
    *(
        refusal(op, [given(type_, [3, -1])], out(type_), match="must not be negative")
        for op in ("SQRT", "RSQRT")
        for type_ in ("int8", "int16")
    ),
    refusal("EXP", [rand("int16", (2,))], out("int16", zero_point=3), match="zero point 0"),
    refusal("LOG", [rand("int16", (2,), scale=None)], out("int16"), match="has no scale"),
    refusal("SIN", [rand("int32", (2,))], out("int32"), match="int32 is not supported"),
    refusal("RSQRT", [rand("int8", (2,))], out("int8", scale=1e-20), match="scales are too small"),
]
