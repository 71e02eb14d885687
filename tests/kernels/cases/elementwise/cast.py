import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, MICRO, Case, case, refusal

IN_MICRO = ["float32", "int8", "int16", "int32", "uint32", "bool"]
TYPES = [*IN_MICRO, "float16", "float64", "complex64", "uint8", "uint16", "int64"]
PACKED = ["int4", "uint4", "int2"]
HARD_REALS = [
    np.nan,
    np.inf,
    -np.inf,
    1e20,
    -1e10,
    3e9,
    2**31,
    2.0**63,
    300.7,
    -300.7,
    -0.9,
    0,
    2.5,
]
HARD_INTEGERS = [0, 1, -1, 127, 128, 300, -300, 2049, 70000, 2**24 + 1, 2**31, 2**40 + 1]


def sources(type_):
    """Small values, since floats are compared relative to the largest, then hard ones."""
    hard = HARD_REALS if np.dtype(type_).kind in "fc" else HARD_INTEGERS
    with np.errstate(over="ignore"):
        return rand(type_, (3, 11), low=0, high=100), given(type_, np.array(hard).astype(type_))


def to_each(source, targets, wheels):
    """One model has a node for each target. Types that the wheels cannot show go on to float32."""

    def build(net):
        results = []
        for x in map(net.operand, sources(source)):
            for target in targets:
                y = net.op("CAST", [x], out(target))
                is_hidden = target in ("bfloat16", *PACKED)
                results.append(net.op("CAST", [y], out("float32")) if is_hidden else y)
        return net.model(*results)

    return Case(f"CAST-{source}-{wheels[0]}-{len(targets)}", build, wheels)


def through_bfloat16(op, x, targets):
    def build(net):
        narrow = net.op(op, [x], out("bfloat16"))
        return net.model(*(net.op(op, [narrow], out(target)) for target in targets))

    return Case(f"{op}-bfloat16", build, LITERT)


BITCASTS = [
    ("float32", (3, 5), "uint32"),
    ("int32", (3, 5), "uint8"),
    ("uint32", (), "int16"),
    ("int8", (5, 4), "int32"),
    ("uint8", (8,), "int64"),
    ("int16", (5, 2), "uint32"),
    ("uint16", (7,), "int16"),
    ("float16", (7,), "int16"),
    ("float64", (7,), "uint16"),
    ("int64", (7,), "uint64"),
    ("uint64", (0, 2), "int8"),
    ("bool", (7,), "uint8"),
    ("complex64", (7,), "float32"),
    ("complex128", (7,), "float64"),
]

CASES = [
    *(to_each(source, [*TYPES, "bfloat16"], LITERT) for source in TYPES),
    *(to_each(source, IN_MICRO, MICRO) for source in IN_MICRO),
    to_each("float32", PACKED, LITERT),
    *(
        case("CAST", [const(rand(source, (3, 11), low=0, high=1))], out("int32"), wheels=LITERT)
        for source in PACKED
    ),
    case("CAST", [const(rand("int4", (3, 11)))], out("float32"), wheels=LITERT),
    case("CAST", [given("complex64", [1j, 0, 2 + 1j])], out("bool"), wheels=LITERT),
    case("CAST", [rand("int8", (), scale=0.3, zero_point=9)], out("float32"), wheels=BOTH),
    through_bfloat16("CAST", rand("float32", (40,), low=-300, high=300), TYPES),
    through_bfloat16("CAST", given("float32", [257, 259, 257.01, 3.4e38, np.nan]), ["float32"]),
    through_bfloat16("BITCAST", rand("int32", (40,)), ["uint16", "int32"]),
    *(case("BITCAST", [rand(a, shape)], out(b), wheels=LITERT) for a, shape, b in BITCASTS),
    *(
        case(op, [rand(source, (3, 11))], out(target), wheels=LITERT)
        for op in ("REAL", "IMAG", "COMPLEX_ABS")
        for source, target in [("complex64", "float32"), ("complex128", "float64")]
    ),
]

REFUSALS = [
    refusal("CAST", [rand("int32", (2,))], out("string"), match="output must be"),
    refusal("BITCAST", [rand("int8", (3,))], out("int32"), match="last dimension must be 4"),
    refusal("BITCAST", [rand("int8", ())], out("int16"), match="last dimension must be 2"),
    refusal("REAL", [rand("complex64", (2,))], out("float64"), match="must be float32"),
]
