import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, Case, case, refusal
from tests.support.storage import blockwise

OP, SPARSE = "EMBEDDING_LOOKUP", "EMBEDDING_LOOKUP_SPARSE"
IDS = rand("int32", (9,), low=0, high=5)
ROW_SCALES = np.linspace(0.01, 0.3, 6)


def lookup(table, output, wheels=LITERT):
    return case(OP, [IDS, const(table)], out(output), wheels=wheels, note=output)


def from_blocks(type_, output):
    def build(net):
        scales = const(rand("float16", (6, 3)))
        return net.model(net.op(OP, [IDS, blockwise(net, type_, (6, 24), 8, scales)], out(output)))

    return Case(f"{OP}-blockwise-{type_}-{output}", build, LITERT)


def odd_rows():
    """LiteRT starts every row of packed values at a whole byte, and these do not."""
    values = np.arange(18).reshape(6, 3) % 16 - 8
    return case(
        OP,
        [IDS, const(values, "int4", scale=0.5)],
        out("float32"),
        wheels=(),
        expected=lambda ids: [np.float32(values[ids] / 2)],
    )


def combined(indices, shape, table, make=case, ids=None, **keywords):
    count = len(indices)
    inputs = [
        ids or rand("int32", (count,), low=0, high=table[0] - 1),
        given("int32", indices),
        shape,
        rand("float32", (count,), low=0.5),
        const(rand("float32", table)),
    ]
    return make(SPARSE, inputs, out("float32"), **keywords)


MATRIX = [[0, 0], [0, 3], [2, 0], [3, 1], [3, 2], [3, 3]]
CUBE = [[0, 1, 0], [0, 1, 1], [1, 0, 0], [1, 2, 0], [1, 2, 1]]

CASES = [
    lookup(rand("float32", (6, 3, 2)), "float32", BOTH),
    lookup(rand("int8", (6, 5)), "int8", BOTH),
    lookup(rand("int8", (6, 5)), "float32", BOTH),
    *(lookup(rand(t, (6, 5)), t) for t in ("uint8", "int16", "int32", "float16")),
    *(
        lookup(rand(t, (6, 2, 4), scale=scale), output)
        for t in ("int8", "uint8", "int4", "int2")
        for scale, output in [(0.3, "float32"), (ROW_SCALES, "float32"), (ROW_SCALES, "float16")]
    ),
    *(from_blocks(t, output) for t in ("int4", "int2") for output in ("float32", "float16")),
    odd_rows(),
    *(
        combined(*layout, combiner=combiner, wheels=LITERT)
        for combiner in range(3)
        for layout in [
            (MATRIX, const([5, 4]), (7, 3)),
            (CUBE, given("int32", [2, 3, 2]), (4, 2, 3)),
        ]
    ),
]

TABLE = const(rand("float32", (6, 2)))
REFUSALS = [
    *(
        refusal(OP, [given("int32", [0, id_]), TABLE], out("float32"), match=f"id {id_} is out of")
        for id_ in (-1, 6)
    ),
    refusal(OP, [IDS, const(rand("float32", (6,)))], out("float32"), match="rank 2 or more"),
    refusal(OP, [IDS, rand("int8", (6, 2), zero_point=3)], out("float32"), match="must be 0"),
    refusal(OP, [IDS, rand("int8", (6, 2), scale=ROW_SCALES)], out("int8"), match="real output"),
    combined(MATRIX, const([3, 4]), (7, 3), refusal, match="index 3 is out of range"),
    combined([[0, 0]], const([1, 1]), (7, 3), refusal, given("int32", [7]), match="id 7 is out"),
    combined(MATRIX, const([5]), (7, 3), refusal, match="an index of 1 numbers"),
    combined(MATRIX, const([5, 4]), (7, 3), refusal, combiner=3, match="combiner 3"),
]
