from tests.support.build import const, given, out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.typed import COMMON, FIXED_WIDTH, for_types

X = rand("float32", (2, 1, 3))
F32 = out("float32")
ONE = rand("float32", ())

CASES = [
    *for_types(
        "TILE",
        lambda type_: [rand(type_, (2, 1, 3)), const([2, 3, 2])],
        litert=(*FIXED_WIDTH, "string"),
    ),
    case("TILE", [X, const([1, 0, 2], "int64")], F32, wheels=LITERT),
    case("TILE", [X, rand("int32", (3,), low=1, high=3)], F32, wheels=LITERT, invokes=4),
    *for_types(
        "BROADCAST_TO",
        lambda type_: [rand(type_, (2, 1, 3)), const([2, 2, 4, 3])],
        litert=FIXED_WIDTH,
        micro=(*COMMON, "bool"),
        op_version=2,
    ),
    case("BROADCAST_TO", [ONE, const([3, 2], "int64")], F32, op_version=2),
    case("BROADCAST_TO", [X, given("int32", [2, 5, 3])], F32, op_version=2, wheels=LITERT),
    *for_types(
        "FILL",
        lambda type_: [const([2, 3]), rand(type_, ())],
        litert=FIXED_WIDTH,
        micro=("float32", "int8", "int32"),
    ),
    case("FILL", [const([2]), const(b"nul\0", "string")], out("string"), wheels=LITERT),
    case("FILL", [rand("int64", (2,), low=0, high=3), ONE], F32, wheels=LITERT, invokes=4),
    *for_types(
        "ZEROS_LIKE",
        lambda type_: [rand(type_, (2, 3))],
        outputs=lambda type_: out(type_, zero_point=5),
        litert=("float32", "int32", "int64"),
        micro=("float32", "int8", "int32", "int64"),
    ),
]

REFUSALS = [
    refusal("TILE", [X, const([1, 1])], F32, match="2 multiples for 3 axes"),
    refusal("TILE", [X, const([1, -1, 1])], F32, match="negative"),
    refusal("BROADCAST_TO", [X, const([2, 4, 1])], F32, match="does not broadcast"),
    refusal("BROADCAST_TO", [X, const([1, 3])], F32, match=r"broadcast to \[1, 3\]"),
    refusal("FILL", [const([2, -1]), ONE], F32, match="cannot take the shape"),
    refusal("FILL", [const([2]), X], F32, match="must be one number"),
]
