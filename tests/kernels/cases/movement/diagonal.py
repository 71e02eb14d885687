from tests.support.build import out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.typed import COMMON, for_types


def set_diagonals(make, shape, diagonals, **keywords):
    inputs = [rand("float32", shape), rand("float32", diagonals)]
    return make("MATRIX_SET_DIAG", inputs, out("float32"), **keywords)


CASES = [
    *for_types(
        "MATRIX_DIAG",
        lambda type_: [rand(type_, (2, 3), zero_point=4)],
        outputs=lambda type_: out(type_, zero_point=4),
        litert=COMMON,
    ),
    case("MATRIX_DIAG", [rand("float32", (1,))], out("float32"), wheels=LITERT),
    *for_types(
        "MATRIX_SET_DIAG",
        lambda type_: [rand(type_, (2, 3, 3)), rand(type_, (2, 3))],
        litert=COMMON,
    ),
    set_diagonals(case, (2, 5, 2), (2, 2), wheels=LITERT),
    set_diagonals(case, (2, 5), (2,), wheels=LITERT),
]

REFUSALS = [
    refusal("MATRIX_DIAG", [rand("float32", ())], out("float32"), match="not be a scalar"),
    set_diagonals(refusal, (3,), (3,), match="rank 2 or more"),
    set_diagonals(refusal, (2, 5), (5,), match=r"must have the shape \[2\]"),
]
