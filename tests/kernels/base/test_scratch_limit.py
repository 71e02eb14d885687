"""Layers that run slice by slice give the same results, in the memory that they are allowed."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pytflite
from pytflite.format.writer import write_model
from tests.kernels.cases.linear.conv import conv, depthwise
from tests.kernels.cases.linear.transpose_conv import conv as transposed
from tests.kernels.cases.linear.transpose_conv import volume
from tests.kernels.cases.reduction.pool import pool
from tests.kernels.linear.test_drawn_linear import draw_transposed
from tests.kernels.test_drawn import draw_layer, draw_window
from tests.support.cases import assert_same, case, check, run_ours
from tests.support.layers import WHEELS, layer, sliding

POOLS = [("L2_POOL_2D", "float32")] + [
    (op, type_) for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D") for type_ in ("float32", "int8")
]
FEW = settings(max_examples=12)
LIMITS = st.one_of(st.just(1), st.integers(9_000, 40_000))
IMAGE = (1, 150, 40, 8)

LARGE = [
    *(
        each
        for f in ("float32", "int8", "int16", "hybrid")
        for each in [
            conv(f, IMAGE, (8, 3, 3, 8), sliding()),
            conv(f, IMAGE, (16, 1, 1, 8), sliding(), note="pointwise"),
            conv(f, IMAGE, (8, 3, 3, 4), sliding((2, 1)), note="grouped"),
            conv(f, (150, 6, 6, 8), (8, 3, 3, 8), sliding()),
            depthwise(f, (1, 300, 40, 8), (1, 3, 3, 8), sliding(depth_multiplier=1)),
            depthwise(f, IMAGE, (1, 3, 3, 16), sliding((2, 2), depth_multiplier=2)),
            transposed(f, (1, 75, 20, 8), (8, 3, 3, 8), IMAGE[1:3], sliding((2, 2))),
        ]
    ),
    *(case("FULLY_CONNECTED", *layer(f, (1000, 48), (40, 48))) for f in ("int8", "hybrid")),
    *(pool(op, type_, (1, 600, 40, 8), (3, 3), sliding()) for op, type_ in POOLS),
    case("CONV_3D", *layer("float32", (1, 60, 6, 6, 4), (3, 3, 3, 4, 4), 4), **volume((1, 1, 1))),
]


def working_memory(case, **settings):
    """The scratch in the arena, and the most that an invoke takes besides."""
    model, feeds = case.built
    interpreter = pytflite.Interpreter(
        model_content=write_model(model), backend="numpy", **settings
    )
    outputs = interpreter.run(*feeds[0])
    tracemalloc.start()
    interpreter.invoke()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak + sum(buffer.nbytes for buffer in interpreter._main.nodes[0].buffers), outputs


@pytest.mark.parametrize("case", LARGE, ids=lambda case: case.name)
def test_working_memory_stays_within_the_limit(case):
    unsliced, want = working_memory(case, scratch_limit=2**40)
    for limit in max(unsliced // 5, 70_000), unsliced * 3 // 4:
        assert limit < unsliced
        used, got = working_memory(case, scratch_limit=limit)
        assert used <= limit
        assert_same([got], [want])


def test_the_smallest_slice_is_one_row():
    tall, taller = (conv("int8", (1, n, 40, 8), (8, 3, 3, 8), sliding()) for n in (20, 200))
    one_row, _ = working_memory(conv("int8", (1, 1, 40, 8), (8, 3, 3, 8), sliding()))
    for each in tall, taller:
        assert working_memory(each, scratch_limit=1)[0] < 1.5 * one_row


def test_the_default_limit_bounds_a_large_image():
    used, _ = working_memory(conv("int8", (1, 400, 400, 8), (4, 3, 3, 8), sliding()))
    assert used < 1.1 * 2**20  # its patches alone would take 46 MB


def check_sliced(case, limit):
    check(case, backends=["numpy"], scratch_limit=limit)
    content, feeds = write_model(case.built[0]), case.built[1]
    if any(tensor.quantization for tensor in case.built[0].subgraphs[0].tensors):  # hybrid, too
        whole, sliced = (
            run_ours(content, feeds, backend="numpy", scratch_limit=each) for each in (None, limit)
        )
        np.testing.assert_equal(sliced, whole)


@pytest.mark.parametrize("format_", WHEELS)
@FEW
@given(st.data(), st.integers(1, 3), st.integers(1, 6), st.booleans(), LIMITS)
def test_sliced_convolution(format_, data, batch, depth, is_depthwise, limit):
    size, taps, options = draw_window(data.draw)
    shape = (batch, size[0] + 7, size[1], depth)
    if is_depthwise:
        weights, options = (1, *taps, 2 * depth), options | {"depth_multiplier": 2}
        check_sliced(depthwise(format_, shape, weights, options, wheels=WHEELS[format_]), limit)
    else:
        operands = draw_layer(data.draw, format_, shape, (5, *taps, depth))
        check_sliced(case("CONV_2D", *operands, wheels=WHEELS[format_], **options), limit)


@pytest.mark.parametrize("format_", WHEELS)
@FEW
@given(st.data(), LIMITS)
def test_sliced_transposed_convolution(format_, data, limit):
    check_sliced(draw_transposed(data.draw, format_), limit)


@pytest.mark.parametrize(("op", "type_"), POOLS)
@FEW
@given(st.data(), st.integers(1, 3), LIMITS)
def test_sliced_pooling(op, type_, data, batch, limit):
    size, taps, options = draw_window(data.draw)
    options = {name: value for name, value in options.items() if "dilation" not in name}
    check_sliced(pool(op, type_, (batch, size[0] + 7, size[1], 9), taps, options), limit)


@pytest.mark.parametrize("format_", WHEELS)
@FEW
@given(st.data(), st.integers(1, 30), st.integers(1, 40), st.booleans(), LIMITS)
def test_sliced_fully_connected(format_, data, rows, depth, keep, limit):
    operands = draw_layer(data.draw, format_, (2, rows, depth), (11, depth))
    sliced = case("FULLY_CONNECTED", *operands, wheels=WHEELS[format_], keep_num_dims=keep)
    check_sliced(sliced, limit)


@pytest.mark.parametrize(("limit", "is_compiled"), [(None, True), (2**30, True), (2**16, False)])
def test_the_jit_leaves_a_node_that_a_stated_limit_slices(limit, is_compiled):
    model, feeds = conv("int8", (1, 150, 80, 8), (8, 3, 3, 8), sliding()).built
    interpreter = pytflite.Interpreter(
        model_content=write_model(model), backend="jit", scratch_limit=limit
    )
    interpreter.run(*feeds[0])
    [node], [task] = interpreter._main.nodes, interpreter._main._tasks
    assert not node.kernel.is_one_part or limit == 2**30
    assert (task != node.run) == is_compiled


def test_the_limit_must_be_positive(models):
    with pytest.raises(pytflite.UsageError, match="scratch_limit"):
        pytflite.Interpreter(models / "digits_int8.tflite", scratch_limit=0)
