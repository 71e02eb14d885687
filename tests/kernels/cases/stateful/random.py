import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import LITERT, case, refusal

BITS = "STABLEHLO_RNG_BIT_GENERATOR"
DEFAULT, PHILOX, THREEFRY = range(3)
SEEDED = {"wheels": LITERT, "invokes": 3, "seed": -(2**40) - 7, "seed2": 2**33 + 1}


def bits(state, type_="uint32", shape=(3, 5)):
    return BITS, [state], [out("uint64", state.shape), out(type_, shape)]


def state(size):
    return rand("uint64", (size,), high=2**64 - 1)


CASES = [
    *(
        case(op, [shape], out("float32"), **SEEDED)
        for op in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")
        for shape in (const([6, 7]), rand("int32", (2,), low=1, high=9))
    ),
    case("RANDOM_UNIFORM", [const([3])], out("float32"), wheels=LITERT, seed=0, seed2=5),
    case("MULTINOMIAL", [rand("float32", (3, 6)), const(9)], out("int32"), **SEEDED),
    case(
        "MULTINOMIAL",
        [const([[900, -np.inf, 901, np.nan, np.inf]], "float32"), given("int32", 40)],
        out("int64"),
        **SEEDED,
    ),
    *(
        case(*bits(state(size), type_), algorithm=algorithm, wheels=LITERT, note=type_)
        for algorithm, size in [(DEFAULT, 2), (PHILOX, 3), (THREEFRY, 2)]
        for type_ in ("int32", "uint32", "int64", "uint64")
    ),
    *(
        case(*bits(given("uint64", [2**64 - 1, first])), algorithm=algorithm, wheels=LITERT)
        for algorithm in (PHILOX, THREEFRY)
        for first in (2**32 - 2, 2**64 - 2)
    ),
]

REFUSALS = [
    refusal("RANDOM_UNIFORM", [const([2, -1])], out("float32"), match="cannot take the shape"),
    refusal("MULTINOMIAL", [given("float32", [[-np.inf]]), const(1)], out("int32"), match="finite"),
    refusal(*bits(state(3)), algorithm=THREEFRY, match="the state must have the shape"),
    refusal(*bits(state(2)), algorithm=3, match="no algorithm"),
]
