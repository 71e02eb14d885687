"""TRANSPOSE_CONV and BATCH_MATMUL with drawn shapes, options, scales and zero points."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from pytflite.format.enums import Padding
from tests.kernels.cases.linear.batch_matmul import FORMS, operands
from tests.kernels.cases.linear.transpose_conv import transposed
from tests.kernels.test_drawn import ACTIVATIONS, FEW, draw_layer, quantizations
from tests.support.build import const
from tests.support.cases import case, check
from tests.support.layers import SCALES, WHEELS, sliding


def draw_transposed(draw, format_):
    taps, strides, image = (draw(st.tuples(*[st.integers(1, n)] * 2)) for n in (5, 4, 7))
    batch, depth, channels = (draw(st.integers(1, n)) for n in (2, 12, 12))
    padding = draw(st.sampled_from(Padding))
    size = [
        (n - 1) * stride
        + (count if padding is Padding.VALID else 1)
        + draw(st.integers(0, stride - 1))
        for n, count, stride in zip(image, taps, strides, strict=True)
    ]
    layer = draw_layer(draw, format_, (batch, *image, depth), (channels, *taps, depth))
    options = sliding(strides, padding, draw(ACTIVATIONS))
    return transposed(layer, size, options, wheels=WHEELS[format_])


@pytest.mark.parametrize("format_", WHEELS)
@FEW
@given(st.data())
def test_transpose_conv(format_, data):
    check(draw_transposed(data.draw, format_))


def redrawn(draw, spec):
    if spec.scale is None:
        return spec
    scale, zero_point = draw(quantizations(spec.type, octaves=1))
    return replace(spec, scale=spec.scale * scale / SCALES[spec.type], zero_point=zero_point)


@pytest.mark.parametrize("form", FORMS, ids="-".join)
@FEW
@given(st.data(), st.tuples(*[st.integers(1, 24)] * 3), st.booleans(), st.booleans(), st.booleans())
def test_batch_matmul(form, data, sizes, adj_x, adj_y, is_constant):
    is_hybrid = form == ("float32", "int8")
    # LiteRT's hybrid product is right only for one stacking axis.
    stacks = mutually_broadcastable_shapes(num_shapes=2, max_dims=1 if is_hybrid else 3, max_side=3)
    (x, y), output = operands(form, *data.draw(stacks).input_shapes, *sizes, adj_x, adj_y)
    x, output = redrawn(data.draw, x), redrawn(data.draw, output)
    y = redrawn(data.draw, y) if form[0] == form[1] else y
    options = {"adj_x": adj_x, "adj_y": adj_y, "asymmetric_quantize_inputs": is_constant}
    inputs = [x, const(y) if is_constant else y]
    check(case("BATCH_MATMUL", inputs, output, wheels=FORMS[form], **options))
