"""Drawn integer LSTMs, resets, and forms that LiteRT gets right only when written another way."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pytflite
from pytflite.format.enums import Activation
from pytflite.format.writer import write_model
from tests.kernels.cases.recurrent import lstm, rnn
from tests.support.cases import BOTH, LITERT, MICRO, assert_same, check, run_ours
from tests.support.recurrent import FEATURES, lstm_case, lstm_tensors
from tests.support.wheels import drive, run_wheel

SIZES = st.integers(1, 19)


def draw_lstm(draw, format_, wheels, **form):
    time_major = draw(st.booleans())
    shape = (draw(st.integers(1, 4)), draw(st.integers(1, 4)), draw(SIZES))
    inputs, output, intermediates = lstm_tensors(
        format_, shape, time_major, cell_exponent=draw(st.integers(-15, -9)), **form
    )

    def requantized(spec):
        if spec is None or spec.scale is None or spec is inputs[19]:
            return spec
        spec = replace(spec, scale=spec.scale * 2 ** (draw(st.integers(-1500, 1500)) / 1000))
        return replace(spec, zero_point=draw(st.integers(-128, 127))) if spec.zero_point else spec

    return lstm_case(
        lstm.SEQUENCE,
        list(map(requantized, inputs)),
        requantized(output),
        list(map(requantized, intermediates)),
        wheels=wheels,
        time_major=time_major,
        cell_clip=draw(st.sampled_from([0.0, 0.3, 10.0])),
        proj_clip=draw(st.sampled_from([0.0, 0.5])),
    )


@pytest.mark.parametrize(("format_", "wheels"), [("int8", BOTH), ("int16", MICRO)])
@settings(max_examples=15)
@given(data=st.data())
def test_drawn_plain_integer_lstm(format_, wheels, data):
    check(draw_lstm(data.draw, format_, wheels, units=data.draw(SIZES)), backends=["numpy"])


@given(data=st.data())
def test_drawn_integer_lstm_of_any_form(data):
    form = {name: data.draw(st.booleans()) for name in ("coupled", "peephole", "norm")}
    units = data.draw(SIZES)
    widths = st.just(units) if form["peephole"] else SIZES
    form |= {"units": units, "projection": data.draw(st.none() | widths)}
    check(draw_lstm(data.draw, "int8", LITERT, **form), backends=["numpy"])


@pytest.mark.parametrize(
    "case",
    [
        lstm.one_way(lstm.SEQUENCE, "int8"),
        lstm.two_way("float32", {}),
        rnn.svdf("int8", {"state_type": "int16"}),
    ],
    ids=lambda case: case.name,
)
def test_state_carries_over_until_a_reset(case, backend):
    model, (feed, *_) = case.built
    interpreter = pytflite.Interpreter(model_content=write_model(model), backend=backend)
    first, second = drive(interpreter, [feed, feed])
    assert not np.array_equal(first[0], second[0])
    interpreter.reset_all_variables()
    np.testing.assert_array_equal(drive(interpreter, [feed])[0], first)


def swapped(runs):
    return [[np.ascontiguousarray(array.swapaxes(0, 1)) for array in run] for run in runs]


def two_way_rnn(time_major, format_, aux=None):
    inputs = rnn.two_way_inputs(format_, batch=2, aux=aux)
    for position in (0, 9) if time_major else ():
        inputs[position] = inputs[position] and replace(inputs[position], shape=(5, 2, FEATURES))
    return rnn.rnn(rnn.TWO_WAY, inputs, time_major=time_major, merge_outputs=True)


@pytest.mark.parametrize(
    ("case", "transposed"),
    [
        tuple(two_way_rnn(major, "hybrid") for major in (True, False)),
        tuple(two_way_rnn(major, "float32", "backward") for major in (False, True)),
        tuple(lstm.two_way("float32", {}, major, merge_outputs=True) for major in (False, True)),
    ],
    ids=["hybrid RNN", "RNN with a backward input", "merged LSTM"],
)
def test_a_two_way_layer_equals_its_transpose(case, transposed):
    model, feeds = case.built
    want = run_wheel("litert", write_model(transposed.built[0]), swapped(feeds))
    assert_same(run_ours(write_model(model), feeds), swapped(want))


def test_no_activation_equals_relu_on_positive_numbers():
    inputs, *rest = lstm_tensors("float32", (2, 5, FEATURES))
    inputs = [spec and replace(spec, low=0, high=0.1) for spec in inputs]
    (plain, feeds), (relu, _) = (
        lstm_case(lstm.SEQUENCE, inputs, *rest, fused_activation_function=activation).built
        for activation in (Activation.NONE, Activation.RELU)
    )
    assert_same(run_ours(write_model(plain), feeds), run_wheel("litert", write_model(relu), feeds))


def test_integer_peepholes_with_a_narrow_projection_equal_those_with_a_padded_one():
    def model(padding):
        inputs, *rest = lstm_tensors("int8", (2, 5, FEATURES), peephole=True, projection=6)
        rng = np.random.default_rng(0)
        for position, axis in {5: 1, 6: 1, 7: 1, 8: 1, 16: 0, 17: 0, 18: 1}.items():
            values = inputs[position].draw(rng)
            values = np.pad(values, [(0, padding * (a == axis)) for a in range(values.ndim)])
            inputs[position] = replace(inputs[position], values=values, shape=values.shape)
        return lstm_case(lstm.SEQUENCE, inputs, *rest).built

    (narrow, feeds), (padded, _) = model(0), model(4)
    want = [[y[..., :6]] for (y,) in run_wheel("litert", write_model(padded), feeds)]
    assert_same(run_ours(write_model(narrow), feeds), want)
