import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.typed import COMMON, FIXED_WIDTH, for_types, without

F32, ONE = out("float32"), rand("float32", ())
POINTS = given("int32", [[0, 1], [2, 3], [0, 1], [1, 0]])  # one of them twice


def floats(*shape):
    return rand("float32", shape)


def one_hot(make, indices, depth, axis, **keywords):
    return make("ONE_HOT", [indices, depth, ONE, ONE], F32, axis=axis, **keywords)


CASES = [
    *for_types(
        "SCATTER_ND",
        lambda type_: [POINTS, rand(type_, (4, 2)), const([3, 4, 2])],
        litert=(*without(COMMON, "int16"), "bool"),
    ),
    case("SCATTER_ND", [POINTS, floats(4, 39), const([3, 5, 39])], F32, wheels=LITERT),
    case("SCATTER_ND", [POINTS, floats(4), given("int32", [3, 5])], F32, wheels=LITERT),
    case(
        "SCATTER_ND",
        [rand("int32", (2, 3, 1), low=0, high=3), floats(2, 3, 2), const([4, 2])],
        F32,
        wheels=LITERT,
    ),
    *for_types(
        "SPARSE_TO_DENSE",
        lambda type_: [POINTS, const([3, 4]), rand(type_, (4,)), rand(type_, ())],
        litert=without(COMMON, "int16"),
    ),
    case(
        "SPARSE_TO_DENSE",
        [given("int64", [4, 1]), given("int64", [6]), ONE, ONE],
        F32,
        wheels=LITERT,
    ),
    case("SPARSE_TO_DENSE", [given("int32", 2), const([3]), ONE, ONE], F32, wheels=LITERT),
    *for_types(
        "DYNAMIC_UPDATE_SLICE",
        lambda type_: [rand(type_, (3, 4, 5)), rand(type_, (2, 1, 3)), given("int32", [1, 2, 1])],
        litert=FIXED_WIDTH,
        micro=("float32", "int8", "int16", "int32"),
    ),
    *(
        case(
            "DYNAMIC_UPDATE_SLICE",
            [floats(4, 5), floats(2, 3), rand(type_, (2,), low=-3, high=6)],
            F32,
            invokes=6,
            note=f"clamped-{type_}",
        )
        for type_ in ("int32", "int64")
    ),
    *for_types(
        "ONE_HOT",
        lambda type_: [given("int32", [[0, 3, -1], [2, 4, 1]]), const(4), *[rand(type_, ())] * 2],
        litert=(*without(COMMON, "int16"), "bool"),
        axis=-1,
    ),
    one_hot(case, rand("int64", (2, 3), low=0, high=3), const(4), 1, wheels=LITERT),
    one_hot(case, given("int32", 1), rand("int32", (), low=1, high=5), 0, wheels=LITERT),
    case(
        "ONE_HOT",
        [given("int32", [1, 0]), const(2), const(300, "int16"), const(-5, "int16")],
        out("int16"),
        wheels=(),
        expected=lambda _: [np.array([[-5, 300], [300, -5]], np.int16)],
    ),
]

REFUSALS = [
    refusal("SCATTER_ND", [POINTS, floats(4), const([3, 3])], F32, match=r"index 3 .* \[0, 3\)"),
    refusal("SCATTER_ND", [given("int32", [[-1]]), floats(1), const([3])], F32, match="index -1"),
    refusal("SCATTER_ND", [POINTS, floats(3), const([3, 4])], F32, match=r"the shape \[4\]"),
    refusal("SCATTER_ND", [POINTS, floats(4), const([3])], F32, match="2 coordinates"),
    refusal("SPARSE_TO_DENSE", [POINTS, const([2, 4]), ONE, ONE], F32, match="index 2"),
    refusal("SPARSE_TO_DENSE", [POINTS, const([3, 4]), floats(3), ONE], F32, match="3 values"),
    refusal("DYNAMIC_UPDATE_SLICE", [floats(2), floats(3), const([0])], F32, match="does not fit"),
    refusal("DYNAMIC_UPDATE_SLICE", [floats(2), floats(1), const([0, 0])], F32, match="the start"),
    one_hot(refusal, POINTS, const(-1), 0, match="must not be negative"),
]
