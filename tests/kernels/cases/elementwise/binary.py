import numpy as np

from pytflite.format.enums import Activation
from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, MICRO, case, refusal
from tests.support.elementwise import SHAPE_PAIRS, every_pair, quantized

OPS = ("ADD", "SUB", "MUL")
# The scale and zero point of each input and of the output.
QUANTIZATIONS = {
    "int8": [(0.047, -11), (0.031, 20), (0.083, 7)],
    "uint8": [(0.031, 119), (0.047, 97), (0.083, 140)],
    "int16": [(0.00019, 0), (0.00011, 0), (0.00031, 0)],
}
TYPES = {"float32": BOTH, "int8": BOTH, "uint8": LITERT, "int16": BOTH, "int64": LITERT}
# Both shapes, and the activation.
LAYOUTS = [
    ((2, 5, 7, 9), (2, 5, 7, 9), Activation.NONE),
    ((1, 4, 5, 19), (19,), Activation.RELU),
    ((3, 1, 5, 1), (4, 1, 6), Activation.RELU6),
    ((), (70,), Activation.RELU_N1_TO_1),
]


def binary(op, type_, first, second, activation=Activation.NONE, quantizations=None, **keywords):
    quantizations = quantizations or QUANTIZATIONS.get(type_, [(None, 0)] * 3)
    a, b, output = (
        rand(type_, shape, scale=scale, zero_point=zero_point)
        for shape, (scale, zero_point) in zip((first, second, ()), quantizations, strict=True)
    )
    return case(op, [a, b], output, fused_activation_function=activation, **keywords)


def powers_of_two(op, exponents, flag):
    quantizations = [(2.0**exponent, 0) for exponent in exponents]
    options = {"pot_scale_int16": flag, "note": f"powers{exponents}-{flag}"}
    return binary(op, "int16", (300,), (300,), Activation.NONE, quantizations, **options)


def dead_product(type_, exponent):
    """The output's scale is that of a tensor which calibration saw only as zero."""
    quantizations = [(0.02, 0), (0.004, 0), (0.00011 * 2.0**-exponent, 0)]
    note = f"dead{exponent}"
    return binary("MUL", type_, (300,), (300,), Activation.NONE, quantizations, note=note)


def extremes(op, type_, activation, wheels):
    largest = np.finfo(type_).max
    a = given(type_, [np.inf, -np.inf, np.nan, np.inf, largest, -largest])
    b = given(type_, [1, 1, 1, -np.inf, largest, largest])
    options = {"fused_activation_function": activation, "note": f"extremes-{activation.name}"}
    return case(op, [a, b], out(type_), wheels=wheels, **options)


def squared_differences(type_, first, second, target):
    inputs, output = every_pair(type_, first, second), quantized(type_, (), target)
    wheels = BOTH if type_ == "int8" else MICRO
    return case("SQUARED_DIFFERENCE", inputs, output, wheels=wheels, invokes=1)


CASES = [
    *(dead_product(t, exponent) for t in ("int8", "int16") for exponent in (31, 32, 102)),
    *(
        binary(op, type_, *layout, wheels=wheels)
        for op in OPS
        for type_, wheels in TYPES.items()
        for layout in LAYOUTS
    ),
    *(
        binary(op, type_, *layout, wheels=wheels)
        for op, type_, wheels in [
            ("ADD", "int32", BOTH),
            ("SUB", "int32", LITERT),
            ("MUL", "int32", BOTH),
            ("MUL", "uint32", LITERT),
            ("ADD", "float16", LITERT),
            ("MUL", "float16", LITERT),
        ]
        for layout in LAYOUTS[:3]
    ),
    *(
        case(
            "MUL", [rand("int16", (3000,), scale=2**-15)] * 2, output, wheels=LITERT, note="narrow"
        )
        for output in (out("int8", scale=2**-7), out("uint8", scale=2**-7, zero_point=128))
    ),
    binary("MUL", "complex64", (3, 4), (4,), wheels=LITERT),
    *(binary(op, "int8", (2, 1, 3, 1, 2, 3), (2, 1, 2, 2, 1), wheels=LITERT) for op in OPS),
    *(binary(op, "float32", (0, 3), (3,), wheels=LITERT) for op in OPS),
    *(binary(op, "int8", (), ()) for op in OPS),
    *(
        binary(op, "int16", *layout, [(None, 0)] * 3, wheels=LITERT, note="no-scale")
        for op in ("ADD", "MUL")
        for layout in LAYOUTS[:2]
    ),
    *(
        powers_of_two(op, exponents, flag)
        for op in ("ADD", "SUB")
        for exponents in [(-12, -15, -12), (-13, -12, -12)]
        for flag in (True, False)
    ),
    *(
        extremes(op, type_, activation, wheels)
        for op in OPS
        for type_, wheels in [("float32", BOTH), ("float16", LITERT)]
        if (op, type_) != ("SUB", "float16")
        for activation in (Activation.NONE, Activation.RELU, Activation.RELU6)
    ),
    *(
        case(op, [rand("int8", (2, 3, 17)), const(rand("int8", (17,)))], out("int8"), note="const")
        for op in OPS
    ),
    *(
        case("SQUARED_DIFFERENCE", [rand(type_, shape) for shape in shapes], out(type_))
        for type_ in ("float32", "int8", "int32")
        for shapes in SHAPE_PAIRS
    ),
    *(squared_differences(type_, *QUANTIZATIONS[type_]) for type_ in ("int8", "int16")),
]

REFUSALS = [
    refusal(
        "ADD", [rand("float32", (2, 3)), rand("float32", (2,))], out("float32"), match="broadcast"
    ),
    refusal("SUB", [rand("int8", (2,)), rand("uint8", (2,))], out("int8"), match="must be int8"),
    refusal("MUL", [rand("int8", (2,))] * 2, out("float32"), match="must be int8"),
    refusal("ADD", [rand("int8", (2,), scale=None)] * 2, out("int8"), match="has no scale"),
    refusal(
        "MUL",
        [rand("complex64", (2,))] * 2,
        out("complex64"),
        fused_activation_function=Activation.RELU,
        match="cannot have an activation",
    ),
]
