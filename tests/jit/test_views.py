"""Views of views, which let chains of reshapes, transposes and slices do without copies."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from pytflite.format.writer import write_model
from pytflite.jit.plan.views import View
from tests.support.build import const, out, rand
from tests.support.cases import LITERT, Case, check, compiled_program


def placement(part, whole):
    offset = (part.ctypes.data - whole.ctypes.data) // whole.itemsize
    return part.shape, tuple(stride // whole.itemsize for stride in part.strides), offset


def shuffled_part(data, array):
    turned = array.transpose(data.draw(st.permutations(range(array.ndim))))
    return turned[data.draw(arrays.basic_indices(turned.shape, min_dims=1))]


@settings(max_examples=300)
@given(st.data())
def test_picking_from_a_view_gives_what_picking_from_its_copy_does(data):
    memory = np.arange(4 * 6 * 2).reshape(4, 6, 2)
    first = shuffled_part(data, memory)
    copy = first.copy()
    rows = data.draw(st.sampled_from([n for n in range(1, 49) if copy.size % n == 0]))
    second = shuffled_part(data, copy.reshape(rows, copy.size // rows))
    if second.size:
        view = View.constant(memory).restride(*placement(first, memory))
        if picked := view.pick(*placement(second, copy)):
            np.testing.assert_array_equal(picked.values().ravel(), second.ravel())


def attention(rows):
    """Two heads of keys and values for six of queries, as PyTorch's converter writes it."""

    def build(net):
        def op(name, *inputs):
            operands = [const(x) if isinstance(x, list) else x for x in inputs]
            return net.op(name, operands, out("float32"), op_version=1 + (name == "BROADCAST_TO"))

        def for_each_head():
            heads = op("TRANSPOSE", rand("float32", (1, 40, 2, 16)), [0, 2, 1, 3])
            repeated = op("BROADCAST_TO", op("RESHAPE", heads, [2, 1, 40, 16]), [2, 3, 40, 16])
            return op("RESHAPE", repeated, [6, 40, 16])

        keys = op("TRANSPOSE", op("MUL", for_each_head(), const(0.25, "float32")), [0, 2, 1])
        scores = op("BATCH_MATMUL", rand("float32", (6, rows, 16)), keys)
        return net.model(op("BATCH_MATMUL", scores, for_each_head()))

    return Case("attention", build, LITERT)


@pytest.mark.parametrize("rows", [1, 2, 9])
def test_attention_with_shared_heads_is_right(rows):
    check(attention(rows))


def test_one_query_reads_shared_heads_where_they_lie():
    case = attention(1)
    (call,) = compiled_program(write_model(case.built[0]), case.built[1][0]).calls
    assert len(call.steps) == 3  # the keys' scaling and the two products
