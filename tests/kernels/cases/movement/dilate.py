from tests.support.build import const, out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.typed import FIXED_WIDTH, for_types

X, ONE, F32 = rand("float32", (3, 4)), rand("float32", ()), out("float32")


def margins(low, high, interior):
    return {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": interior}


def pad(make, low, high, interior, **keywords):
    return make("STABLEHLO_PAD", [X, ONE], F32, **margins(low, high, interior), **keywords)


CASES = [
    *for_types(
        "DILATE",
        lambda type_: [rand(type_, (2, 3, 2)), const([2, 3, 1]), rand(type_, ())],
        litert=FIXED_WIDTH,
    ),
    case("DILATE", [X, const([1, 1]), const(ONE)], F32, wheels=LITERT),
    case("DILATE", [X, rand("int32", (2,), low=1, high=3), ONE], F32, wheels=LITERT, invokes=4),
    *for_types(
        "STABLEHLO_PAD",
        lambda type_: [rand(type_, (3, 4)), rand(type_, ())],
        litert=FIXED_WIDTH,
        **margins([1, 0], [2, 3], [0, 2]),
    ),
    pad(case, [-1, 2], [0, -3], [0, 0], wheels=LITERT),
    pad(case, [-1, -3], [1, -2], [1, 2], wheels=LITERT),
    pad(case, [-3, 0], [0, 0], [0, 0], wheels=(), expected=lambda x, _: [x[3:]]),
]

REFUSALS = [
    refusal("DILATE", [X, const([1, 0]), ONE], F32, match="must be at least 1"),
    refusal("DILATE", [X, const([2]), ONE], F32, match="must have 2 numbers, not 1"),
    pad(refusal, [0, 0], [0, 0], [0, -1], match="must be at least 0"),
    pad(refusal, [-2, 0], [-2, 0], [0, 0], match="crop more than there is"),
]
