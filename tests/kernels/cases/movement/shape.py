import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.typed import for_types


def range_of(make, type_, *values, source=given, **keywords):
    return make("RANGE", [source(type_, value) for value in values], out(type_), **keywords)


def fixed(type_, value):
    return const(value, type_)


CASES = [
    case("SHAPE", [rand("int8", (2, 1, 5))], out("int32"), out_type=2),
    case("SHAPE", [rand("string", (3, 2))], out("int64"), out_type=4, wheels=LITERT),
    case("SHAPE", [rand("float32", ())], out("int32"), out_type=2, wheels=LITERT),
    case("RANK", [rand("bool", (2, 1, 5))], out("int32"), wheels=LITERT),
    *for_types(
        "BROADCAST_ARGS",
        lambda type_: [given(type_, [4, 1, 0, 3]), given(type_, [5, 1, 3])],
        litert=("int32", "int64"),
        micro=("int32", "int64"),
    ),
    range_of(case, "int32", 2, 9, 3, wheels=LITERT),
    range_of(case, "int32", 4, 4, -1, wheels=LITERT),
    range_of(case, "int64", 2**40, 2**40 - 7, -2, source=fixed, wheels=LITERT),
    range_of(case, "float32", 0, 0.3, 0.1, wheels=LITERT),
    range_of(case, "float32", 9000, 0, -0.7, source=fixed, wheels=LITERT),
]

REFUSALS = [
    refusal("SHAPE", [rand("int8", (2,))], out("float32"), match="int32 or int64"),
    refusal(
        "BROADCAST_ARGS",
        [given("int32", [2, 3]), given("int32", [2])],
        out("int32"),
        match="do not broadcast",
    ),
    range_of(refusal, "int32", 0, 5, 0, match="steps of 0 do not lead from 0 to 5"),
    range_of(refusal, "int32", 5, 0, 1, match="steps of 1 do not lead"),
    range_of(refusal, "float32", 0, np.inf, 1, match="to inf"),
    range_of(refusal, "float32", np.nan, 1, 1, match="from nan"),
]
