import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, MICRO, case, refusal

# The wheels of each type, an input and the output.
FORMS = {
    "float32": (BOTH, rand("float32", (3, 4, 5)), out("float32")),
    "int8": (MICRO, rand("int8", (3, 4, 5), zero_point=-11), out("int8", scale=0.13, zero_point=7)),
    "int32": (LITERT, rand("int32", (3, 4, 5), low=-(2**31), high=2**31 - 1), out("int32")),
    "int64": (LITERT, rand("int64", (3, 4, 5)), out("int64")),
}
X, Y = FORMS["float32"][1:]

CASES = [
    *(
        case("ADD_N", [x] * count, output, wheels=wheels)
        for type_, (wheels, x, output) in FORMS.items()
        if type_ != "int64"
        for count in (2, 5)
    ),
    *(
        case(
            "CUMSUM", [x, const(axis)], output, wheels=wheels, exclusive=exclusive, reverse=reverse
        )
        for wheels, x, output in FORMS.values()
        for axis, exclusive, reverse in [(0, 0, 0), (1, 1, 0), (-1, 0, 1), (-2, 1, 1)]
    ),
    case("CUMSUM", [X, given("int32", [1])], Y, note="run-time-axis"),
    case("CUMSUM", [rand("float32", (2, 9, 37)), const(1)], Y, reverse=True),
    case("CUMSUM", [given("float32", [1, np.inf, 2]), const(0)], Y, exclusive=True),
    case("CUMSUM", [rand("float32", (0, 2)), const(0)], Y, wheels=LITERT, exclusive=True),
    case("ADD_N", [rand("int8", ())] * 3, out("int8"), wheels=MICRO),
    case(
        "CUMSUM",
        [given("int8", np.full(99, 118), scale=1, zero_point=-10), const(0)],
        out("int8", scale=128),
        wheels=(),
        expected=lambda x: [np.arange(1, 100, dtype=np.int8)],
        note="past-32-bits",
    ),
]

REFUSALS = [
    refusal("ADD_N", [X, rand("float32", (5,))], Y, match="same shape"),
    refusal("ADD_N", [X], Y, match="2 or more"),
    refusal("ADD_N", [rand("int8", (2,)), rand("int8", (2,), scale=1)], out("int8"), match="scale"),
    refusal("ADD_N", [rand("int8", (2,))] * 2, out("int8", scale=1e-8), match="too small"),
    refusal("CUMSUM", [X, const(3)], Y, match="axis 3 is out of range"),
]
