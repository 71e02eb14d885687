from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal
from tests.support.typed import FIXED_WIDTH, for_types


def reshape(make, type_, shape, new, **keywords):
    """`new` is the second input, or None for a node that has none."""
    inputs = [rand(type_, shape)] + ([] if new is None else [new])
    return make("RESHAPE", inputs, out(type_), **keywords)


TYPES = dict.fromkeys(("float32", "int8", "uint8", "int16", "int32", "int64", "bool"), BOTH)
TYPES |= dict.fromkeys(("float16", "float64", "uint32", "complex64", "string"), LITERT)

CASES = [
    *(reshape(case, t, (2, 3, 4), const([4, -1]), wheels=wheels) for t, wheels in TYPES.items()),
    reshape(case, "int8", (2, 6), None, new_shape=(3, -1, 2)),
    reshape(case, "int8", (2, 6), const([12]), new_shape=(3, 4), note="input-wins"),
    reshape(case, "int8", (2, 6), const([[12]]), new_shape=(3, 4), note="options-win"),
    reshape(case, "int8", (2, 6), const([12], "int64"), new_shape=(3, 4), note="options-win"),
    reshape(case, "float32", (1, 1), None, new_shape=(0,), wheels=LITERT, note="legacy-scalar"),
    reshape(case, "float32", (1,), None, wheels=LITERT, note="no-shape"),
    reshape(case, "float32", (1, 1), const([]), wheels=LITERT),
    reshape(case, "float32", (), const([1, -1]), wheels=LITERT),
    reshape(case, "float32", (0, 6), const([-1, 3]), wheels=LITERT),
    reshape(case, "float32", (0, 6), const([0, -1, 2]), wheels=LITERT),
    reshape(case, "int16", (4, 6), given("int32", [2, -1, 3]), wheels=LITERT),
    *for_types(
        "SQUEEZE",
        lambda type_: [rand(type_, (1, 3, 1, 2))],
        litert=(*FIXED_WIDTH, "string"),
        micro=("float32", "int8", "int16", "int32"),
    ),
    case("SQUEEZE", [rand("int8", (1, 3, 1, 1))], out("int8"), squeeze_dims=[-1, 0, 3]),
    case("SQUEEZE", [rand("float32", (1, 1))], out("float32")),
    *for_types(
        "EXPAND_DIMS",
        lambda type_: [rand(type_, (3, 2)), const(-2)],
        litert=(*FIXED_WIDTH, "string"),
        micro=("float32", "int8", "int16"),
    ),
    case(
        "EXPAND_DIMS",
        [rand("float32", (3, 2)), rand("int64", (1,), low=-3, high=2)],
        out("float32"),
        wheels=LITERT,
        invokes=5,
    ),
]

REFUSALS = [
    refusal("SQUEEZE", [rand("int8", (1, 3))], out("int8"), squeeze_dims=[1], match="3, not 1"),
    refusal("EXPAND_DIMS", [rand("int8", (3,)), const(2)], out("int8"), match="axis 2 is out"),
    reshape(refusal, "float32", (6,), const([-1, -1]), match="more than one -1"),
    reshape(refusal, "float32", (6,), const([-2, -3]), match="other than -1"),
    reshape(refusal, "float32", (6,), const([4, -1]), match=r"does not fit the 6 elements"),
    reshape(refusal, "float32", (6,), const([0, -1]), match=r"\[0, -1\] does not fit"),
    reshape(refusal, "float32", (6,), given("int32", [7]), match=r"\[7\] does not fit"),
    refusal("RESHAPE", [rand("int8", (4,)), const([4])], out("int32"), match="must be int8"),
]
