import numpy as np

from pytflite.format.enums import Activation
from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal


def join(make, type_, shapes, axis, **keywords):
    inputs = [rand(type_, shape) for shape in shapes]
    return make("CONCATENATION", inputs, out(type_), axis=axis, **keywords)


def rescaled(scale, zero_point):
    """Every uint8 value, from inputs with other parameters and with the output's own."""
    parameters = [(0.05, 0), (0.3, 128), (0.0123, 251), (scale / 2, 7), (scale, zero_point)]
    inputs = [given("uint8", [range(256)], scale=s, zero_point=z) for s, z in parameters]
    output = out("uint8", scale=scale, zero_point=zero_point)
    return case("CONCATENATION", inputs, output, axis=0, wheels=LITERT, note="rescales")


TYPES = dict.fromkeys(("float32", "int8", "int16", "int32", "int64", "bool"), BOTH)
TYPES |= dict.fromkeys(("uint8", "uint32", "float16"), LITERT)
SHAPES = [(2, 3, 4), (2, 1, 4), (2, 5, 4)]

CASES = [
    *(join(case, type_, SHAPES, 1, wheels=wheels) for type_, wheels in TYPES.items()),
    *(
        join(case, type_, SHAPES, 1, wheels=(), expected=lambda *xs: [np.concatenate(xs, 1)])
        for type_ in ("string", "int4")
    ),
    join(case, "int8", [(1, 3, 3, 5), (1, 3, 3, 70)], -1),
    join(case, "float32", [(2, 3), (4, 3)], 0),
    join(case, "float32", [(2, 3)], 1),
    join(case, "float32", [(2, 0), (2, 3), (2, 0)], 1, wheels=LITERT),
    join(case, "int32", [(1, 2)] * 20, 0, wheels=LITERT),
    case("CONCATENATION", [const(4), const(-9)], out("int32"), axis=0, wheels=LITERT),
    case("CONCATENATION", [rand("int8", (2,)), const(rand("int8", (3,)))], out("int8"), axis=0),
    case(
        "CONCATENATION",
        [rand("int16", (4,), scale=0.5), rand("int16", (3,))],
        out("int16"),
        axis=0,
        wheels=LITERT,
        note="other-scale",
    ),
    case(
        "CONCATENATION",
        [rand("uint8", (4,), scale=None)] * 2,
        out("uint8", scale=None),
        axis=0,
        wheels=LITERT,
        note="unquantised",
    ),
    rescaled(0.1, 100),
    rescaled(0.6, 3),
    rescaled(0.0246, 255),
]

REFUSALS = [
    join(refusal, "float32", [(2, 3), (3, 3)], 1, match="may differ only along axis 1"),
    join(refusal, "float32", [(2, 3), (2,)], 1, match=r"\[2, 3\] and \[2\]"),
    join(refusal, "float32", [(2, 3)], 2, match="axis 2 is out of range"),
    join(refusal, "float32", [(2,)], 0, fused_activation_function=Activation.RELU, match="fused"),
    refusal(
        "CONCATENATION",
        [rand("int8", (2,)), rand("int8", (2,), scale=0.5)],
        out("int8"),
        match="scale and zero point",
    ),
    refusal(
        "CONCATENATION",
        [rand("int8", (2,)), rand("int32", (2,))],
        out("int8"),
        match="must be int8",
    ),
]
