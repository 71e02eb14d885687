import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.typed import COMMON, for_types, without


def with_indices(type_, index_type="int32"):
    return [out(type_), out(index_type)]


def top_k(make, x, k, index_type="int32", **keywords):
    return make("TOPK_V2", [x, k], with_indices(x.type, index_type), **keywords)


def with_repeats(type_):
    return given(type_, [3, 0, 3, 7, 0, 0, 9, 1, 7, 2])


X = rand("float32", (2, 3, 6))

CASES = [
    *for_types(
        "TOPK_V2",
        lambda type_: [with_repeats(type_), const(8)],
        outputs=with_indices,
        litert=COMMON,
    ),
    top_k(case, X, const(6, "int16"), "int16", wheels=LITERT),
    top_k(case, X, rand("int32", (), low=0, high=6), wheels=LITERT, invokes=5),
    top_k(case, given("int8", [5, -128, 127, -128]), const(3), wheels=LITERT),
    top_k(case, given("float32", [1, np.nan, -np.inf, 0.0, -0.0, 2]), const(6), wheels=LITERT),
    *for_types(
        "UNIQUE", lambda t: [with_repeats(t)], outputs=with_indices, litert=COMMON, idx_out_type=2
    ),
    case(
        "UNIQUE",
        [rand("int32", (6,), low=-3, high=3)],
        with_indices("int32", "int64"),
        idx_out_type=4,
        wheels=LITERT,
        invokes=5,
    ),
    case(
        "UNIQUE",
        [given("float32", [1, np.nan, 1, 0.0, -0.0])],
        with_indices("float32"),
        wheels=(),
        expected=lambda x: [x[[0, 1, 3]], np.array([0, 1, 0, 2, 2], np.int32)],
    ),
    *for_types(
        "WHERE",
        lambda type_: [given(type_, [[0, 1, 2], [3, 0, 0]])],
        outputs=lambda _: out("int64"),
        litert=(*without(COMMON, "int16"), "bool", "uint32"),
    ),
    case("WHERE", [rand("bool", (2, 3, 2))], out("int64"), wheels=LITERT, invokes=4),
    case("WHERE", [given("bool", [False, False])], out("int64"), wheels=LITERT),
    case("WHERE", [const([True, False, True], "bool")], out("int64"), wheels=LITERT),
]

REFUSALS = [
    top_k(refusal, X, const(7), match="k is 7, and a row has only 6"),
    top_k(refusal, rand("int8", (40000,)), const(1), "int16", match="int16 cannot index"),
    refusal("UNIQUE", [X], with_indices("float32"), match="must have rank 1"),
]
