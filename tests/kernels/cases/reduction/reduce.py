import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal

# The wheels that run each operator, by type.
_SUMS = dict.fromkeys(("float32", "int8", "int16"), BOTH)
_SUMS |= dict.fromkeys(("uint8", "int32", "int64"), LITERT)
_EXTREMES = _SUMS | {"int16": LITERT, "bool": LITERT}
WHEELS = {
    "MEAN": _SUMS,
    "SUM": _SUMS | {"bool": LITERT},
    "REDUCE_MAX": _EXTREMES,
    "REDUCE_MIN": _EXTREMES,
    "REDUCE_PROD": dict.fromkeys(_EXTREMES, LITERT),
    "REDUCE_ANY": {"bool": LITERT},
    "REDUCE_ALL": {"bool": BOTH},
}
ZERO_POINTS = {"int8": (-9, 5), "uint8": (119, 133)}
OUTPUT_SCALE_FACTORS = {"MEAN": 0.61, "SUM": 3.3, "REDUCE_PROD": 17}


def ends(op, type_, shape):
    """An input and an output whose scales keep most results clear of the type's limits."""
    if op == "REDUCE_PROD" and type_ == "uint8":
        return rand(type_, shape, scale=None), out(type_, scale=None)
    zero_point, output_zero_point = ZERO_POINTS.get(type_, (0, 0))
    x = rand(type_, shape, zero_point=zero_point)
    if x.scale is None or op not in OUTPUT_SCALE_FACTORS:
        return x, out(type_, zero_point=zero_point)
    return x, out(type_, scale=x.scale * OUTPUT_SCALE_FACTORS[op], zero_point=output_zero_point)


def reduction(make, op, type_, shape, axes, **keywords):
    x, output = ends(op, type_, shape)
    return make(op, [x, const(axes) if isinstance(axes, list | int) else axes], output, **keywords)


def extreme(op, values, axes):
    inputs = [given("float32", values), const(axes)]
    return case(op, inputs, out("float32"), note="not-finite", invokes=1)


def unscaled(op, results):
    """Both wheels give zeros, from a ratio of 0 / 0. The first row's sum, 197, wraps in int8."""
    inputs = [given("int8", [[100, 90, 7], [-1, -2, -4]], scale=None), const(1)]
    expected = [np.array(results, np.int8)]
    return case(op, inputs, out("int8", scale=None), wheels=(), expected=lambda x: expected)


# The input's shape, the axes, and keep_dims.
LAYOUTS = [((2, 3, 2, 19), [1, 2], True), ((3, 4, 2), [-1, 0, 2], False)]
# TFLite Micro aborts on an empty input.
EDGES = [
    ((2, 3), [0, 1], False),
    ((2, 3), 1, True),
    ((2, 3), [], False),
    ((), [], False),
    ((), [0], True),
    ((0, 3), [1], False),
    ((2, 0, 3), [1], True),
]
NAN, INF = np.nan, np.inf

CASES = [
    *(
        reduction(case, op, type_, shape, axes, keep_dims=keep, wheels=wheels)
        for op, types in WHEELS.items()
        for type_, wheels in types.items()
        for shape, axes, keep in LAYOUTS
    ),
    *(
        reduction(case, op, next(iter(types)), shape, axes, keep_dims=keep, wheels=LITERT)
        for op, types in WHEELS.items()
        for shape, axes, keep in EDGES
    ),
    *(
        reduction(case, op, "int8", shape, axes, keep_dims=keep, wheels=LITERT)
        for op in ("MEAN", "SUM")
        for shape, axes, keep in EDGES
    ),
    *(
        reduction(case, op, type_, (2, 3, 4), rand("int32", (2,), low=-3, high=2), **keywords)
        for op, type_ in [("MEAN", "int8"), ("SUM", "float32"), ("REDUCE_PROD", "int8")]
        for keywords in [{"wheels": LITERT, "invokes": 6, "note": "run-time-axes"}]
    ),
    *(reduction(case, "MEAN", t, (2, 7, 7, 70), [2, 1]) for t in ("float32", "int8", "int16")),
    reduction(case, "MEAN", "int32", (2, 0), [1], wheels=LITERT),
    *(
        extreme(op, values, axes)
        for op, far in [("REDUCE_MAX", -INF), ("REDUCE_MIN", INF)]
        for values, axes in [
            ([[NAN, 1, 2], [1, NAN, 2], [far] * 3, [1, -far, 2], [NAN] * 3], [1]),
            ([NAN, 1, 2], [0]),
            ([1, NAN, 2], [0]),
            ([far, far], [0]),
        ]
    ),
    case(
        "MEAN",
        [given("int32", [[2**31 - 1] * 3, [-7, 0, 0]]), const(1)],
        out("int32"),
        wheels=LITERT,
    ),
    case("SUM", [given("int32", [2**31 - 1] * 3), const(0)], out("int32"), wheels=LITERT),
    unscaled("SUM", [-59, -7]),
    unscaled("MEAN", [65, -2]),
    # LiteRT leaves this output unwritten. An empty product is 1, which is 4 steps above 3.
    case(
        "REDUCE_PROD",
        [rand("int8", (2, 0)), const(1)],
        out("int8", scale=0.25, zero_point=3),
        wheels=(),
        expected=lambda x: [np.array([7, 7], np.int8)],
    ),
]

REFUSALS = [
    reduction(refusal, "MEAN", "float32", (2, 3), [2], match="axis 2 is out of range"),
    reduction(refusal, "SUM", "int8", (2, 3), given("int32", [-3]), match="axis -3 is out of"),
    reduction(refusal, "SUM", "float32", (2,), const([0], "float32"), match="the axes must be"),
    reduction(refusal, "REDUCE_ANY", "int32", (2,), [0], match="int32 is not supported"),
    refusal("MEAN", [rand("int8", (2,)), const(0)], out("float32"), match="must be int8"),
    refusal("MEAN", [rand("int8", (2,)), const(0)], out("int8", scale=None), match="no scale"),
    refusal("REDUCE_PROD", [rand("uint8", (2,)), const(0)], out("uint8"), match="not uint8"),
    refusal(
        "REDUCE_MAX",
        [rand("int8", (2,)), const(0)],
        out("int8", zero_point=1),
        match="scale and zero point",
    ),
]
