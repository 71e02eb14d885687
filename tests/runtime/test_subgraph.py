"""When nodes are prepared and run, and where their tensors and buffers live."""

import gc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pytflite
from pytflite.runtime.tensor import Storage
from tests.runtime.probes import Running
from tests.support.build import Net, const, out, rand, variable

VECTOR, SCALAR = rand("int32", (3,)), rand("int32", ())


def chain(first, *ops, **settings):
    net = Net()
    for op in ops:
        first = net.op(op, [first], out("int32"))
    return Running(net.model(first), **settings)


def calls(running):
    return [(kernel.prepares, kernel.evals) for kernel in running.kernels]


def test_static_nodes_are_prepared_once_and_live_in_the_arena():
    running = chain(VECTOR, "Total", "Ramp")
    assert [running([1, 1, 1]), running([5, 5, 5])] == [[[2, 3, 4]], [[6, 7, 8]]]
    assert calls(running) == [(1, 2), (1, 2)]
    for tensor in running.main.tensors:
        assert np.shares_memory(tensor.data, running.main.arena.memory)
        assert tensor.data.ctypes.data % 64 == 0


def test_nodes_over_constants_run_once_and_take_no_arena():
    running = chain(const([1, 2]), "Total", "Ramp")
    assert running() == running() == [[2, 4]]
    assert calls(running) == [(1, 1), (1, 1)]
    assert running.main.arena.size == 0
    assert not running.main.outputs[0].data.flags.writeable


def test_nodes_with_state_or_effects_never_fold():
    counter, effect = chain(const([0]), "Count"), chain(const([0]), "Effect")
    assert [counter(), counter(), effect(), effect()] == [[[10]], [[11]], [[1]], [[1]]]
    assert calls(effect) == [(1, 2)]


def test_a_chain_from_a_shape_folds_and_folds_again_after_a_resize():
    running = chain(VECTOR, "Size", "Iota")
    assert running([9, 9, 9]) == [[0, 1, 2]]
    assert running.main.outputs[0].storage is Storage.FOLDED
    assert running([9, 9]) == [[0, 1]]


def test_nodes_after_a_dynamic_tensor_are_prepared_only_when_its_shape_changes():
    running = chain(SCALAR, "Iota", "Ramp", "Total")
    assert [running(n) for n in (2, 2, 0, 3)] == [[[1, 3]], [[1, 3]], [[]], [[1, 3, 5]]]
    assert calls(running) == [(3, 4)] * 3
    assert not np.shares_memory(running.main.outputs[0].data, running.main.arena.memory)


def test_a_kernel_may_size_its_output_in_eval():
    running = chain(VECTOR, "Positives", "Size")
    assert [running([1, -1, 1]), running([0, 0, 0]), running([1, 2, 3])] == [[2], [0], [3]]


def test_scratch_is_shared_in_the_head_and_the_rest_is_kept_in_the_tail():
    running = chain(VECTOR, "Total", "Total", "Total", "Ramp", "Count")
    arena, (*totals, ramp, count) = running.main.arena, running.kernels
    head, tail = np.split(arena.memory, [arena.head_size])
    assert all(np.shares_memory(kernel.total.data, head) for kernel in totals)
    assert arena.head_size == 4 * 64  # the input, and one node's input, scratch and output
    assert np.shares_memory(ramp.table.data, tail)
    assert np.shares_memory(count.count.data, tail)


@pytest.mark.parametrize("before", [[], ["Positives"]], ids=["static", "dynamic"])
def test_state_lasts_until_a_reset(before):
    running = chain(rand("int32", (1,)), *before, "Count")
    assert [running([1]), running([1])] == [[[11]], [[12]]]
    running.graph.reset()
    assert running([1]) == [[11]]


def test_state_survives_when_a_dynamic_node_is_prepared_again():
    running = chain(SCALAR, "Iota", "Count")
    assert [running(1), running(2)] == [[[10]], [[11, 12]]]


@pytest.mark.parametrize(("type_", "start"), [("int32", 0), ("int8", -5)])
def test_a_variable_starts_at_its_zero_point_and_returns_to_it(type_, start):
    net = Net()
    inputs = [rand(type_, (1,)), variable(type_, (1,), zero_point=start)]
    running = Running(net.model(net.op("Tally", inputs, out(type_))))
    assert [running([2]), running([2])] == [[[start + 2]], [[start + 4]]]
    running.graph.reset()
    assert running([2]) == [[start + 2]]


def test_a_resize_prepares_and_plans_again():
    running = chain(VECTOR, "Ramp")
    small = running.main.arena.size
    assert running([1] * 100) == [list(range(1, 101))]
    assert running.main.arena.size >= 3 * 400
    assert running([0, 0, 0]) == [[0, 1, 2]]
    assert (running.main.arena.size, calls(running)) == (small, [(3, 2)])


@given(st.data(), st.booleans())
def test_any_graph_gives_what_it_would_without_sharing_memory(data, preserve_all):
    net, x = Net(), [1, 20, 300]
    values = {net.input(VECTOR): np.array(x), net.tensor(const([7, 8, 9])): np.array([7, 8, 9])}
    for _ in range(data.draw(st.integers(1, 12))):
        inputs = data.draw(st.lists(st.sampled_from(list(values)), min_size=1, max_size=3))
        values[net.op("Total", inputs, out("int32"))] = 1 + sum(values[i] for i in inputs)
    outputs = data.draw(st.lists(st.sampled_from(list(values)), min_size=1, max_size=3))
    running = Running(net.model(*outputs), preserve_all=preserve_all)
    assert running(x) == [values[i].tolist() for i in outputs]
    for index in values if preserve_all else [0]:
        np.testing.assert_array_equal(running.main.tensors[index].data, values[index])


def test_dropping_a_graph_frees_its_arena_without_the_collector():
    running = chain(VECTOR, "Total")
    running([1, 2, 3])
    arena = weakref.ref(running.main.arena)
    gc.disable()
    try:
        del running
        assert arena() is None
    finally:
        gc.enable()


def test_a_kernel_s_own_exception_keeps_its_type_and_gains_the_node():
    with pytest.raises(KeyError) as caught:
        chain(VECTOR, "Total", "Broken")([1, 2, 3])
    assert "in node 1 (Broken)" in caught.value.__notes__[0]


def test_an_invoke_that_fails_names_the_node_and_the_next_one_works():
    running = chain(SCALAR, "Total", "Iota")
    with pytest.raises(pytflite.OperatorError, match=r"^node 1 \(Iota\): .* shape \[-4\]"):
        running(-5)
    assert running(1) == [[0, 1]]


def test_memory_that_cannot_be_had_is_a_limit_error():
    with pytflite.Limits(memory=2**62), pytest.raises(pytflite.LimitError, match="cannot provide"):
        chain(rand("int32", (2**28, 2**28)), "Total")
