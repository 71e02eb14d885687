from tests.support.build import const, given, out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.typed import COMMON, FIXED_WIDTH, for_types, without

X = rand("float32", (4, 5, 6))
BOX = [const([1, 0, 2]), const([2, -1, 3])]
STEPS = [const([3, 0, 1]), const([0, 5, -1]), const([-2, 2, 1])]


def strided(make, begin, end, strides, x=X, **keywords):
    inputs = [x, const(begin), const(end), const(strides)]
    return make("STRIDED_SLICE", inputs, out(x.type), **keywords)


def on_x(make, op, *operands, **keywords):
    return make(op, [X, *operands], out("float32"), **keywords)


def no_wheel(index):
    return {"wheels": (), "expected": lambda x: [x[index]]}


CASES = [
    *for_types(
        "SLICE",
        lambda type_: [rand(type_, X.shape), *BOX],
        litert=(*FIXED_WIDTH, "string"),
        micro=("float32", "int8", "int16", "int32", "bool"),
    ),
    on_x(case, "SLICE", const([1, 1, 1], "int64"), const([-1, 2, 1], "int64")),
    on_x(case, "SLICE", const([4, 0, 0]), const([-1, 0, 6]), wheels=LITERT),
    on_x(case, "SLICE", rand("int32", (3,), low=0, high=2), BOX[1], wheels=LITERT, invokes=4),
    *for_types(
        "STRIDED_SLICE",
        lambda type_: [rand(type_, X.shape), *STEPS],
        litert=(*FIXED_WIDTH, "string"),
        micro=("float32", "int8", "int16", "int32", "bool"),
    ),
    strided(case, [2, 2, 2], [3, 3, 3], [1, -1, 2], begin_mask=3, end_mask=6),
    strided(case, [-9, 9, -2], [9, -9, 9], [1, -2, 1], note="clamped"),
    strided(case, [1, -1, 2], [2, 0, 3], [1, 1, 1], shrink_axis_mask=7, note="scalar"),
    strided(case, [1], [3], [1], wheels=LITERT, note="fewer-entries"),
    strided(case, [3], [1], [1], wheels=LITERT, note="empty"),
    strided(case, [0, 1], [0, 4], [1, 2], ellipsis_mask=1, wheels=LITERT),
    strided(case, [1, 0, 0], [3, 0, 0], [1, 1, 1], ellipsis_mask=2, new_axis_mask=4, wheels=LITERT),
    strided(case, [1, 4, 2], [2, -3, 4], [1, -2, 2], offset=True, wheels=LITERT),
    strided(case, [-5, 0, 0], [0, 5, 6], [1, 1, 1], shrink_axis_mask=1, note="clamped-index"),
    strided(case, [2], [3], [-1], shrink_axis_mask=1, **no_wheel(2)),
    strided(case, [2, 0, 0], [-3, 5, 6], [-1, 1, 1], offset=True, **no_wheel(slice(2, None, -1))),
    on_x(case, "STRIDED_SLICE", rand("int32", (3,), low=-3, high=3), *STEPS[1:], wheels=LITERT),
    *for_types(
        "REVERSE_V2",
        lambda type_: [rand(type_, X.shape), const([1])],
        litert=(*COMMON, "bool", "float16"),
        micro=without(COMMON, "uint8", "int64"),
    ),
    on_x(case, "REVERSE_V2", const([-1, 1])),
    on_x(case, "REVERSE_V2", given("int32", [0]), wheels=LITERT),
    on_x(case, "REVERSE_V2", const([0, 2]), wheels=(), expected=lambda x: [x[::-1, :, ::-1]]),
]

REFUSALS = [
    on_x(refusal, "SLICE", const([0, 0]), const([1, 1]), match="must have 3 numbers, not 2"),
    on_x(refusal, "SLICE", const([-1, 0, 0]), const([1, 1, 1]), match="begin -1 .* length is 4"),
    on_x(refusal, "SLICE", const([0, 3, 0]), const([1, 3, 1]), match="size 3 .* length is 5"),
    on_x(refusal, "SLICE", const([0, 0, 3]), const([1, 1, -2]), match="size -2"),
    strided(refusal, [0], [1], [0], match="must not be 0"),
    strided(refusal, [0] * 4, [1] * 4, [1] * 4, match="names 4 axes"),
    strided(refusal, [0, 0], [1, 1], [1, 1], ellipsis_mask=3, match="more than one ellipsis"),
    strided(refusal, [4], [5], [1], shrink_axis_mask=1, match="index 4 .* length is 4"),
    on_x(refusal, "REVERSE_V2", const([2, -1]), match="an axis twice"),
]
