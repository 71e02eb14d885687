"""Where SPLIT_V's outputs live, and sizes that change from one invoke to the next."""

import numpy as np
import pytest

import pytflite
from pytflite.format.writer import write_model
from tests.support.build import Net, const, given, out, rand
from tests.support.cases import assert_same, run_ours
from tests.support.wheels import drive, run_wheel

X = np.arange(24, dtype=np.float32).reshape(4, 6)


def split_then_transpose(sizes, axis):
    """The second node has to follow the shape of the first part."""
    net = Net()
    inputs = [rand("float32", X.shape), sizes, axis]
    parts = net.op("SPLIT_V", inputs, [out("float32")] * 3, num_splits=3)
    turned = net.op("TRANSPOSE", [parts[0], const([1, 0])], out("float32"))
    return write_model(net.model(*parts, turned)), net


@pytest.mark.parametrize(
    ("sizes", "axis", "in_arena"),
    [
        (const([1, -1, 2]), const(1), True),
        (given("int32", [1, -1, 2]), const(1), False),
        (const([1, -1, 2]), given("int32", 1), False),
    ],
)
def test_outputs_are_in_the_arena_only_if_sizes_and_axis_are_constant(sizes, axis, in_arena):
    content, net = split_then_transpose(sizes, axis)
    interpreter = pytflite.Interpreter(model_content=content, backend="numpy")
    drive(interpreter, net.feeds(1))
    main = interpreter._main
    assert [np.shares_memory(t.data, main.arena.memory) for t in main.outputs] == [in_arena] * 4


@pytest.mark.parametrize("type_", ["int32", "int64"])
def test_sizes_and_axis_may_change_on_each_invoke(type_, backend):
    content, _ = split_then_transpose(rand(type_, (3,)), rand("int32", ()))
    cuts = [([1, 2, 3], 1), ([4, -1, 1], -1), ([0, 6, 0], 1), ([2, 2, -1], 0), ([-1, 0, 1], -2)]
    feeds = [[X, np.array(sizes, type_), np.array(axis, np.int32)] for sizes, axis in cuts]
    assert_same(run_ours(content, feeds, backend=backend), run_wheel("litert", content, feeds))


def test_an_invoke_with_wrong_sizes_does_not_spoil_the_next(backend):
    content, _ = split_then_transpose(rand("int32", (3,)), const(1))
    interpreter = pytflite.Interpreter(model_content=content, backend=backend)
    with pytest.raises(pytflite.Error, match="do not add up"):
        drive(interpreter, [[X, np.array([1, 1, 1], np.int32)]])
    results = drive(interpreter, [[X, np.array([1, 2, 3], np.int32)]])
    assert_same(results, [[X[:, :1], X[:, 1:3], X[:, 3:], X[:, :1].T]])
