from tests.support.build import out, rand
from tests.support.cases import BOTH, LITERT, case, refusal
from tests.support.elementwise import in_bfloat16

IN_MICRO = ["float32", "int8", "int16"]
TYPES = [*IN_MICRO, "float16", "float64", "complex64", "bool"]
TYPES += ["uint8", "uint16", "int32", "uint32", "int64", "uint64"]


def operands(condition, first, second, type_="float32"):
    return [rand("bool", condition), rand(type_, first), rand(type_, second)]


CASES = [
    *(case("SELECT", operands(*[(3, 7)] * 3, t), out(t), wheels=LITERT) for t in TYPES),
    *(
        case(
            "SELECT_V2",
            operands((3, 1, 5), (2, 1, 4, 1), (5,), type_),
            out(type_),
            wheels=BOTH if type_ in IN_MICRO else LITERT,
        )
        for type_ in TYPES
    ),
    *(in_bfloat16(op, 2, before=[rand("bool", (40,))]) for op in ("SELECT", "SELECT_V2")),
    *(
        case("SELECT", operands(condition, (6, 2, 6), (6, 2, 6)), out("float32"), wheels=LITERT)
        for condition in [(), (6,)]
    ),
    *(
        case(op, operands((1, 1), (1,), ()), out("float32", stored), wheels=LITERT)
        for op in ("SELECT", "SELECT_V2")
        for stored in [(), (1,)]
    ),
    case("SELECT_V2", operands((3,), (0, 1), ()), out("float32"), wheels=LITERT),
]

REFUSALS = [
    refusal("SELECT", operands((3,), (2, 3), (2, 3)), out("float32"), match="first dimension"),
    refusal("SELECT", operands((2,), (2, 3), (2, 1)), out("float32"), match="same shape"),
    refusal("SELECT_V2", operands((2,), (3,), ()), out("float32"), match="broadcast"),
    refusal("SELECT_V2", [rand("int32", (2,))] * 3, out("int32"), match="condition must be bool"),
]
