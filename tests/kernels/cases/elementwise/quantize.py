import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, MICRO, Case, case, refusal

ZERO_POINTS = {"int8": -11, "uint8": 119, "int16": 0, "int32": 0}
SCALES = {"int8": 0.021, "uint8": 0.017, "int16": 0.00008, "int32": 0.003}
CHANNELS = {"scale": [0.02, 0.05, 0.011], "axis": 1}
REQUANTIZATIONS = {
    ("int8", "int8"): BOTH,
    ("int8", "uint8"): BOTH,
    ("int8", "int16"): BOTH,
    ("int8", "int32"): MICRO,
    ("uint8", "int8"): BOTH,
    ("uint8", "uint8"): LITERT,
    ("uint8", "int16"): LITERT,
    ("int16", "int8"): BOTH,
    ("int16", "int16"): BOTH,
    ("int16", "int32"): BOTH,
    ("int32", "int8"): BOTH,
    ("int32", "int16"): BOTH,
}


def quantized(type_, shape=(), stretch=1):
    return rand(type_, shape, scale=SCALES[type_] * stretch, zero_point=ZERO_POINTS[type_])


def through_four_bits(net):
    narrow = net.op("QUANTIZE", [rand("float32", (3, 7))], out("int4", scale=0.3, zero_point=-1))
    return net.model(net.op("DEQUANTIZE", [narrow], out("float32")))


def ties(type_):
    halves = (np.arange(-100, 100) + 0.5) * np.float32(SCALES[type_])
    return given("float32", halves)


FROM_FLOAT = {"int8": BOTH, "uint8": LITERT, "int16": BOTH}

CASES = [
    *(
        case("QUANTIZE", [x], quantized(type_), wheels=wheels, note=type_)
        for type_, wheels in FROM_FLOAT.items()
        for x in (rand("float32", (3, 67)), ties(type_), rand("float32", ()))
    ),
    *(
        case(
            "QUANTIZE",
            [rand("float32", (2, 3, 9))],
            out(type_, (2, 3, 9), zero_point=[0, 3, 100], **CHANNELS),
            wheels=LITERT,
            note=f"{type_}-per-channel",
        )
        for type_ in FROM_FLOAT
    ),
    *(
        case("QUANTIZE", [rand("float16", (30, 67))], quantized(type_), wheels=LITERT, note=type_)
        for type_ in FROM_FLOAT
    ),
    Case("QUANTIZE-int4", through_four_bits, LITERT),
    *(
        case("QUANTIZE", [quantized(a, (5, 67))], quantized(b, (), by), wheels=wheels, note=b)
        for (a, b), wheels in REQUANTIZATIONS.items()
        for by in (0.7, 2)
    ),
    *(case("DEQUANTIZE", [quantized(type_, (3, 67))], out("float32")) for type_ in FROM_FLOAT),
    *(
        case("DEQUANTIZE", [x], out("float32"), wheels=LITERT, note="constant" * x.is_constant)
        for x in [
            rand("int8", (2, 3, 9), zero_point=[0, 3, -100], **CHANNELS),
            rand("uint8", (2, 3), zero_point=[0, 3, 100], **CHANNELS),
            rand("float16", (3, 11)),
            const(rand("float16", (3, 11))),
            const(rand("int4", (5, 3, 3), scale=0.3, zero_point=1)),
            const(rand("int4", (5, 3, 3), **CHANNELS)),
        ]
    ),
]

REFUSALS = [
    refusal("QUANTIZE", [rand("float32", (2,))], out("int8", scale=None), match="has no scale"),
    refusal("QUANTIZE", [rand("float32", (2,))], out("int8", scale=0), match="must be positive"),
    refusal("QUANTIZE", [rand("int8", (2,))], out("float32"), match="the output must be"),
    refusal(
        "QUANTIZE", [rand("float32", (2, 4))], out("int8", (2, 3), **CHANNELS), match="3 scales"
    ),
    refusal("DEQUANTIZE", [rand("int8", (2,))], out("int8"), match="must be float32"),
]
