"""However wide or long a model is, its routines stay small and compiling it takes linear work."""

import cProfile
import pstats

import pytest

import pytflite
from pytflite.format.writer import write_model
from pytflite.jit.codegen.module import module_text
from pytflite.jit.lower.partition import lower_nodes
from pytflite.jit.native.targets import TARGETS
from pytflite.jit.plan.assemble import assemble
from tests.support.build import Net, const, out, rand
from tests.support.cases import assert_same, drive
from tests.support.flow import counted, like, loop

X = rand("float32", (1, 16))
FLOAT = out("float32")


def one_value_joined(net, count):
    return net.model(net.op("CONCATENATION", [net.op("RELU", [X], FLOAT)] * count, FLOAT, axis=1))


def inputs_summed(net, count):
    return net.model(net.op("ADD_N", [X] * count, FLOAT))


def inputs_packed(net, count):
    return net.model(net.op("PACK", [X] * count, FLOAT, values_count=count, axis=2))


def outputs_unpacked(net, count):
    x = net.op("NEG", [rand("float32", (count, 16))], FLOAT)
    return net.model(*net.op("UNPACK", [x], [FLOAT] * count, num=count, axis=0))


def aliases_kept(net, count):
    x = net.op("NEG", [X], FLOAT)
    return net.model(*(net.op("RESHAPE", [x, const([1, 16])], FLOAT) for _ in range(count)))


def siblings_kept(net, count):
    x = net.op("NEG", [X], FLOAT)
    return net.model(*(net.op("ADD", [x, X], FLOAT) for _ in range(count)))


def siblings_pooled(net, count):
    x = net.op("NEG", [rand("float32", (1, 4, 4, 8))], FLOAT)
    window = {"filter_height": 3, "filter_width": 3, "stride_h": 1, "stride_w": 1}
    return net.model(*(net.op("MAX_POOL_2D", [x], FLOAT, **window) for _ in range(count)))


def often_declined(net, count):
    x = net.input(X)
    for _ in range(count):
        x = net.op("NEG", [net.op("ATAN2", [x, x], FLOAT)], FLOAT)
    return net.model(x)


def negate_all(net, *values):
    return [net.op("NEG", [value], like(X)) for value in values]


def many_carried(net, count):
    specs = [X] * count
    _, *results = loop(net, [const([2]), *specs], specs)
    return net.model(*results, callees=counted(negate_all, *specs))


def many_loops(net, count):
    x = net.input(X)
    for _ in range(count):
        _, x = loop(net, [const([3]), x], [X])
    return net.model(x, callees=counted(negate_all, X))


SHAPES = [
    *(one_value_joined, inputs_summed, inputs_packed, outputs_unpacked, aliases_kept),
    *(siblings_kept, siblings_pooled, often_declined, many_carried, many_loops),
]


def cost(build, count):
    """The Python calls that make the IR, and the lines of its longest function."""
    interpreter = pytflite.Interpreter(model_content=write_model(build(Net(), count)))
    interpreter.allocate_tensors()
    graph, target = interpreter._main, TARGETS["portable"]
    with cProfile.Profile() as profile:
        _, routines = assemble(list(lower_nodes(graph.nodes, graph.kept, target)))
        text = module_text(routines, target)
    return pstats.Stats(profile).total_calls, max(f.count("\n") for f in text.split("define"))


@pytest.mark.parametrize("build", SHAPES)
def test_four_times_the_model_takes_four_times_the_work(build):
    cost(build, 2)  # which imports the lowerings
    (few_calls, few_lines), (calls, lines) = cost(build, 50), cost(build, 200)
    assert calls < 4.4 * few_calls
    assert lines < 1.2 * few_lines


@pytest.mark.parametrize("build", SHAPES)
def test_a_wide_model_gives_what_numpy_does(build):
    content = write_model(build(net := Net(), 30))
    feeds = net.feeds(2)
    got, want = (
        drive(pytflite.Interpreter(model_content=content, backend=backend), feeds)
        for backend in ("jit", "numpy")
    )
    assert_same(got, want)
