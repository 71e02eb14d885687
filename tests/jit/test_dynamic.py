"""Shapes that were seen before cost neither a Prepare nor a compile, within bounded memory."""

import gc
import weakref

import numpy as np
import pytest

import pytflite
from pytflite.errors import OperatorError
from pytflite.format.writer import write_model
from pytflite.jit import backend as jit_backend
from pytflite.jit.stretches import MOST_VARIANTS
from pytflite.runtime.node import Node
from pytflite.runtime.shelf import MOST_SHELVED
from tests.support.build import Net, const, given, out, rand
from tests.support.cases import assert_same
from tests.support.wheels import drive, has_wheel, run_wheel

ROWS = np.arange(120, dtype=np.float32).reshape(40, 3) / 50
MATRIX = np.linspace(-1, 1, 15, dtype=np.float32).reshape(5, 3)


@pytest.fixture
def prepared(monkeypatch):
    """The operators that have been prepared, and "link" for each program that has been made."""
    events, prepare, link = [], Node._prepare, jit_backend.link
    monkeypatch.setattr(Node, "_prepare", lambda node: events.append(node.op) or prepare(node))
    monkeypatch.setattr(jit_backend, "link", lambda *given: events.append("link") or link(*given))
    return events


def dense(net, x):
    return net.op("FULLY_CONNECTED", [x, const(MATRIX, "float32"), None], out("float32"))


def split_model():
    """A run-time split, layers on one part, and a reduction of the other along a run-time axis."""
    net = Net()
    x = net.op("NEG", [rand("float32", ROWS.shape)], out("float32"))
    parts = [out("float32")] * 2
    head, tail = net.op("SPLIT_V", [x, given("int32", [1, -1]), const(0)], parts, num_splits=2)
    shape = net.op("SHAPE", [head], out("int32"), out_type=2)
    product = dense(net, net.op("RESHAPE", [head, shape], out("float32")))
    total = net.op("SUM", [tail, given("int32", [0])], out("float32"))
    return write_model(net.model(product, total, shape))


def split(interpreter, count, axis=0):
    results = interpreter.run(ROWS, np.int32([count, -1]), np.int32([axis]))
    want = -ROWS[:count] @ MATRIX.T, -ROWS[count:].sum(axis), np.int32([count, 3])
    assert_same([results], [want])
    return results


def opened(content, backend="jit", **settings):
    return pytflite.Interpreter(model_content=content, backend=backend, **settings)


def test_run_time_shapes_are_prepared_once(backend, prepared):
    interpreter, keys = opened(split_model(), backend), [(3, 0), (0, 1), (17, 0), (3, 1)]
    for key in keys:
        split(interpreter, *key)
    prepared.clear()
    for key in keys * 2:
        split(interpreter, *key)
    assert prepared == []


def test_dynamic_nodes_are_compiled_together(prepared):
    split(interpreter := opened(split_model()), 5)
    assert set(interpreter._graph.backend.compile_report().values()) == {None}
    assert prepared.count("link") == 2


def test_shapes_without_end_are_compiled_only_so_often(prepared, monkeypatch):
    monkeypatch.setattr("pytflite.jit.stretches.MOST_VARIANTS", 3)
    interpreter = opened(split_model())
    first = [split(interpreter, count) for count in range(1, MOST_VARIANTS + 9)]
    for count, before in enumerate(first, 1):
        assert all(map(np.array_equal, split(interpreter, count), before))
    assert prepared.count("link") == 1 + 3


def test_bad_sizes_raise_what_they_do_on_numpy_and_steps_still_work():
    messages = []
    for backend in "numpy", "jit":
        split(interpreter := opened(split_model(), backend), 4)
        with pytest.raises(OperatorError, match="SPLIT_V") as caught:
            split(interpreter, 41)
        messages.append(str(caught.value).splitlines()[0])
        for count in 4, 9, 4:
            want = split(interpreter, count)
            split(interpreter, 2)
            interpreter.set_tensor(interpreter._main.inputs[1].index, np.int32([count, -1]))
            list(interpreter._main.steps())
            assert_same([[tensor.data for tensor in interpreter._main.outputs]], [want])
    assert messages[0] == messages[1]


def dense_model():
    net = Net()
    return write_model(net.model(dense(net, net.input(rand("float32", (1, 3))))))


def multiply(interpreter, count):
    assert_same([interpreter.run(ROWS[:count])], [[ROWS[:count] @ MATRIX.T]])


def test_going_back_to_a_size_prepares_and_compiles_nothing(backend, prepared):
    interpreter = opened(dense_model(), backend)
    for count in 2, 7, 4:
        multiply(interpreter, count)
    prepared.clear()
    for count in 7, 4, 7, 2:
        multiply(interpreter, count)
    assert prepared == []
    assert interpreter._graph.backend.compile_report() == {(0, 0): None} or backend == "numpy"


def test_earlier_sizes_hold_bounded_memory():
    interpreter, arenas = opened(dense_model(), "numpy"), []
    for count in range(1, 40):
        multiply(interpreter, count)
        arenas.append(weakref.ref(interpreter._main.arena))
    assert sum(arena() is not None for arena in arenas) == MOST_SHELVED + 1


def test_earlier_sizes_never_cause_a_refusal():
    interpreter = opened(dense_model(), "numpy", limits=pytflite.Limits(memory=33_800))
    for count in 30, 31, 32, 1000:  # an arena takes 32 bytes a row, and two exist during a resize
        assert interpreter.run(np.ones((count, 3), np.float32))[0].shape == (count, 5)


def test_dropping_an_interpreter_frees_its_variants_at_once():
    split(interpreter := opened(split_model()), 5)
    arena = weakref.ref(interpreter._graph.backend.variants[0].made[0].arena)
    gc.disable()
    try:
        del interpreter
        assert arena() is None
    finally:
        gc.enable()


@pytest.mark.skipif(not has_wheel("litert"), reason="LiteRT is not installed")
def test_a_random_stream_goes_on_across_resizes(backend):
    net = Net()
    noise = net.op("RANDOM_UNIFORM", [const([3])], out("float32"), seed=1, seed2=2)
    noisy = net.op("ADD", [rand("float32", (1, 3)), noise], out("float32"))
    content, zeros = write_model(net.model(noisy)), np.zeros((2, 3), np.float32)
    results = drive(opened(content, backend), [[zeros[:count]] for count in (1, 2, 1, 2)])
    unresized = run_wheel("litert", content, [[zeros[:1]]] * 4)
    assert_same([[rows[:1]] for [rows] in results], unresized)
