"""Elementwise operators with drawn shapes, options, scales and zero points, against the wheels."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, mutually_broadcastable_shapes

from tests.kernels.cases.elementwise import (
    binary,
    comparisons,
    division,
    leaky_activations,
    unary_math,
)
from tests.kernels.cases.reduction.normalize import L2_FORMS
from tests.kernels.cases.reduction.softmax import LOG_FORMS
from tests.kernels.test_drawn import ACTIVATIONS, quantizations, tensors
from tests.support.build import const, out
from tests.support.cases import BOTH, MICRO, case, check
from tests.support.elementwise import every_value

FEW = settings(max_examples=5)
SHAPES = array_shapes(max_dims=4, max_side=12)


def check_arithmetic(drawn):
    """Compiled, these are tables or stay on NumPy, which the fixed cases cover."""
    check(drawn, backends=("numpy",))


def draw_quantizations(data, type_, count, octaves=2):
    return [data.draw(quantizations(type_, octaves)) for _ in range(count)]


@pytest.mark.parametrize("type_", ["int8", "int16"])
@pytest.mark.parametrize("op", ["ABS", "EXP", "LOG", "SQRT", "RSQRT"])
@FEW
@given(st.data())
def test_functions(op, type_, data):
    check_arithmetic(unary_math.whole_domain(op, type_, *draw_quantizations(data, type_, 2, 3)))


@pytest.mark.parametrize(
    ("op", "type_", "wheels"),
    dict.fromkeys(
        (op, t, wheels) for op, _, types, wheels in leaky_activations.FORMS for t in types
    ),
)
@FEW
@given(st.data())
def test_rectifiers(op, type_, wheels, data):
    choices = {
        "GELU": {"approximate": st.booleans()},
        "LEAKY_RELU": {"alpha": st.floats(-2, 2, width=16)},
    }
    options = data.draw(st.fixed_dictionaries(choices.get(op, {})))
    source, target = draw_quantizations(data, type_, 2, 3)
    check_arithmetic(every_value(op, type_, source, target, wheels, **options))


@pytest.mark.parametrize("type_", leaky_activations.NARROW)
@FEW
@given(st.data(), st.sampled_from([(30,), (4, 1), (5, 4, 30)]), st.floats(0.001, 0.02))
def test_prelu(type_, data, shape, scale):
    check_arithmetic(
        leaky_activations.prelu(type_, *draw_quantizations(data, type_, 2), shape, scale)
    )


@pytest.mark.parametrize("type_", division.QUANTIZATIONS)
@FEW
@given(st.data(), ACTIVATIONS)
def test_div(type_, data, activation):
    check_arithmetic(division.quotients(type_, *draw_quantizations(data, type_, 3), activation))


@pytest.mark.parametrize("type_", ["int8", "int16"])
@FEW
@given(st.data())
def test_squared_difference(type_, data):
    check_arithmetic(binary.squared_differences(type_, *draw_quantizations(data, type_, 3)))


@pytest.mark.parametrize("type_", comparisons.QUANTIZATIONS)
@FEW
@given(st.data(), st.sampled_from(comparisons.COMPARISONS))
def test_comparisons(type_, data, op):
    check_arithmetic(comparisons.scaled(op, type_, *draw_quantizations(data, type_, 2, 4)))


@pytest.mark.parametrize("type_", ["float32", "int8"])
@pytest.mark.parametrize("op", ["MAXIMUM", "SQUARED_DIFFERENCE", "LESS"])
@FEW
@given(st.data(), mutually_broadcastable_shapes(num_shapes=2, max_dims=4, max_side=9))
def test_broadcasting(op, type_, data, shapes):
    inputs = [data.draw(tensors(type_, shape)) for shape in shapes.input_shapes]
    check(case(op, inputs, out("bool") if op == "LESS" else data.draw(tensors(type_))))


@pytest.mark.parametrize("type_", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("op", ["LOG_SOFTMAX", "L2_NORMALIZATION"])
@FEW
@given(st.data(), array_shapes(max_dims=3, max_side=40))
def test_rows(op, type_, data, shape):
    output, wheels = (LOG_FORMS if op == "LOG_SOFTMAX" else L2_FORMS)[type_]
    check_arithmetic(case(op, [data.draw(tensors(type_, shape, 5))], output, wheels=wheels))


@pytest.mark.parametrize(("type_", "wheels"), [("float32", BOTH), ("int8", MICRO)])
@FEW
@given(st.data(), SHAPES, st.integers(2, 6), st.booleans(), st.booleans())
def test_totals(type_, wheels, data, shape, count, exclusive, reverse):
    x, output = data.draw(tensors(type_, shape)), data.draw(tensors(type_))
    check_arithmetic(case("ADD_N", [x] * count, output, wheels=wheels))
    axis = const(data.draw(st.integers(-len(shape), len(shape) - 1)))
    options = {"exclusive": exclusive, "reverse": reverse}
    check_arithmetic(case("CUMSUM", [x, axis], output, wheels=wheels, **options))
