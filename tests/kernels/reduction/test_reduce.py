"""Reductions of random shapes, axes and scales against the wheels, and where their buffers live."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pytflite
from pytflite.format.writer import write_model
from pytflite.runtime.buffer import BufferKind
from tests.kernels.cases.reduction.reduce import WHEELS, ends, reduction
from tests.support import build
from tests.support.cases import LITERT, case, check

KINDS = [(op, type_) for op, types in WHEELS.items() for type_ in types]
RESCALING = [(op, type_) for op in ("MEAN", "SUM") for type_ in ("int8", "uint8", "int16")]


@st.composite
def layouts(draw):
    shape = draw(st.lists(st.sampled_from([2, 3, 1, 5, 4, 2, 3, 0]), max_size=4))
    rank = max(len(shape), 1)
    return shape, draw(st.lists(st.integers(-rank, rank - 1), max_size=4))


def zero_points(type_):
    limits = np.iinfo(type_)
    return st.just(0) if type_ == "int16" else st.integers(limits.min, limits.max)


@pytest.mark.parametrize(("op", "type_"), KINDS)
@settings(max_examples=12)
@given(layout=layouts(), keep_dims=st.booleans(), constant_axes=st.booleans())
def test_any_shape_and_axes(op, type_, layout, keep_dims, constant_axes):
    shape, axes = layout
    x, output = ends(op, type_, shape)
    if op == "REDUCE_PROD" and x.scale:
        # LiteRT leaves an empty quantised product unwritten.
        x = replace(x, shape=tuple(size or 1 for size in shape))
    if type_ == "float32":
        # Terms of one sign: after cancellation the order of a sum would decide its value.
        x = replace(x, low=0.5, high=1.5)
    axes_spec = build.const(axes) if constant_axes else build.given("int32", axes)
    suits_micro = constant_axes and axes and shape and 0 not in shape
    wheels = WHEELS[op][type_] if suits_micro else LITERT
    check(case(op, [x, axes_spec], output, keep_dims=keep_dims, wheels=wheels))


@pytest.mark.parametrize(("op", "type_"), RESCALING)
@settings(max_examples=15)
@given(data=st.data(), count=st.integers(1, 300), octaves=st.floats(-2, 9))
def test_any_scales_and_zero_points(op, type_, data, count, octaves):
    x = build.rand(type_, (count, 33), zero_point=data.draw(zero_points(type_)))
    scale = x.scale * 2**octaves
    output = build.out(type_, scale=scale, zero_point=data.draw(zero_points(type_)))
    check(case(op, [x, build.const([0])], output, wheels=WHEELS[op][type_]))


@pytest.mark.parametrize("type_", ["int8", "int16"])
@settings(max_examples=15)
@given(data=st.data(), count=st.integers(1, 6), octaves=st.floats(-2, 2))
def test_a_product_with_any_scales_and_zero_points(type_, data, count, octaves):
    x = build.rand(type_, (count, 33), zero_point=data.draw(zero_points(type_)))
    scale = x.scale * 3 ** (count - 1) * 2**octaves
    output = build.out(type_, scale=scale, zero_point=data.draw(zero_points(type_)))
    check(case("REDUCE_PROD", [x, build.const([0])], output, wheels=LITERT))


@pytest.mark.parametrize("op", ["MEAN", "SUM", "REDUCE_PROD"])
def test_resolved_axes_are_persistent_and_accumulators_are_scratch(op):
    model, _ = reduction(case, op, "int8", (2, 3, 4), [-1, 0, 2]).built
    interpreter = pytflite.Interpreter(model_content=write_model(model), backend="numpy")
    interpreter.allocate_tensors()
    arena, (node,) = interpreter._main.arena, interpreter._main.nodes
    axes, accumulator = node.buffers
    assert (axes.kind, axes.data.tolist()) == (BufferKind.PERSISTENT, [0, 2])
    assert np.shares_memory(axes.data, arena.memory[arena.head_size :])
    assert (accumulator.kind, accumulator.shape) == (BufferKind.SCRATCH, (3,))
    assert np.shares_memory(accumulator.data, arena.memory[: arena.head_size])
