"""Operators with drawn shapes, options, scales and zero points, against the wheels."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, mutually_broadcastable_shapes

from pytflite.format.enums import Activation, Padding
from tests.kernels.cases.elementwise.activations import CURVE_OUTPUTS, RELUS
from tests.kernels.cases.reduction.softmax import FORMS
from tests.support.build import rand
from tests.support.cases import case, check
from tests.support.elementwise import every_value
from tests.support.layers import FORMATS, SCALES, WHEELS, dilated, layer, sliding

# Each example compiles a model, which takes far longer than running it.
FEW = settings(max_examples=8)
ACTIVATIONS = st.sampled_from(
    [Activation.NONE, Activation.RELU, Activation.RELU_N1_TO_1, Activation.RELU6]
)
TYPES = ["float32", "int8", "uint8", "int16"]


def quantizations(type_, octaves=2):
    """A scale within some octaves of the usual one, and any zero point that the type allows."""
    if type_ not in SCALES:
        return st.just((None, 0))
    limits, exponents = np.iinfo(type_), st.integers(-1000 * octaves, 1000 * octaves)
    zero_points = st.just(0) if type_ == "int16" else st.integers(limits.min, limits.max)
    return st.tuples(exponents.map(lambda e: SCALES[type_] * 2 ** (e / 1000)), zero_points)


def tensors(type_, shape=(), octaves=2):
    return quantizations(type_, octaves).map(
        lambda drawn: rand(type_, shape, scale=drawn[0], zero_point=drawn[1])
    )


def draw_layer(draw, format_, shape, weight_shape, axis=0):
    x = draw(tensors(FORMATS[format_][0], shape))
    inputs, output = layer(format_, x, weight_shape, axis, per_channel=draw(st.booleans()))
    if output.scale:
        stretch, zero_point = draw(quantizations(x.type, octaves=1))
        output = replace(
            output, scale=output.scale * stretch / SCALES[x.type], zero_point=zero_point
        )
    return inputs, output


def draw_window(draw):
    """The image's size, the window's, and the options."""
    taps, stride, dilation = (draw(st.tuples(*[st.integers(1, n)] * 2)) for n in (4, 3, 2))
    size = [(n - 1) * d + draw(st.integers(1, 6)) for n, d in zip(taps, dilation, strict=True)]
    padding = draw(st.sampled_from(Padding))
    return size, taps, sliding(stride, padding, draw(ACTIVATIONS), **dilated(*dilation))


@pytest.mark.parametrize("type_", TYPES)
@pytest.mark.parametrize("op", ["ADD", "SUB", "MUL"])
@FEW
@given(st.data(), mutually_broadcastable_shapes(num_shapes=2, max_dims=4, max_side=9), ACTIVATIONS)
def test_binary(op, type_, data, shapes, activation):
    inputs = [data.draw(tensors(type_, shape)) for shape in shapes.input_shapes]
    options = {"fused_activation_function": activation}
    if op != "MUL":
        options["pot_scale_int16"] = False
    check(case(op, inputs, data.draw(tensors(type_)), wheels=WHEELS[type_], **options))


@pytest.mark.parametrize(("source", "target"), FORMS)
@FEW
@given(st.data(), array_shapes(max_dims=3, max_side=30), st.floats(0.125, 4, width=32))
def test_softmax(source, target, data, shape, beta):
    (output, wheels), x = FORMS[source, target], data.draw(tensors(source, shape, octaves=5))
    check(case("SOFTMAX", [x], output, wheels=wheels, beta=beta))


@pytest.mark.parametrize("type_", SCALES)
@pytest.mark.parametrize("op", CURVE_OUTPUTS)
@FEW
@given(st.data())
def test_curves(op, type_, data):
    source = data.draw(quantizations(type_, octaves=5))
    check(every_value(op, type_, source, CURVE_OUTPUTS[op][type_]))


@pytest.mark.parametrize(
    ("op", "type_"),
    [*((op, t) for op in RELUS for t in ("int8", "uint8")), ("RELU", "int16"), ("RELU6", "int16")],
)
@FEW
@given(st.data())
def test_relus(op, type_, data):
    source, target = data.draw(quantizations(type_)), data.draw(quantizations(type_))
    check(every_value(op, type_, source, target, RELUS[op]))


@pytest.mark.parametrize("format_", WHEELS)
@FEW
@given(st.data(), st.integers(1, 2), st.integers(1, 20), st.integers(1, 20))
def test_conv(format_, data, batch, depth, channels):
    size, taps, options = draw_window(data.draw)
    operands = draw_layer(data.draw, format_, (batch, *size, depth), (channels, *taps, depth))
    check(case("CONV_2D", *operands, wheels=WHEELS[format_], **options))


@pytest.mark.parametrize("format_", TYPES)
@FEW
@given(st.data(), st.integers(1, 2), st.integers(1, 20), st.integers(1, 3))
def test_depthwise_conv(format_, data, batch, depth, multiplier):
    size, taps, options = draw_window(data.draw)
    weight_shape = (1, *taps, depth * multiplier)
    operands = draw_layer(data.draw, format_, (batch, *size, depth), weight_shape, axis=3)
    options["depth_multiplier"] = multiplier
    check(case("DEPTHWISE_CONV_2D", *operands, wheels=WHEELS[format_], **options))


@pytest.mark.parametrize("format_", WHEELS)
@FEW
@given(st.data(), st.integers(1, 9), st.integers(1, 90), st.integers(1, 40), ACTIVATIONS)
def test_fully_connected(format_, data, batch, depth, units, activation):
    operands = draw_layer(data.draw, format_, (batch, depth), (units, depth))
    options = {"fused_activation_function": activation}
    if format_ == "hybrid":
        options["asymmetric_quantize_inputs"] = data.draw(st.booleans())
    check(case("FULLY_CONNECTED", *operands, wheels=WHEELS[format_], **options))
