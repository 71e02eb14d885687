from itertools import permutations

from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal


def transpose(make, type_, shape, permutation, **keywords):
    return make("TRANSPOSE", [rand(type_, shape), permutation], out(type_), **keywords)


TYPES = dict.fromkeys(("float32", "int8", "int16"), BOTH)
TYPES |= dict.fromkeys(("uint8", "int32", "int64", "bool", "float16", "complex64"), LITERT)

CASES = [
    *(transpose(case, t, (2, 3, 4, 5), const([0, 3, 1, 2]), wheels=w) for t, w in TYPES.items()),
    *(transpose(case, "int8", (3, 4, 17), const(order)) for order in permutations(range(3))),
    transpose(case, "float32", (5,), const([0])),
    transpose(case, "float32", (2, 3, 4), const([-1, 0, -2]), wheels=LITERT),
    transpose(case, "float32", (2, 1, 3, 2, 4, 2), const([5, 3, 1, 0, 4, 2]), wheels=LITERT),
    transpose(case, "float32", (3, 0, 2), const([2, 0, 1]), wheels=LITERT),
    transpose(case, "int16", (2, 3, 4), given("int32", [1, 2, 0]), wheels=LITERT),
    transpose(case, "string", (2, 3), const([1, 0]), wheels=(), expected=lambda x: [x.T]),
    transpose(case, "int4", (2, 3), const([1, 0]), wheels=(), expected=lambda x: [x.T]),
]

REFUSALS = [
    transpose(refusal, "float32", (2, 2), const([0, 0]), match=r"\[0, 0\] must name each"),
    transpose(refusal, "float32", (2, 2), const([0]), match="each of the 2 axes"),
    transpose(refusal, "float32", (2, 2), const([0, 2]), match="axis 2 is out of range"),
    transpose(refusal, "float32", (2, 2), const([[0, 1]]), match="must have rank 1"),
]
