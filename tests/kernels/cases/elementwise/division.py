import numpy as np

from pytflite.format.enums import Activation
from tests.support.build import given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal
from tests.support.elementwise import EXTREMES, SHAPE_PAIRS, all_pairs_of, every_pair, quantized

PLAIN = {
    "DIV": {"float32": BOTH, "int32": BOTH},
    "FLOOR_DIV": {"float32": BOTH} | dict.fromkeys(["int8", "int16", "int32"], LITERT),
    "FLOOR_MOD": {"float32": BOTH} | dict.fromkeys(["int8", "int16", "int32", "int64"], LITERT),
}
# The scale and zero point of each input and of the output.
QUANTIZATIONS = {
    "int8": [(0.047, -11), (0.031, 20), (0.083, 7)],
    "uint8": [(0.031, 119), (0.047, 97), (0.013, 140)],
    "int16": [(0.00019, 0), (0.00011, 0), (0.00031, 0)],
}


def divisors(type_, shape):
    values = np.random.default_rng(0).choice([-9.3, -4, -2.5, 1, 2, 3.1, 7, 100], shape)
    return given(type_, values)


def quotients(type_, first, second, target, activation=Activation.NONE):
    """Pairs whose quotient is two steps or more, since the wheels get smaller ones wrong."""
    a, b = np.broadcast_arrays(*every_pair_centred(type_, first, second))
    steps = np.abs(a * first[0] / (b * second[0] * target[0]))
    kept = (steps >= 2) & (steps < 2**28)
    inputs = [
        quantized(type_, (kept.sum(),), quantization, values=x[kept] + quantization[1])
        for x, quantization in [(a, first), (b, second)]
    ]
    wheels, output = BOTH if type_ == "int8" else LITERT, quantized(type_, (), target)
    return case(
        "DIV", inputs, output, wheels=wheels, invokes=1, fused_activation_function=activation
    )


def every_pair_centred(type_, first, second):
    specs = every_pair(type_, first, second, without=[second[1]])
    return [spec.values.reshape(spec.shape) - spec.zero_point for spec in specs]


def exact(op, inputs, output, result, note):
    expected = [np.array(result, output.type)]
    return case(op, inputs, output, wheels=(), expected=lambda *_: expected, note=note)


LOWEST_BY_MINUS_ONE = [given("int32", [-(2**31)]), given("int32", [-1])]

CASES = [
    *(
        case(op, [rand(type_, first), divisors(type_, second)], out(type_), wheels=wheels)
        for op, types in PLAIN.items()
        for type_, wheels in types.items()
        for first, second in SHAPE_PAIRS
    ),
    *(
        case("DIV", inputs, out(type_), fused_activation_function=activation)
        for type_ in PLAIN["DIV"]
        for inputs in [[rand(type_, (99,), low=-30, high=30), divisors(type_, (99,))]]
        for activation in (Activation.RELU, Activation.RELU6)
    ),
    case("DIV", all_pairs_of("float32", [0, np.inf, -np.inf, np.nan, 2]), out("float32")),
    case("FLOOR_MOD", all_pairs_of("float32", EXTREMES), out("float32")),
    case("FLOOR_DIV", all_pairs_of("float32", [1, 0.1, -1, np.inf, np.nan]), out("float32")),
    *(
        quotients(type_, *quantizations, activation)
        for type_, quantizations in QUANTIZATIONS.items()
        for activation in (Activation.NONE, Activation.RELU6)
    ),
    case(
        "DIV",
        [rand("int8", (3, 1, 5), low=9), rand("int8", (4, 1), high=-1)],
        out("int8", scale=0.02),
    ),
    case("DIV", [given("int8", 100), given("int8", 50)], out("int8")),
    case("DIV", LOWEST_BY_MINUS_ONE, out("int32"), wheels=LITERT),
    case("FLOOR_DIV", LOWEST_BY_MINUS_ONE, out("int32"), wheels=LITERT),
    exact("FLOOR_MOD", LOWEST_BY_MINUS_ONE, out("int32"), [0], "overflow"),
    exact(
        "DIV",
        [given("int8", [0, 1, -1, 40, 60, -60]), given("int8", [100])],
        out("int8", scale=1),
        [0, 0, 0, 0, 1, -1],
        "small",
    ),
    exact(
        "DIV",
        [given("int8", [0, 1, -127]), given("int8", [1])],
        out("int8", scale=2e-9),
        [0, 127, -128],
        "huge",
    ),
    exact(
        "DIV",
        [given("int16", [7, -7], scale=None), given("int16", [2], scale=None)],
        out("int16", scale=None),
        [3, -3],
        "no-scale",
    ),
]

REFUSALS = [
    *(
        refusal(op, [rand(type_, (2,)), given(type_, [1, 0])], out(type_), match="division by zero")
        for op, type_ in [
            ("DIV", "int32"),
            ("FLOOR_DIV", "float32"),
            ("FLOOR_DIV", "int8"),
            ("FLOOR_MOD", "int64"),
        ]
    ),
    refusal(
        "DIV",
        [rand("int8", (2,)), given("int8", [1, 5], zero_point=5)],
        out("int8"),
        match="division by zero",
    ),
]
