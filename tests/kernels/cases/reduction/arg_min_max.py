import numpy as np

from pytflite.format.enums import TensorType
from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal

OPS = ("ARG_MAX", "ARG_MIN")
TYPES = {"float32": BOTH, "int8": BOTH, "uint8": LITERT, "int32": LITERT, "bool": LITERT}
NANS = np.array([[np.nan, 1, 2], [1, np.nan, 0], [np.nan] * 3, [np.nan, -np.inf, np.inf]])
BOUNDARIES = [-2.0, 0.0, 0.0, 0.5, 2.0, 2.0**24 + 4]


def find(op, x, axis, type_="int32", **keywords):
    return case(op, [x, axis], out(type_), output_type=TensorType[type_.upper()], **keywords)


def bucketize(x, boundaries=BOUNDARIES):
    return case("BUCKETIZE", [x], out("int32"), wheels=LITERT, boundaries=boundaries)


CASES = [
    *(
        find(op, rand(type_, (3, 7, 37), low=1, high=9), const([axis]), wheels=wheels)
        for op in OPS
        for type_, wheels in TYPES.items()
        for axis in (1, -1)
    ),
    *(find(op, given("float32", NANS), const([1]), note="nan") for op in OPS),
    *(find(op, given("float32", NANS.T), const([0]), note="nan") for op in OPS),
    *(find(op, rand("float32", (9,)), const(0, "int64"), "int64", wheels=LITERT) for op in OPS),
    find("ARG_MAX", rand("float32", (4, 9)), given("int32", [0]), wheels=LITERT),
    find("ARG_MIN", rand("float32", (0, 9)), const(1), wheels=LITERT),
    *(
        bucketize(rand(t, (3, 37), low=-3, high=3))
        for t in ("float32", "float64", "int32", "int64")
    ),
    bucketize(given("float32", [np.nan, np.inf, -np.inf, 0, 0.5])),
    *(bucketize(given(type_, [2**24 + 3])) for type_ in ("int32", "float64")),
    bucketize(rand("float32", ()), [1.0]),
]

REFUSALS = [
    refusal("ARG_MAX", [rand("float32", (2, 0)), const(1)], out("int32"), match="is empty"),
    refusal("ARG_MAX", [rand("float32", (2,)), const(1)], out("int32"), match="out of range"),
    refusal("ARG_MIN", [rand("float32", (2,)), const([0, 0])], out("int32"), match="one number"),
    refusal("ARG_MIN", [rand("float32", (2,)), const(0)], out("int8"), match="int32 or int64"),
    refusal("BUCKETIZE", [rand("int32", (2,))], out("int32"), boundaries=[1, 0], match="sorted"),
]
