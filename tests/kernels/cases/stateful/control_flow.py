import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import BOTH, LITERT, Case, Refusal
from tests.support.flow import COUNTER, counted, is_positive, like, loop, program, subgraph

X, WORDS = rand("float32", (2, 3)), rand("string", (2,))
OTHERS = np.array([b"", b"nul\0", b"third"], object)
FLAG, TRIPS = rand("bool", (1,)), rand("int32", (1,), low=0, high=4)
AT, ROW = rand("int32", (), low=0, high=2), rand("float32", (1, 3))


def doubled(net, x):
    return [net.op("ADD", [x, x], like(X))]


def squared(net, x):
    return [net.op("MUL", [x, x], like(X))]


def stacked(net, x, type_="float32"):
    return [net.op("CONCATENATION", [x, x], out(type_), axis=0)]


def unchanged(net, *inputs):
    return inputs


def constant(net, x):
    return [net.tensor(const(X))]


def branch(net, flag, x, outputs=X, then=1, otherwise=2):
    indices = {"then_subgraph_index": then, "else_subgraph_index": otherwise}
    return net.op("IF", [flag, x], [like(outputs)], **indices)


def choose(net, index, x, branches=(1, 2, 3)):
    return net.op("STABLEHLO_CASE", [index, x], [like(X)], branch_subgraph_indices=branches)


def decomposition(callee):
    return {"name": b"block", "decomposition_subgraph_index": callee, "composite_attributes": b""}


def composite(net, x, callee=1, result=X):
    return net.op("STABLEHLO_COMPOSITE", [x], [like(result)], **decomposition(callee))


def over_x(*builds):
    return [subgraph(build, X) for build in builds]


def if_case(*builds, wheels=BOTH):
    name = "-".join(["IF", *(build.__name__ for build in builds)])
    return Case(name, program(branch, FLAG, X, callees=over_x(*builds)), wheels, invokes=6)


def repeat(step, *specs):
    """Applies `step` a drawn number of times, which may be 0."""
    return program(
        lambda net, *inputs: loop(net, inputs, specs), TRIPS, *specs, callees=counted(step, *specs)
    )


def nested(step):
    def outer(net, x):
        return loop(net, [const([2]), x], [X], first=3)[1:]

    callees = [*counted(outer, X), *counted(step, X)]
    return program(lambda net, *inputs: loop(net, inputs, [X]), TRIPS, X, callees=callees)


def rotated(net, a, b, c):
    return [b, a, net.op("SUB", [c, a], like(X))]


def rotations(trips, a, b, c):
    for _ in range(trips.item()):
        a, b, c = b, a, c - a
    return [np.zeros(1, np.int32), a, b, c]


def grown_then_branched(net, trips, flag, x):
    return branch(net, flag, loop(net, [trips, x], [X])[1], then=3, otherwise=4)


def shared_by_two_shapes(net, x, y):
    return composite(net, x) + composite(net, y)


def chain(depth):
    callees = [subgraph(lambda net, x, i=i: composite(net, x, i + 1), X) for i in range(1, depth)]
    return program(composite, X, callees=[*callees, *over_x(doubled)])


def condition_that_runs_the_body():
    def condition(net, count, x):
        results = [like(COUNTER), like(X)]
        net.op("STABLEHLO_COMPOSITE", [count, x], results, **decomposition(2))
        return [is_positive(net, count)]

    callees = [subgraph(condition, COUNTER, X), counted(doubled, X)[1]]
    return program(lambda net, *inputs: loop(net, inputs, [X])[1:], TRIPS, X, callees=callees)


def words_or_others():
    def others(net, x):
        return [net.tensor(const(OTHERS, "string"))]

    callees = [subgraph(build, WORDS) for build in (unchanged, others)]
    return program(lambda net, flag, x: branch(net, flag, x, WORDS), FLAG, WORDS, callees=callees)


