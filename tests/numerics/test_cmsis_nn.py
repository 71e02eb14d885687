"""The CMSIS-NN profiles, against recordings of firmware, plain maths and TFLite Micro's wheel."""

import json
import zlib
from dataclasses import replace

import numpy as np
import pytest

import pytflite
from pytflite.format.enums import Activation
from pytflite.format.writer import write_model
from pytflite.micro import runtime
from tests.kernels.cases.recurrent import lstm
from tests.support.build import const, given, out, variable
from tests.support.cases import assert_same, case, expectations, run_ours

DOUBLE, SINGLE = "cmsis-nn", "cmsis-nn-single-rounding"
BOARDS = {"m4": DOUBLE, "m55": DOUBLE, "m4-single-rounding": SINGLE}
VALUES = np.arange(-120, 120)
STEPS = {"stride_w": 1, "stride_h": 1}


def first_output(each, numerics, backend):
    model, feeds = each.built
    return run_ours(write_model(model), feeds[:1], numerics=numerics, backend=backend)[0][0]


@pytest.mark.parametrize("board", BOARDS)
def test_recordings_of_firmware(board, corpus):
    inputs = np.load(corpus / "boards/inputs.npz")
    for model, invokes in json.loads((corpus / "boards/tensors.json").read_text())[board].items():
        interpreter = pytflite.Interpreter(
            corpus / f"{model}.tflite",
            numerics=BOARDS[board],
            backend="numpy",
            experimental_preserve_all_tensors=True,
        )
        for value, checksums in zip(inputs[model], invokes[:3], strict=False):
            interpreter.run(value)
            ours = {t: zlib.crc32(interpreter.get_tensor(int(t)).tobytes()) for t in checksums}
            assert ours == checksums, model


def quarter(op, type_="int8", broadcast=False, **options):
    """A node whose exact results are VALUES / 4."""
    shape = (1, 1, VALUES.size, 1)
    x, output = given(type_, VALUES.reshape(shape), scale=1.0), out(type_, scale=4.0)
    one = const(np.ones((1, 1, 1, 1)), "int8", scale=1.0)
    if op == "MUL":
        return case(op, [x, const(np.ones(1 if broadcast else shape), type_, scale=1.0)], output)
    if op == "TRANSPOSE_CONV":
        return case(op, [const(shape), one, x], output, **STEPS, **options)
    if op == "FULLY_CONNECTED":
        return case(op, [x, replace(one, shape=(1, 1))], output)
    if op in ("QUANTIZE", "BATCH_MATMUL"):
        return case(op, [x] if op == "QUANTIZE" else [x, one], output)
    return case(op, [x, one], output, **STEPS)


HALVES = (VALUES + 1) // 2
TWICE = np.sign(HALVES) * ((np.abs(HALVES) + 1) // 2)
ONCE = (VALUES + 2) // 4


@pytest.mark.parametrize(
    ("node", "double", "single"),
    [
        *(
            (quarter(op), TWICE, ONCE)
            for op in ("MUL", "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
        ),
        *((quarter(op), TWICE, ONCE) for op in ("FULLY_CONNECTED", "BATCH_MATMUL")),
        (quarter("MUL", "int16"), TWICE, ONCE),
        (quarter("CONV_2D", "int16"), TWICE, ONCE),  # with no bias, it sums in 32 bits
        (quarter("FULLY_CONNECTED", "int16"), ONCE, ONCE),
        (quarter("MUL", broadcast=True), TWICE, TWICE),
        (quarter("QUANTIZE"), TWICE, TWICE),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_only_the_kernels_of_cmsis_nn_follow_its_rounding(node, double, single, backend):
    np.testing.assert_array_equal(first_output(node, DOUBLE, backend).ravel(), double)
    np.testing.assert_array_equal(first_output(node, SINGLE, backend).ravel(), single)


@pytest.mark.parametrize(("type_", "want"), [("int8", TWICE), ("int16", ONCE)])
def test_a_transposed_convolution_ignores_its_activation(type_, want, backend):
    node = quarter("TRANSPOSE_CONV", type_, fused_activation_function=Activation.RELU)
    np.testing.assert_array_equal(first_output(node, "micro", backend).ravel(), want.clip(0))
    np.testing.assert_array_equal(first_output(node, DOUBLE, backend).ravel(), want)


def test_every_invoke_of_an_integer_lstm_is_like_the_first_of_the_reference_kernel(backend):
    each = lstm.one_way(lstm.SEQUENCE, "int8", wheels=("micro",))
    (_, (first, *_)), (model, (feed, *_)) = next(expectations(each)), each.built
    got = run_ours(write_model(model), [feed] * 3, numerics=DOUBLE, backend=backend)
    assert_same(got, [first] * 3)


def test_an_lstm_without_tanh_has_a_sigmoid_for_its_candidate(backend):
    """A candidate that is never negative makes a cell state, and so an output, that is not."""
    each = lstm.one_way(lstm.SEQUENCE, "int8", fused_activation_function=Activation.NONE)
    zero_point = each.built[0].subgraphs[0].tensors[-1].quantization.zero_points[0]
    assert first_output(each, "micro", backend).min() < zero_point
    assert first_output(each, DOUBLE, backend).min() >= zero_point


def test_an_int8_state_of_svdf_wraps_and_has_no_zero_point(backend):
    inputs = [
        given("int8", VALUES[:, None], scale=1.0),
        const([[3]], "int8", scale=1.0),
        const([[1]], "int8", scale=1.0),
        const([0], scale=1.0),
        variable("int8", (VALUES.size, 1), scale=1.0, zero_point=9),
    ]
    got = first_output(case("SVDF", inputs, out("int8", scale=1.0), rank=1), DOUBLE, backend)
    np.testing.assert_array_equal(got.ravel(), (3 * VALUES).astype(np.int8))


def test_the_api_of_micro_takes_the_builds_of_micro():
    model, ((x,), _) = quarter("CONV_2D").built
    interpreter = runtime.Interpreter.from_bytes(write_model(model), numerics=SINGLE)
    interpreter.set_input(x, 0)
    interpreter.invoke()
    np.testing.assert_array_equal(interpreter.get_output(0).ravel(), ONCE)
    with pytest.raises(ValueError, match=r"one of micro, cmsis-nn, .* not 'litert'"):
        runtime.Interpreter.from_bytes(write_model(model), numerics="litert")
