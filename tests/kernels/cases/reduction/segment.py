import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.typed import for_types

TYPES = ("float32", "int32")
UNSORTED = [f"UNSORTED_SEGMENT_{name}" for name in ("SUM", "PROD", "MAX", "MIN")]
X, F32 = rand("float32", (4, 2)), out("float32")
IDS = given("int32", [[3, 0, -1], [0, 0, 3]])  # segments 1 and 2 stay empty


def sorted_sum(make, ids, **keywords):
    return make("SEGMENT_SUM", [X, ids], F32, **keywords)


def unsorted_sum(make, ids, count, **keywords):
    return make("UNSORTED_SEGMENT_SUM", [X, ids, count], F32, **keywords)


CASES = [
    *for_types(
        "SEGMENT_SUM", lambda t: [rand(t, (5, 2)), given("int32", [0, 0, 1, 2, 2])], litert=TYPES
    ),
    sorted_sum(case, const([0, 0, 0, 0]), wheels=LITERT),
    sorted_sum(
        case,
        const([1, 1, 1, 3]),
        wheels=(),
        expected=lambda x: [np.stack([0 * x[0], x[:3].sum(axis=0), 0 * x[0], x[3]])],
    ),
    *(
        each
        for op in UNSORTED
        for each in for_types(op, lambda t: [rand(t, (2, 3, 2)), IDS, const(4)], litert=TYPES)
    ),
    *(
        case(op, [given("float32", [1, np.nan, 2]), const([0, 0, 1]), const(2)], F32, wheels=LITERT)
        for op in UNSORTED[2:]
    ),
    unsorted_sum(case, given("int32", 1), const([2]), wheels=LITERT),
    unsorted_sum(case, const([1, 0, 1, 1]), rand("int32", (), low=2, high=5), wheels=LITERT),
]

REFUSALS = [
    sorted_sum(refusal, given("int32", [0, 1, 0, 1]), match="rising order"),
    sorted_sum(refusal, given("int32", [-1, 0, 0, 1]), match="id -1 is negative"),
    sorted_sum(refusal, const([0, 0]), match="must start with that of the ids"),
    unsorted_sum(refusal, given("int32", [0, 1, 2, 0]), const(2), match=r"id 2 .* \[0, 2\)"),
    unsorted_sum(refusal, given("int32", [0, 0, 0, 0]), const(-1), match="must not be negative"),
]
