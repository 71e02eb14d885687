"""Control flow and state: what stays static, what signatures share, and what a reset does."""

from importlib import import_module

import numpy as np
import pytest

import pytflite
from pytflite.format.writer import write_model
from pytflite.runtime.node import Phase
from tests.kernels.cases.stateful.control_flow import TRIPS, X, doubled, repeat, stacked
from tests.support.build import Net, out, rand
from tests.support.flow import accumulate, assign, handle, initialiser, program, subgraph
from tests.support.wheels import in_child, needs_wheel

BYTES = rand("int8", (4,), zero_point=-7, low=-20, high=20)
ONES = np.ones(X.shape, np.float32)


def content_of(build):
    return write_model(build(Net()))


def load(build, **settings):
    interpreter = pytflite.Interpreter(model_content=content_of(build), **settings)
    interpreter.allocate_tensors()
    return interpreter


def summing(spec):
    return program(accumulate(spec), spec, callees=[initialiser(spec)])


def test_only_the_outputs_that_a_loop_can_reshape_are_dynamic():
    interpreter = load(repeat(lambda net, a, b: doubled(net, a) + stacked(net, b), X, X))
    assert [tensor.is_dynamic for tensor in interpreter._main.outputs] == [False, False, True]


def test_a_growing_loop_is_not_planned_again():
    interpreter = load(repeat(stacked, X))
    interpreter.run(np.int32([2]), ONES)
    arenas = [graph.arena for graph in interpreter._graph.subgraphs]
    assert interpreter.run(np.int32([5]), ONES)[1].shape == (64, 3)
    assert [graph.arena for graph in interpreter._graph.subgraphs] == arenas


def test_a_resize_reaches_the_callees(backend):
    interpreter = load(repeat(doubled, X), backend=backend)
    for x in ONES, np.float32([1, 2]), ONES:
        np.testing.assert_array_equal(interpreter.run(np.int32([3]), x)[1], 8 * x)
        assert not interpreter._main.outputs[1].is_dynamic


def test_arena_size_covers_the_callees():
    build = repeat(doubled, X)
    needed = sum(graph.arena.size for graph in load(build, arena_size=10**6)._graph.subgraphs)
    load(build, arena_size=needed)
    for limit in 1, needed - 1:
        with pytest.raises(pytflite.LimitError, match=f"^the arena needs {needed} bytes"):
            load(build, arena_size=limit)


def test_steps_go_inside_a_loop(backend):
    interpreter = load(repeat(doubled, X), backend=backend)
    interpreter.set_tensor(0, np.full(TRIPS.shape, 2, np.int32))
    steps = [(step.subgraph, step.op) for step in interpreter.steps()]
    assert steps == [(1, "LESS"), (2, "SUB"), (2, "ADD")] * 2 + [(1, "LESS"), (0, "WHILE")]


def test_a_variable_of_one_shape_is_static_and_keeps_its_array(backend):
    interpreter = load(summing(X), backend=backend)
    _, variable, read, _, write = interpreter._main.nodes
    assert [variable.phase, read.phase, write.phase] == [Phase.FOLDED, Phase.STATIC, Phase.STATIC]
    array = read.kernel.variable.data
    for _ in range(2):
        [total] = interpreter.run(ONES)
    np.testing.assert_array_equal(array, total)
    assert write.kernel.variable.data is array


def test_a_call_once_that_has_run_is_left_out():
    interpreter = load(summing(X), backend="numpy")
    interpreter.run(ONES)
    ops = [task.__self__.op for task in interpreter._main._tasks]
    assert ops == ["READ_VARIABLE", "ADD", "ASSIGN_VARIABLE"]


def across_signatures(content, module):
    interpreter = import_module(module).Interpreter(model_content=content)
    add, multiply, put = (interpreter.get_signature_runner(f"s{i}") for i in (0, 2, 3))
    return [call(x0=2 * ONES)["y0"] for call in (multiply, add, multiply, put, add)]


@needs_wheel("litert")
def test_signatures_share_variables_and_initialise_them_once():
    def put(net, x):
        assign(net, handle(net), x)
        return doubled(net, x)

    callees = [initialiser(X), subgraph(accumulate(X, "MUL"), X), subgraph(put, X)]
    content = content_of(program(accumulate(X), X, callees=callees, signatures=(0, 2, 3)))
    want = in_child(across_signatures, content, "ai_edge_litert.interpreter")
    np.testing.assert_array_equal(across_signatures(content, "pytflite"), want)


def around_a_reset(content, x, runtime, numerics=None):
    """The outputs of two invokes before a reset, and of two after it."""
    if runtime == "micro":
        import tflite_micro

        micro = tflite_micro.runtime.Interpreter.from_bytes(content, arena_size=1 << 16)
        write, invoke, reset = lambda: micro.set_input(x, 0), micro.invoke, micro.reset
        read = micro.get_output
    else:
        if runtime == "litert":
            from ai_edge_litert.interpreter import Interpreter, OpResolverType

            kernels = OpResolverType.BUILTIN_REF
            lite = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
        else:
            lite = pytflite.Interpreter(model_content=content, numerics=numerics)
        lite.allocate_tensors()
        write, invoke, reset = lambda: lite.set_tensor(0, x), lite.invoke, lite.reset_all_variables

        def read(position):
            return lite.get_tensor(lite.get_output_details()[position]["index"])

    outputs = []
    for turn in range(4):
        if turn == 2:
            reset()
        write()
        invoke()
        outputs.append(np.array(read(0)))
    return outputs


@pytest.mark.parametrize("spec", [X, BYTES], ids=["float32", "int8"])
@pytest.mark.parametrize(
    "wheel", [pytest.param(wheel, marks=needs_wheel(wheel)) for wheel in ("litert", "micro")]
)
def test_a_reset_does_what_each_wheel_s_does(wheel, spec):
    content, x = content_of(summing(spec)), spec.draw(np.random.default_rng(1))
    want = in_child(around_a_reset, content, x, wheel)
    np.testing.assert_array_equal(around_a_reset(content, x, "pytflite", wheel), want)


def test_a_string_variable_keeps_its_own_copy():
    def swap(net, x):
        variable = handle(net)
        previous = net.op("READ_VARIABLE", [variable], out("string", (1,)))
        assign(net, variable, x)
        return [previous]

    interpreter = load(program(swap, rand("string", (1,))))
    assert [interpreter.run([word])[0].item() for word in "abc"] == [b"", b"a", b"b"]


def test_a_streaming_model_is_static_throughout(corpus):
    interpreter = pytflite.Interpreter(corpus / "zoo" / "wake_word_okay_nabu.tflite")
    interpreter.allocate_tensors()
    assert {node.phase for node in interpreter._main.nodes} == {Phase.FOLDED, Phase.STATIC}
