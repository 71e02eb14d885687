import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal
from tests.support.typed import FIXED_WIDTH, for_types

ZERO_POINTS = {"int8": -7, "uint8": 131}
IMAGE = [[0, 0], [1, 2], [3, 0], [0, 0]]


def pad(make, type_, shape, paddings, fill=None, fill_as=const, **keywords):
    """PADV2 if there is a `fill`, and otherwise PAD."""
    zero_point = ZERO_POINTS.get(type_, 0)
    x = rand(type_, shape, zero_point=zero_point)
    inputs = [x, const(paddings) if isinstance(paddings, list) else paddings]
    if fill is not None:
        inputs.append(fill_as(given(type_, fill, zero_point=zero_point)))
    op = "PAD" if fill is None else "PADV2"
    return make(op, inputs, out(type_, zero_point=zero_point), **keywords)


def bfloat16(op, *fill):
    """LiteRT's Python interface cannot pass this type."""
    inputs = [given("bfloat16", [1.5, -2]), const([[1, 2]]), *(const(v, "bfloat16") for v in fill)]

    def expected(x):
        return [np.pad(x, (1, 2), constant_values=fill or 0)]

    return case(op, inputs, out("bfloat16"), wheels=(), expected=expected)


TYPES = dict.fromkeys(("float32", "int8", "int16", "int32"), BOTH)
TYPES |= dict.fromkeys(("uint8", "int64", "bool", "float16"), LITERT)


def mirror(make, paddings, **keywords):
    return make("MIRROR_PAD", [rand("float32", (2, 3)), paddings], out("float32"), **keywords)


CASES = [
    *(
        pad(case, type_, shape, paddings, fill, wheels=wheels)
        for type_, wheels in TYPES.items()
        for shape, paddings in [((2, 3, 4, 5), IMAGE), ((3, 2), [[2, 1], [1, 3]])]
        for fill in (None, [5])
    ),
    bfloat16("PAD"),
    bfloat16("PADV2", 0.25),
    pad(case, "int8", (1, 2, 3, 2, 3), [[1, 0], [0, 1], [0, 0], [2, 2], [1, 1]]),
    pad(case, "int8", (1, 3, 3, 3), [[0, 0], [0, 0], [0, 0], [0, 13]], note="channels"),
    pad(case, "float32", (2, 3), [[0, 0], [0, 0]], note="nothing"),
    pad(case, "float32", (0, 3), [[1, 1], [0, 2]], 1.5, wheels=LITERT),
    pad(case, "float32", (), const(np.zeros((0, 2))), wheels=LITERT),
    *(
        pad(case, "float32", (4,), const([[1, 0]], type_, scale=None), wheels=LITERT)
        for type_ in ("int64", "int16", "int8", "bool")
    ),
    pad(case, "int8", (2, 3), rand("int32", (2, 2), low=0, high=3), wheels=LITERT, invokes=5),
    pad(case, "int8", (2, 3), [[1, 0], [2, 2]], 9, lambda spec: spec, note="run-time-fill"),
    case("PADV2", [rand("float32", (3,)), const([[1, 2]]), rand("float32", ())], out("float32")),
    case("PADV2", [rand("int32", (3,)), const([[1, 2]]), None], out("int32"), wheels=LITERT),
    case("PAD", [rand("int8", (3,), scale=None), const([[1, 2]])], out("int8", scale=None)),
    *(
        each
        for mode in (0, 1)
        for each in for_types(
            "MIRROR_PAD",
            lambda type_: [rand(type_, (2, 3, 4)), const([[0, 0], [2, 1], [0, 3]])],
            litert=FIXED_WIDTH,
            micro=("float32", "int8"),
            mode=mode,
        )
    ),
    mirror(case, const([[2, 2], [3, 3]], "int64"), mode=1),
    mirror(case, rand("int32", (2, 2), low=0, high=1), mode=0, wheels=LITERT, invokes=4),
]

REFUSALS = [
    mirror(refusal, const([[2, 0], [0, 0]]), mode=0, match="can mirror 1 elements, not 2"),
    mirror(refusal, const([[0, 0], [0, 0]]), mode=2, match="the mode must be"),
    pad(refusal, "float32", (4,), [[1, -1]], match="negative"),
    pad(refusal, "float32", (4, 4), [[1, 1]], match=r"must have the shape \[2, 2\]"),
    pad(refusal, "float32", (4,), [[1, 1]], [1, 2], match="must be one number"),
    pad(refusal, "string", (4,), [[1, 1]], match="string is not supported"),
    refusal(
        "PADV2",
        [rand("int8", (3,)), const([[1, 2]]), const(1, "int8", scale=0.5)],
        out("int8"),
        match="scale and zero point",
    ),
    refusal(
        "PAD",
        [rand("int8", (3,)), const([[1, 2]])],
        out("int8", zero_point=200),
        match="200 does not fit in int8",
    ),
]