def collected(reads_after=False, gap=1):
    """As a converted Keras RNN, it writes a row at the counter. With a `gap` of 2, it drops one."""
    rows = rand("float32", (6 * gap, 3))

    def step(net, at, sequence, row):
        def vector(scalar, rest):
            first = net.op("RESHAPE", [scalar, const([1])], out("int32"))
            return net.op("CONCATENATION", [first, const([rest])], out("int32"), axis=0)

        after = net.op("ADD", [at, const(gap)], like(AT))
        head = net.op("SLICE", [sequence, const([0, 0]), vector(at, -1)], out("float32"))
        tail = net.op("SLICE", [sequence, vector(after, 0), const([-1, -1])], out("float32"))
        joined = net.op("CONCATENATION", [head, row, tail], out("float32"), axis=0)
        joined, old = net.op("CAST", [joined], like(rows)), row
        if reads_after:
            index = net.op("PACK", [at], out("int32"), values_count=1)
            old = net.op("GATHER", [sequence, index], ROW)
        return [net.op("ADD", [at, const(1)], like(AT)), joined, net.op("ADD", [row, old], ROW)]

    return repeat(step, AT, rows, ROW)


CASES = [
    if_case(doubled, squared),
    if_case(unchanged, constant, wheels=LITERT),
    if_case(doubled, stacked, wheels=LITERT),
    Case("IF-string", words_or_others(), (), lambda flag, x: [x if flag else OTHERS], invokes=6),
    Case(
        "STABLEHLO_CASE",
        program(
            choose, rand("int32", (), low=-1, high=3), X, callees=over_x(doubled, squared, doubled)
        ),
        LITERT,
        invokes=12,
    ),
    Case("STABLEHLO_COMPOSITE", program(composite, X, callees=over_x(stacked)), LITERT),
    Case("STABLEHLO_COMPOSITE-64-deep", chain(64), LITERT),
    Case(
        "STABLEHLO_COMPOSITE-shared",
        program(shared_by_two_shapes, X, rand("float32", (5,)), callees=over_x(doubled)),
        (),
        lambda x, y: [2 * x, 2 * y],
    ),
    Case("WHILE", repeat(doubled, X), invokes=6),
    Case("WHILE-growing", repeat(stacked, X), LITERT, invokes=6),
    Case("WHILE-collecting", collected(), LITERT, invokes=8),
    Case("WHILE-collecting-and-reading", collected(reads_after=True), LITERT, invokes=8),
    Case("WHILE-collecting-with-gaps", collected(gap=2), LITERT, invokes=8),
    Case("WHILE-string", repeat(unchanged, WORDS), (), lambda n, x: [0 * n, x], invokes=6),
    Case(
        "WHILE-growing-string",
        repeat(lambda net, x: stacked(net, x, "string"), WORDS),
        (),
        lambda trips, x: [np.zeros(1, np.int32), np.tile(x, 2 ** trips.item())],
        invokes=6,
    ),
    Case("WHILE-nested", nested(doubled), invokes=6),
    Case("WHILE-nested-growing", nested(stacked), LITERT, invokes=6),
    Case("WHILE-swapping", repeat(rotated, X, X, X), (), rotations, invokes=6),
    Case(
        "WHILE-condition-runs-body",
        condition_that_runs_the_body(),
        (),
        lambda trips, x: [x * 2 ** trips.item()],
        invokes=6,
    ),
    Case(
        "WHILE-then-IF",
        program(
            grown_then_branched,
            *(TRIPS, FLAG, X),
            callees=[*counted(stacked, X), *over_x(doubled, squared)],
        ),
        LITERT,
        invokes=8,
    ),
]

TWO = over_x(doubled, squared)
REFUSALS = [
    Refusal(match, build, match)
    for match, build in {
        r"calls itself \(0 -> 0\)": program(lambda net, x: composite(net, x, 0), X),
        r"calls itself \(1 -> 2 -> 1\)": program(
            composite, X, callees=over_x(lambda n, x: composite(n, x, 2), composite)
        ),
        "nested 65 deep, and the depth limit is 64": chain(65),
        "there is no subgraph 2": program(branch, FLAG, X, callees=TWO[:1]),
        "there is no subgraph -1": program(lambda net, x: composite(net, x, -1), X),
        "chooses the branch must be bool": program(branch, COUNTER, X, callees=TWO),
        r"must be one value, not \[2\]": program(branch, rand("bool", (2,)), X, callees=TWO),
        r"takes \(float32\), .* takes \(int32\)": program(branch, FLAG, COUNTER, callees=TWO),
        r"gives \(float32\), .* gives \(string\)": program(
            lambda net, x: composite(net, x, result=WORDS), X, callees=TWO
        ),
        "there are no branches": program(lambda net, i, x: choose(net, i, x, ()), COUNTER, X),
        "condition's result must be one value": program(
            lambda net, count: loop(net, [count], []),
            given("int32", [1, 1]),
            callees=counted(unchanged),
        ),
    }.items()
]
