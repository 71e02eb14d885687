from tests.support.build import const, given, out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.typed import COMMON, FIXED_WIDTH, for_types, without


def depth(make, op, shape, block, **keywords):
    return make(op, [rand("float32", shape)], out("float32"), block_size=block, **keywords)


def batch(make, op, shape, blocks, margins, **keywords):
    x = rand("int8", shape, zero_point=-7)
    return make(op, [x, const(blocks), const(margins)], out("int8", zero_point=-7), **keywords)


TO_BATCH, TO_SPACE = "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"
BLOCKS, MARGINS = const([2, 3]), const([[1, 2], [2, 0]])

CASES = [
    *(
        each
        for op in ("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
        for each in for_types(
            op,
            lambda type_: [rand(type_, (2, 4, 6, 8))],
            litert=without(COMMON, "int16"),
            micro=("float32", "int8"),
            block_size=2,
        )
    ),
    depth(case, "SPACE_TO_DEPTH", (1, 3, 6, 1), 3),
    depth(case, "DEPTH_TO_SPACE", (1, 2, 1, 9), 3),
    *for_types(
        TO_BATCH,
        lambda type_: [rand(type_, (2, 5, 7, 2)), BLOCKS, MARGINS],
        litert=FIXED_WIDTH,
        micro=("float32", "int8"),
    ),
    batch(case, TO_BATCH, (1, 4, 6, 3), [2, 2], [[0, 0], [0, 0]]),
    batch(case, TO_BATCH, (2, 2, 9, 1), [5, 3], [[1, 2], [4, 5]]),
    batch(case, TO_BATCH, (2, 7, 3), [4], [[3, 2]]),
    *for_types(
        TO_SPACE,
        lambda type_: [rand(type_, (12, 4, 3, 2)), BLOCKS, MARGINS],
        litert=FIXED_WIDTH,
        micro=("float32", "int8"),
    ),
    batch(case, TO_SPACE, (4, 2, 3, 3), [2, 2], [[0, 0], [0, 0]]),
    batch(case, TO_SPACE, (15, 1, 6, 1), [5, 3], [[1, 2], [4, 5]]),
    batch(case, TO_SPACE, (8, 3, 3), [4], [[3, 2]]),
    batch(case, TO_SPACE, (4, 1, 3), [4], [[3, 1]], wheels=LITERT),
    case(
        TO_SPACE,
        [rand("float32", (4, 3, 1)), given("int32", [2]), rand("int32", (1, 2), low=0, high=2)],
        out("float32"),
        wheels=LITERT,
        invokes=4,
    ),
]

REFUSALS = [
    depth(refusal, "SPACE_TO_DEPTH", (1, 4, 5, 1), 2, match="width, 5, must be a multiple of 2"),
    depth(refusal, "DEPTH_TO_SPACE", (1, 4, 4, 6), 2, match="depth, 6, must be a multiple of 4"),
    depth(refusal, "DEPTH_TO_SPACE", (1, 4, 4, 4), 0, match="must be positive"),
    batch(refusal, TO_BATCH, (1, 4, 1), [3], [[0, 1]], match="5, must be a multiple of 3"),
    batch(refusal, TO_BATCH, (1, 4, 1), [0], [[0, 0]], match="must be positive"),
    batch(refusal, TO_SPACE, (3, 4, 1), [2], [[0, 0]], match="batch, 3, must be a multiple"),
    batch(refusal, TO_SPACE, (2, 1, 1), [2], [[2, 1]], match="exceed the length 2"),
    batch(refusal, TO_SPACE, (2, 1, 1), [2], [[-1, 1]], match="crops .* negative"),
]
