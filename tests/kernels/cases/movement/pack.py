from tests.support.build import const, out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.typed import COMMON, for_types, without

X = rand("float32", (2, 3))

CASES = [
    *for_types(
        "PACK",
        lambda type_: [rand(type_, (2, 3))] * 3,
        litert=(*COMMON, "uint32"),
        micro=without(COMMON, "uint8"),
        values_count=3,
        axis=1,
    ),
    case("PACK", [X, const(X)], out("float32"), values_count=2, axis=-1),
    case("PACK", [rand("int32", ()), const(7)], out("int32"), values_count=2, axis=0),
    *for_types(
        "UNPACK",
        lambda type_: [rand(type_, (2, 3, 4))],
        outputs=lambda type_: [out(type_)] * 3,
        litert=(*without(COMMON, "int64"), "bool", "float16"),
        micro=("float32", "int8", "int16", "int32"),
        num=3,
        axis=-2,
    ),
    case("UNPACK", [rand("int32", (2,))], [out("int32")] * 2, num=2, axis=0, wheels=LITERT),
    case("UNPACK", [X], [out("float32")] * 3, num=3, axis=1),
]

REFUSALS = [
    refusal("PACK", [X, rand("float32", (3, 2))], out("float32"), match="must be equal"),
    refusal("PACK", [X, X], out("float32"), axis=3, match="axis 3 is out of range"),
    refusal("UNPACK", [X], [out("float32")] * 3, match="length 2, and there are 3 outputs"),
]
