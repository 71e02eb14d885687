"""Slices, gathers and resizes with drawn shapes and options, against the wheels."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from tests.kernels.cases.movement.resize import BILINEAR, MODES, NEAREST, WHEEL_TYPES
from tests.support.build import const, out, rand
from tests.support.cases import BOTH, LITERT, case, check

SOME = settings(max_examples=25)
MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def draw_entries(draw, shape):
    """For each entry of a strided slice: its begin, end and stride, and the masks that it is in."""
    positions, strides = st.integers(-7, 7), st.sampled_from([1, 2, 3, -1, -2])
    entries = []
    for length in shape:
        if draw(st.integers(0, 3)) == 3:
            entries.append((draw(st.integers(-length, length - 1)), 0, 1, {"shrink_axis_mask"}))
        else:
            masks = draw(st.sets(st.sampled_from(MASKS[:2])))
            entries.append((draw(positions), draw(positions), draw(strides), masks))
    if draw(st.booleans()):
        start = draw(st.integers(0, len(shape) - 1))
        entries[start : draw(st.integers(start + 1, len(shape)))] = [(0, 0, 1, {"ellipsis_mask"})]
    for _ in range(draw(st.integers(0, 2))):
        entries.insert(draw(st.integers(0, len(entries))), (0, 0, 1, {"new_axis_mask"}))
    return entries


@settings(max_examples=60)
@given(st.data(), array_shapes(max_dims=4, min_side=2, max_side=6))
def test_strided_slice(data, shape):
    *numbers, memberships = zip(*draw_entries(data.draw, shape), strict=True)
    masks = {
        mask: sum(1 << i for i, names in enumerate(memberships) if mask in names) for mask in MASKS
    }
    inputs = [rand("int32", shape), *map(const, numbers)]
    check(case("STRIDED_SLICE", inputs, out("int32"), wheels=LITERT, invokes=1, **masks))


@SOME
@given(
    st.data(),
    array_shapes(max_dims=4, max_side=4),
    array_shapes(min_dims=0, max_dims=2, max_side=3),
)
def test_gather(data, shape, per_batch):
    axis = data.draw(st.integers(0, len(shape) - 1))
    shared = data.draw(st.integers(0, axis))
    indices = rand("int32", shape[:shared] + per_batch, low=0, high=shape[axis] - 1)
    options = {"axis": axis - len(shape) * data.draw(st.booleans()), "batch_dims": shared}
    check(case("GATHER", [rand("int8", shape), indices], out("int8"), **options))


@pytest.mark.parametrize("type_", WHEEL_TYPES[BILINEAR]["litert"])
@pytest.mark.parametrize("op", [BILINEAR, NEAREST])
@settings(max_examples=12)
@given(
    before=st.tuples(*[st.integers(1, 20)] * 2),
    after=st.tuples(*[st.integers(1, 30)] * 2),
    depth=st.integers(1, 9),
    mode=st.sampled_from(MODES),
)
def test_resize(op, type_, before, after, depth, mode):
    inputs = [rand(type_, (2, *before, depth)), const(after)]
    wheels = BOTH if type_ in WHEEL_TYPES[op]["micro"] else LITERT
    check(case(op, inputs, out(type_), wheels=wheels, invokes=1, **mode))
