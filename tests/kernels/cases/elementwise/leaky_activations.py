import math

from tests.kernels.cases.elementwise.unary_math import on_a_tie
from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal
from tests.support.elementwise import EXTREMES, every_value, quantized

NARROW = ("int8", "uint8", "int16")
# The operator, its options, its quantised types and its wheels.
FORMS = [
    ("ELU", {}, ("int8",), BOTH),
    ("GELU", {"approximate": False}, NARROW, LITERT),
    ("GELU", {"approximate": True}, NARROW, LITERT),
    ("HARD_SWISH", {}, ("int8", "uint8"), BOTH),
    *(("LEAKY_RELU", {"alpha": alpha}, NARROW, BOTH) for alpha in (0.2, -1.7, 0.0)),
]
# The input's scale and zero point, then the output's.
QUANTIZATIONS = {
    "int8": [((0.047, -11), (0.03, -100)), ((0.005, 40), (0.004, 3)), ((0.9, 0), (0.7, -128))],
    "uint8": [((0.047, 119), (0.03, 20))],
    "int16": [((0.00019, 0), (0.00013, 0))],
}


def gelu(x):
    return x * (1 + math.erf(x / math.sqrt(2))) / 2


def approximate_gelu(x):
    return x * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def prelu(type_, source, target, slope_shape, slope_scale=0.007):
    slope_type, zero_point = ("uint8", 90) if type_ == "uint8" else ("int8", -20)
    slopes = rand(slope_type, slope_shape, scale=slope_scale, zero_point=zero_point)
    x, output = quantized(type_, (2, 5, 4, 30), source), quantized(type_, (), target)
    return case("PRELU", [x, slopes], output, wheels=LITERT if type_ == "uint8" else BOTH)


CASES = [
    *(
        case(op, [x], out("float32"), wheels=wheels, **options)
        for op, options, _, wheels in FORMS
        for x in (rand("float32", (3, 37), low=-6, high=6), given("float32", EXTREMES))
    ),
    *(
        case("GELU", [rand("float16", (99,))], out("float16"), wheels=LITERT, approximate=flag)
        for flag in (False, True)
    ),
    case("GELU", [rand("float32", ())], out("float32"), wheels=LITERT, approximate=False),
    *(
        every_value(op, type_, source, target, wheels, **options)
        for op, options, types, wheels in FORMS
        for type_ in types
        for source, target in QUANTIZATIONS[type_]
    ),
    # These scales round to different 16-bit ratios in float32 and in float64.
    every_value("HARD_SWISH", "int8", (0.01372, 0), (0.036, -128), note="precision"),
    case(
        "HARD_SWISH",
        [given("int8", [-128, 0, 127], scale=1e-4)],
        out("int8", scale=1),
        wheels=(),
        expected=lambda x: [x * 0],
        note="vanishing",
    ),
    *(on_a_tie("ELU", math.expm1, -x, x + 9, BOTH) for x in range(1, 100, 11)),
    *(
        on_a_tie("GELU", function, x, abs(x), approximate=flag)
        for function, flag in [(gelu, False), (approximate_gelu, True)]
        for x in range(-100, 100, 23)
    ),
    *(
        case("PRELU", [rand("float32", (2, 3, 4, 5)), slopes], out("float32"))
        for slopes in (const(rand("float32", (1, 1, 5))), rand("float32", (2, 3, 4, 5)))
    ),
    case("PRELU", [given("float32", EXTREMES), const([0.5], "float32")], out("float32")),
    *(
        prelu(type_, source, target, shape)
        for type_, pairs in QUANTIZATIONS.items()
        for source, target in pairs
        for shape in [(1, 1, 30), (2, 5, 4, 30)]
    ),
]

REFUSALS = [
    refusal("HARD_SWISH", [rand("int8", (2,), scale=9)], out("int8"), match="less than 128 times"),
    refusal("PRELU", [rand("int16", (2,))] * 2, out("int16"), match="alpha must be int8"),
    refusal("LEAKY_RELU", [rand("int8", (2,))], out("int8"), alpha=math.nan, match="ratio of nan"),
]
