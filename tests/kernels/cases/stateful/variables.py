from tests.support.build import const, out, rand
from tests.support.cases import BOTH, LITERT, MICRO, Case, Refusal
from tests.support.flow import (
    COUNTER,
    accumulate,
    assign,
    counted,
    handle,
    initialiser,
    like,
    loop,
    program,
)

X, UNRANKED = rand("float32", (2, 3)), out("float32")


def delay(spec, is_initialised=True):
    """Gives the previous invoke's input."""

    def build(net, x):
        if is_initialised:
            net.op("CALL_ONCE", [], [], init_subgraph_index=1)
        variable = handle(net)
        previous = net.op("READ_VARIABLE", [variable], like(spec))
        assign(net, variable, x)
        return [previous]

    return program(build, spec, callees=[initialiser(spec)] if is_initialised else [])


def added_in_a_loop(passes_the_handle):
    def step(net, x, *passed):
        variable = passed[0] if passed else handle(net)
        read = net.op("READ_VARIABLE", [variable], like(X))
        assign(net, variable, net.op("ADD", [read, x], like(X)))
        return [x, *passed]

    specs = [X, out("resource")] if passes_the_handle else [X]

    def build(net, x):
        variable = handle(net)
        assign(net, variable, x)
        loop(net, [const([3]), x, variable][: len(specs) + 1], specs)
        return [net.op("READ_VARIABLE", [variable], like(X))]

    return program(build, X, callees=counted(step, *specs))


def through(variable, result):
    def build(net, x):
        index = variable(net)
        assign(net, index, x)
        return [net.op("READ_VARIABLE", [index], result)]

    return program(build, X)


def outgrown(net, x):
    variable = handle(net)
    assign(net, variable, net.op("CONCATENATION", [x, x], like(X), axis=0))
    return [net.op("READ_VARIABLE", [variable], like(X))]


TYPES = dict.fromkeys(("float32", "int8", "int16", "int32", "int64", "bool"), BOTH)
TYPES |= dict.fromkeys(("uint8", "float64", "complex64"), LITERT)
SCALAR = rand("int32", (), record_fields={"has_rank": True})

CASES = [
    *(Case(f"delay-{t}", delay(rand(t, (2, 3))), wheels, invokes=3) for t, wheels in TYPES.items()),
    Case("delay-scalar", delay(SCALAR), invokes=3),
    Case("unassigned", delay(rand("int8", (4,), zero_point=-7), False), MICRO, invokes=3),
    Case("sum", program(accumulate(like(X)), X, callees=[initialiser(X)]), invokes=3),
    Case(
        "growing",
        program(accumulate(UNRANKED, "CONCATENATION", axis=0), X, callees=[initialiser(X)]),
        LITERT,
        invokes=3,
    ),
    Case("in-a-loop", added_in_a_loop(False), LITERT),
    Case("handle-passed-to-a-loop", added_in_a_loop(True), (), lambda x: [4 * x]),
    Case("numbered", through(lambda net: net.tensor(const([5])), like(X)), LITERT),
    Case("numbered-by-an-input", through(lambda net: net.input(COUNTER), like(X)), LITERT),
]

REFUSALS = [
    Refusal(match, build, match)
    for match, build in {
        "'v' holds float32, not int32": through(handle, out("int32")),
        "handle must be resource or int32": through(lambda net: net.tensor(const(X)), like(X)),
        r"declares the variable 'v' as float32\[2, 3\]": program(outgrown, X),
        "variable 3 is read before it is assigned": program(
            lambda net: [net.op("READ_VARIABLE", [const([3])], UNRANKED)]
        ),
    }.items()
]
