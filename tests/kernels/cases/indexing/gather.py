import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.typed import COMMON, for_types, without

X = rand("float32", (3, 4, 5))
F32 = out("float32")


def indices(*shape, type_="int32"):
    return rand(type_, shape, low=0, high=2, scale=None)


def reverse(make, lengths, seq_dim, batch_dim, **keywords):
    inputs = [X, given("int64", lengths)]
    return make("REVERSE_SEQUENCE", inputs, F32, seq_dim=seq_dim, batch_dim=batch_dim, **keywords)


CASES = [
    *for_types(
        "GATHER",
        lambda type_: [rand(type_, X.shape), indices(2, 3)],
        litert=(*COMMON, "bool", "float16"),
        micro=("float32", "int8"),
        axis=1,
    ),
    case("GATHER", [rand("string", (3,)), indices(2, 2)], out("string"), wheels=LITERT),
    case("GATHER", [X, indices()], F32, axis=-1),
    case("GATHER", [rand("float32", (3,)), indices()], F32),
    case("GATHER", [X, indices(3, 2)], F32, axis=2, batch_dims=1),
    case("GATHER", [X, indices(3, 4, 2)], F32, axis=2, batch_dims=-1),
    case("GATHER", [X, indices(0)], F32, wheels=LITERT),
    *for_types(
        "GATHER",
        lambda t: [const(X), indices(4, type_=t)],
        outputs=lambda _: F32,
        litert=("int16", "int64"),
    ),
    *for_types(
        "GATHER_ND",
        lambda type_: [rand(type_, X.shape), indices(2, 3, 2)],
        litert=(*COMMON, "bool", "string"),
        micro=("float32", "int8"),
    ),
    case("GATHER_ND", [X, indices(3)], F32),
    case("GATHER_ND", [X, indices(2, 1, type_="int16")], F32, wheels=LITERT),
    case("GATHER_ND", [X, indices(0, 2, type_="int64")], F32, wheels=LITERT),
    case("GATHER_ND", [X, indices(2, 0)], F32, wheels=(), expected=lambda x, _: [np.stack([x, x])]),
    *for_types(
        "REVERSE_SEQUENCE",
        lambda type_: [rand(type_, X.shape), given("int32", [4, 0, 3])],
        litert=without(COMMON, "int8"),
        seq_dim=1,
        batch_dim=0,
    ),
    reverse(case, [3, 1, 2, 0, 3], 0, 2, wheels=LITERT),
]

REFUSALS = [
    refusal("GATHER", [X, given("int32", [0, 3])], F32, match=r"index 3 .* \[0, 3\)"),
    refusal("GATHER", [X, given("int64", -1)], F32, axis=2, match=r"index -1 .* \[0, 5\)"),
    refusal("GATHER", [X, indices(3, 2)], F32, batch_dims=1, match="batch_dims is 1"),
    refusal("GATHER", [X, indices(2, 2)], F32, axis=1, batch_dims=1, match="must agree"),
    refusal("GATHER_ND", [X, given("int32", [[0, 4]])], F32, match=r"axis 1, the index 4 .* 4\)"),
    refusal("GATHER_ND", [X, given("int32", [[1, -1]])], F32, match="index -1"),
    refusal("GATHER_ND", [X, indices(4)], F32, match="4 coordinates"),
    reverse(refusal, [1, 5, 1], 1, 0, match="length 5 is out of range"),
    reverse(refusal, [1, 1], 1, 0, match="2 lengths for a batch of 3"),
    reverse(refusal, [1, 1, 1], 0, 0, match="must differ"),
]
