from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, case, refusal
from tests.support.typed import COMMON, for_types, without


def split_v(make, type_, shape, sizes, axis, **keywords):
    outputs = [out(type_)] * sizes.shape[0]
    inputs = [rand(type_, shape), sizes, axis]
    return make("SPLIT_V", inputs, outputs, num_splits=len(outputs), **keywords)


TYPES = {
    "float32": BOTH,
    "int8": BOTH,
    "int16": BOTH,
    "int32": BOTH,
    "uint8": LITERT,
    "int64": LITERT,
}

CASES = [
    *(
        split_v(case, type_, (2, 7, 3), const([2, 4, 1]), const(1), wheels=wheels)
        for type_, wheels in TYPES.items()
    ),
    split_v(case, "float32", (2, 7), const([2, -1, 1]), const(-1)),
    split_v(case, "float32", (7, 2), const([3, 0, 4]), const([0]), wheels=LITERT),
    split_v(case, "int8", (7, 2), const([7, -1]), const(0), wheels=LITERT),
    split_v(case, "int8", (2, 3, 4, 5), const([5]), const(3)),
    split_v(case, "int32", (6,), const([1, -1], "int64"), const(0), wheels=LITERT),
    split_v(case, "float32", (4, 6), given("int32", [-1, 2]), const(1), wheels=LITERT),
    split_v(case, "uint8", (2, 3, 4), const([0, -1, 0], "int64"), const(-3), wheels=LITERT),
    split_v(case, "int64", (0, 3), const([0, 0]), const(0), wheels=LITERT),
    *(
        split_v(case, type_, (3, 6), given("int64", [0, 4, -1]), const(-1), wheels=LITERT)
        for type_ in TYPES
    ),
    split_v(
        case,
        "int16",
        (4, 4),
        const([1, 3]),
        rand("int32", (), low=-2, high=1),
        wheels=LITERT,
        invokes=6,
    ),
    *for_types(
        "SPLIT",
        lambda type_: [const(1), rand(type_, (2, 6, 3))],
        outputs=lambda type_: [out(type_)] * 3,
        litert=COMMON,
        micro=without(COMMON, "uint8", "int64"),
        num_splits=3,
    ),
    case(
        "SPLIT",
        [rand("int32", (), low=-2, high=1), rand("float32", (4, 6))],
        [out("float32")] * 2,
        num_splits=2,
        wheels=LITERT,
        invokes=5,
    ),
]

REFUSALS = [
    refusal("SPLIT", [const(0), rand("int8", (5,))], [out("int8")] * 2, match="2 equal parts"),
    split_v(refusal, "float32", (6,), const([-1, -1]), const(0), match="more than one -1"),
    split_v(refusal, "float32", (6,), const([8, -2]), const(0), match="other than -1"),
    split_v(refusal, "float32", (6,), const([2, 3]), const(0), match="do not add up"),
    split_v(refusal, "float32", (6,), given("int32", [7, -1]), const(0), match="do not add up"),
    split_v(refusal, "float32", (6,), const([4, 3]), const(0), match=r"\[4, 3\] do not add up"),
    split_v(refusal, "int8", (6,), given("int64", [-1, -1]), const(0), match="more than one -1"),
    split_v(refusal, "int8", (6,), given("int64", [9, -3]), const(0), match="other than -1"),
    split_v(refusal, "int8", (6,), const([3, 3], "float32"), const(0), match="int32 or int64"),
    split_v(refusal, "int8", (6,), const([3, 3]), const([0, 0]), match="must be one number"),
    refusal(
        "SPLIT_V",
        [rand("int8", (6,)), const([3, 3]), const(0)],
        [out("int8")] * 3,
        num_splits=3,
        match="2 sizes for 3 outputs",
    ),
    split_v(refusal, "float32", (6,), const([3, 3]), const(1), match="axis 1 is out of range"),
    split_v(refusal, "bool", (6,), const([3, 3]), const(0), match="bool is not supported"),
]
