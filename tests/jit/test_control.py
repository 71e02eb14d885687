"""Loops, branches and calls in native code. The case tables hold their results to the wheels."""

import signal

import numpy as np
import pytest

import pytflite
from pytflite import Limits
from pytflite.errors import LimitError, OperatorError
from pytflite.format.writer import write_model
from pytflite.jit.native import threads
from pytflite.jit.plan.program import Control, Flow, NativeCall, Stage
from tests.kernels.cases.recurrent.lstm import two_way
from tests.kernels.cases.stateful import control_flow as flows
from tests.kernels.cases.stateful.control_flow import X, composite, doubled, over_x, repeat
from tests.support.build import Net, const, out, rand
from tests.support.cases import LITERT, Case, check
from tests.support.flow import COUNTER, counted, like, loop, program

ONES = np.ones(X.shape, np.float32)


def ready(build, backend="jit", **settings):
    content = write_model(build(Net()))
    interpreter = pytflite.Interpreter(model_content=content, backend=backend, **settings)
    interpreter.allocate_tensors()
    return interpreter


def trips(count):
    return np.array([count], np.int32)


def main_program(interpreter):
    return interpreter._graph.backend.programs[0]


def arctangent(net, x):
    return [net.op("ATAN2", [x, x], like(X))]


def test_fusion_sees_through_a_composite():
    def build(net, x):
        return [net.op("EXP", composite(net, net.op("NEG", [x], like(X))), like(X))]

    interpreter = ready(program(build, X, callees=over_x(doubled)))
    np.testing.assert_allclose(interpreter.run(ONES)[0], np.exp(-2), rtol=1e-6)
    [call] = main_program(interpreter).calls
    assert sum(isinstance(step, Stage) for step in call.steps) == 1


def test_a_loop_prints_as_it_nests():
    interpreter = ready(repeat(doubled, X))
    interpreter.run(trips(1), ONES)
    lines = [line.partition(" (")[0] for line in str(main_program(interpreter)).splitlines()]
    start = lines.index("  inside node 0 of subgraph 0:")
    assert [line.rstrip("b0123456789 ") for line in lines[start + 1 : start + 5]] == [
        "    loop:",
        "      Elementwise",
        "      leave unless",
        "      count a call",
    ]


def test_a_callee_that_is_not_compiled_leaves_nothing_behind():
    def step(net, x):
        return arctangent(net, *doubled(net, x))

    def build(net, count, x):
        return loop(net, [count, *doubled(net, x)], [X])

    model = program(build, flows.TRIPS, X, callees=counted(step, X))
    check(Case("", model, LITERT, invokes=6))
    interpreter = ready(model)
    interpreter.run(trips(2), ONES)
    first, second = main_program(interpreter).calls
    assert all(isinstance(step, Stage) for step in first.steps)
    assert second.reason.startswith("it runs node 2 (ATAN2) of subgraph 2, which is not compiled")


def inner_loop_beside_an_arctangent():
    """The outer loop stays in Python, and so makes the inner one's native call many times."""

    def outer(net, x):
        return arctangent(net, loop(net, [const([2]), x], [X], first=3)[1])

    callees = [*counted(outer, X), *counted(doubled, X)]
    return program(lambda net, *inputs: loop(net, inputs, [X]), COUNTER, X, callees=callees)


@pytest.mark.parametrize("build", [flows.nested(doubled), inner_loop_beside_an_arctangent()])
def test_the_iteration_limit_is_reached_where_it_is_on_numpy(build):
    messages = []
    for backend in "numpy", "jit":
        interpreter = ready(build, backend, limits=Limits(iterations=6))
        with pytest.raises(LimitError, match="run its body 6 times") as caught:
            interpreter.run(trips(4), ONES)
        messages.append(str(caught.value))
        assert interpreter.run(trips(3), ONES)[0] == 0
    assert messages[0] == messages[1]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="no timers on this platform")
def test_a_signal_ends_a_loop_that_would_not_end():
    def endless(net, x):
        return [net.op("ADD", [x, const([0])], like(COUNTER))]

    condition = flows.subgraph(lambda net, x: [flows.is_positive(net, x)], COUNTER)
    callees = [condition, flows.subgraph(endless, COUNTER)]
    build = program(lambda net, x: loop(net, [x], []), COUNTER, callees=callees)
    interpreter = ready(build, limits=Limits(iterations=2**70))
    assert interpreter.run(trips(0))[0] == 0
    assert [type(call) for call in main_program(interpreter).calls] == [NativeCall]
    old = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            interpreter.run(trips(1))
    finally:
        signal.signal(signal.SIGVTALRM, old)
    assert interpreter.run(trips(-3))[0] == -3


def test_a_loop_goes_on_after_it_has_paused():
    def step(net, x):
        return [net.op("ADD", [x, const(1, "float32")], like(X))]

    count = 900_000
    np.testing.assert_array_equal(ready(repeat(step, X)).run(trips(count), 0 * ONES)[1], count)


def test_threads_share_the_passes_of_a_loop(monkeypatch):
    monkeypatch.setattr(threads, "_LEAST_WORK_TO_WAKE_FOR", 0)
    monkeypatch.setattr(threads, "_LEAST_WORK_IN_A_TICKET", 1)
    rows = rand("float32", (40, 24))

    def step(net, x):
        sums = net.op("FULLY_CONNECTED", [x, const(rand("float32", (24, 24))), None], like(rows))
        return [net.op("SOFTMAX", [sums], out("float32"), beta=0.1)]

    check(Case("", repeat(step, rows), LITERT, invokes=30), ["jit"], num_threads=2)
    check(two_way("float32", {"batch": 9}), ["jit"], num_threads=2)


def test_steps_go_inside_what_an_invoke_runs_natively():
    seen = []
    for backend in "numpy", "jit":
        interpreter = ready(repeat(doubled, X), backend)
        interpreter.run(trips(2), ONES)
        seen.append([node.place for node, _ in interpreter._main.steps()])
        np.testing.assert_array_equal(interpreter._main.outputs[1].data, 4)
    assert seen[0] == seen[1]
    assert seen[1].count((2, 1)) == 2


def collect(interpreter, start, count):
    arrays = np.zeros((6, 3), np.float32), np.ones((1, 3), np.float32)
    return interpreter.run(trips(count), np.array(start, np.int32), *arrays)


def test_a_loop_writes_its_sequence_in_place():
    interpreter = ready(flows.collected())
    np.testing.assert_array_equal(collect(interpreter, 1, 3)[2][:, 0], [0, 1, 2, 4, 0, 0])
    [call] = (compiled := main_program(interpreter)).calls
    inside = call.steps[call.steps.index(Control(Flow.LOOP)) : call.steps.index(Control(Flow.END))]
    routines = [compiled.routines[step.routine] for step in inside if isinstance(step, Stage)]
    assert any("shape=(3,)" in routine for routine in routines)
    assert not any("shape=(18,)" in routine for routine in routines)


@pytest.mark.parametrize("start", [-2, -1, 5, 7])
def test_a_write_outside_the_sequence_is_refused_as_on_numpy(start):
    messages = []
    for backend in "numpy", "jit":
        with pytest.raises(OperatorError, match=r"\(WHILE\): node .* out of range") as caught:
            collect(ready(flows.collected(), backend), start, 2)
        messages.append(str(caught.value).splitlines()[0])  # the rest has the shapes of slices
    assert messages[0] == messages[1]
