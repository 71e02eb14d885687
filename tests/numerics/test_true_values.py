"""With no numerics named, results are the true ones, saturated, and otherwise those of LiteRT."""

from dataclasses import replace

import numpy as np
import pytest

import pytflite
from pytflite.format.writer import write_model
from pytflite.numerics.rescale import Rescale, Rounding, SaturatingRescale, true_rescale
from tests.kernels.cases.recurrent import lstm
from tests.kernels.cases.stateful.variables import delay
from tests.support.build import const, given, out, rand, variable
from tests.support.cases import Case, assert_same, case, run_ours
from tests.support.recurrent import lstm_case, lstm_tensors

STEPS = {"stride_w": 1, "stride_h": 1}
HUGE_RATIOS = [3 * 2.0**19, 3 * 2.0**30, 2.0**32, 1e25]


def real(spec, values=None):
    values = np.asarray(spec.values if values is None else values, np.float64)
    return (values - spec.zero_point) * np.float64(np.float32(spec.scale))


def assert_true(op, inputs, output, want, backend, within=1, **options):
    """`want` is in real units. Returns whether the JIT compiled the node."""
    model, feeds = case(op, inputs, output, invokes=1, **options).built
    interpreter = pytflite.Interpreter(model_content=write_model(model), backend=backend)
    got = interpreter.run(*feeds[0])[0]
    limits = np.iinfo(got.dtype)
    steps = np.asarray(want) / np.float32(output.scale) + output.zero_point
    np.testing.assert_allclose(got.ravel(), steps.clip(limits.min, limits.max).ravel(), 0, within)
    return backend == "jit" and not any(interpreter._graph.backend.compile_report().values())


def drawn(type_, shape, seed=0, **fields):
    spec = rand(type_, shape, **fields)
    return replace(spec, values=spec.draw(np.random.default_rng(seed)))


@pytest.mark.parametrize("ratio", HUGE_RATIOS)
@pytest.mark.parametrize("type_", ["int8", "int16"])
@pytest.mark.parametrize("op", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"])
def test_a_layer_saturates_at_a_huge_ratio(op, type_, ratio, backend):
    x, weights = drawn(type_, (1, 1, 5, 8), scale=1.0), drawn("int8", (8, 8), 1, scale=1.0)
    x.values[..., 0, :] = 0
    want, options = real(x) @ real(weights).T, {}
    if op == "CONV_2D":
        weights, options = replace(weights, shape=(8, 1, 1, 8)), STEPS
    elif op == "DEPTHWISE_CONV_2D":
        weights = given("int8", weights.values[:1].reshape(1, 1, 1, 8), scale=1.0)
        want, options = real(x) * real(weights), STEPS
    elif op == "BATCH_MATMUL":
        options = {"adj_y": True}
    output = out(type_, scale=1 / ratio, zero_point=5 * (type_ == "int8"))
    is_compiled = assert_true(op, [x, const(weights)], output, want, backend, 0, **options)
    assert is_compiled == (backend == "jit")


@pytest.mark.parametrize("ratio", HUGE_RATIOS)
@pytest.mark.parametrize("type_", ["int8", "int16"])
@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("ADD", np.add),
        ("SUB", np.subtract),
        ("MUL", np.multiply),
        ("DIV", np.divide),
        ("SQUARED_DIFFERENCE", lambda a, b: (a - b) ** 2),
        ("PRELU", lambda a, b: np.where(a < 0, a * b, a)),
    ],
)
def test_arithmetic_saturates_at_a_huge_ratio(op, function, type_, ratio, backend):
    a = drawn(type_, (40,), scale=1.0)
    b = drawn("int8" if op == "PRELU" else type_, (40,), 1, scale=1.0, low=1)
    output = out(type_, scale=1 / ratio)
    assert_true(op, [a, b], output, function(real(a), real(b)), backend, 0.5)


@pytest.mark.parametrize("ratio", HUGE_RATIOS)
@pytest.mark.parametrize("type_", ["int8", "int16"])
@pytest.mark.parametrize(
    ("op", "function", "options"),
    [
        ("QUANTIZE", lambda x: x, {}),
        ("RELU", lambda x: x.clip(0), {}),
        ("ABS", np.abs, {}),
        ("LEAKY_RELU", lambda x: np.maximum(x, x / 2), {"alpha": 0.5}),
        ("SUM", lambda x: x.sum(1), {}),
        ("MEAN", lambda x: x.mean(1), {}),
        ("REDUCE_PROD", lambda x: x.prod(1), {}),
    ],
)
def test_a_function_saturates_at_a_huge_ratio(op, function, options, type_, ratio, backend):
    x = drawn(type_, (20, 3), scale=1.0)
    inputs = [x, const([1])] if op in ("SUM", "MEAN", "REDUCE_PROD") else [x]
    assert_true(op, inputs, out(type_, scale=1 / ratio), function(real(x)), backend, 0, **options)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_bias_that_takes_the_sum_past_32_bits(sign, backend):
    x, weights = (
        drawn("int8", (1, 1, 9, 8), scale=1.0, zero_point=3),
        drawn("int8", (8, 1, 1, 8), 1, scale=1.0),
    )
    bias = const([sign * (2**31 - 1)] * 8, scale=1.0)
    want = real(x) @ real(weights).reshape(8, 8).T + real(bias)
    inputs, output = [x, const(weights), bias], out("int8", scale=2.0**25)
    assert assert_true("CONV_2D", inputs, output, want, backend, **STEPS) == (backend == "jit")


@pytest.mark.parametrize(("type_", "depth"), [("int8", 140_000), ("int16", 600)])
def test_products_whose_sum_leaves_32_bits(type_, depth, backend):
    x = given(type_, np.full((1, depth), np.iinfo(type_).max), scale=1.0)
    weights = const([[127] * depth, [-127] * depth], "int8", scale=1.0)
    inputs, want = [x, weights, const([0, 0], scale=1.0)], real(x) @ real(weights).T
    assert_true("FULLY_CONNECTED", inputs, out(type_, scale=2.0**25), want, backend)


def test_a_ratio_too_small_for_a_mantissa_still_scales_a_64_bit_bias(backend):
    x, weights = drawn("int16", (1, 1, 1, 2), scale=1.0), drawn("int8", (2, 1, 1, 2), scale=1e-11)
    bias = const([2**44, -(2**49)], "int64", scale=1e-11)
    inputs = [x, const(weights), bias]
    assert_true("CONV_2D", inputs, out("int16", scale=1.0), real(bias), backend, **STEPS)


def test_quantize_to_int32_uses_its_whole_range(backend):
    x = drawn("int16", (200,), scale=1.0)
    assert_true("QUANTIZE", [x], out("int32", scale=2.0**-16 / 1.25), real(x), backend, within=200)


@pytest.mark.parametrize("op", ["SUM", "MEAN"])
def test_a_long_reduction_of_int16(op, backend):
    x = given("int16", np.full((2, 70_000), [[32000], [-32000]]), scale=1.0)
    want = real(x).sum(1) / (70_000 if op == "MEAN" else 1)
    output = out("int16", scale=want[0] / 20_000)
    assert assert_true(op, [x, const([1])], output, want, backend) == (backend == "jit")


def test_an_empty_sum_is_a_real_zero(backend):
    inputs = [rand("int8", (3, 0)), const([1])]
    assert_true("SUM", inputs, out("int8", zero_point=9), np.zeros(3), backend, 0)


def test_a_product_comes_back_from_a_partial_product_that_saturates_or_vanishes(backend):
    x = given("int16", [[30000] * 3 + [1] * 3, [1] * 3 + [30000] * 3], scale=1 / 170)
    output = out("int16", scale=1e-3)
    assert_true("REDUCE_PROD", [x, const([1])], output, real(x).prod(1), backend)
    x = replace(x, values=np.repeat(x.values, 2, axis=1), shape=(2, 12))
    assert_true("REDUCE_PROD", [x, const([1])], output, real(x).prod(1), backend)


@pytest.mark.parametrize("type_", ["int8", "int16"])
def test_batch_matmul_with_a_scale_for_each_column(type_, backend):
    x = drawn(type_, (2, 4))
    y = drawn("int8", (4, 3), scale=np.array([0.01, 0.02, 0.005]), axis=1)
    assert_true("BATCH_MATMUL", [x, const(y)], out(type_), real(x) @ real(y), backend, within=2)


@pytest.mark.parametrize("scale", [7.0, 1e6])
@pytest.mark.parametrize(
    ("op", "function"), [("TANH", np.tanh), ("LOGISTIC", lambda x: (1 + np.tanh(x / 2)) / 2)]
)
def test_an_int16_table_of_a_coarse_input(op, function, scale, backend):
    x = given("int16", np.arange(-32768, 32768, 64), scale=scale)
    assert_true(op, [x], out("int16", scale=2.0**-15), function(real(x)), backend, within=2)


def test_int16_softmax_of_a_coarse_input(backend):
    x = drawn("int16", (4, 50), scale=9.0)
    want = x.values == x.values.max(1, keepdims=True)
    # The table of exponentials stops at exp(-10), which is a step or two.
    assert_true("SOFTMAX", [x], out("int16", scale=2.0**-15), want, backend, within=100, beta=1.0)


def test_negation_saturates(backend):
    x = given("int8", [-128, -127, 127])
    assert_true("NEG", [x], out("int8"), -real(x), backend, within=0.01)


POOL = {"filter_height": 2, "filter_width": 2, "stride_h": 2, "stride_w": 2}


@pytest.mark.parametrize(
    ("op", "operand", "function", "options"),
    [
        ("MAX_POOL_2D", None, lambda x: x.reshape(1, 2, 2, 2, 2, 19).max((2, 4)), POOL),
        ("REDUCE_MAX", const([3]), lambda x: x.max(3), {}),
        ("REDUCE_MIN", const([1]), lambda x: x.min(1), {}),
        ("REDUCE_MAX", const([0, 1, 2, 3]), np.max, {}),
        ("MAXIMUM", const(0, "float32"), lambda x: np.where(x < 0, 0, x), {}),
        ("MINIMUM", const(0, "float32"), lambda x: np.where(x > 0, 0, x), {}),
    ],
)
def test_an_extreme_lets_a_nan_through(op, operand, function, options, backend):
    x = drawn("float32", (1, 4, 4, 19))
    x.values.flat[5::41] = np.nan
    built = case(op, [x, *filter(None, [operand])], out("float32"), **options).built
    np.testing.assert_array_equal(results(built, backend=backend)[0][0], function(x.values))


def test_svdf_whose_sum_leaves_32_bits(backend):
    inputs = [
        given("int8", [[127]], scale=1.0),
        const([[127]] * 4, "int8", scale=1.0),
        const([[32767]] * 4, "int16", scale=1.0),
        const([0], scale=0.5),
        variable("int16", (1, 4), scale=0.5),
    ]
    want = 4 * 127 * 127 * 32767
    assert_true("SVDF", inputs, out("int8", scale=2.0**25), want, backend, rank=4)


def results(built, **settings):
    return run_ours(write_model(built[0]), built[1], **settings)


def test_an_lstm_with_huge_weights_gives_what_large_ones_do(backend):
    """Either way every gate saturates, and LiteRT is right for the large ones."""

    def built(scale):
        inputs, *rest = lstm_tensors("int8", (2, 5, 7))
        inputs[1:5] = [replace(spec, scale=scale) for spec in inputs[1:5]]
        inputs[5:9] = [replace(spec, low=0, high=0) for spec in inputs[5:9]]
        return lstm_case(lstm.SEQUENCE, inputs, *rest).built

    want = results(built(40.0), numerics="litert", backend="numpy")
    assert_same(results(built(4e7), backend=backend), want)


def test_an_lstm_with_8_bit_gates_treats_its_output_gate_as_it_does_the_others(backend):
    """A state that is the input makes a recurrent term that the input's weights can stand for."""

    def first_step(recurrent, **settings):
        inputs, output, intermediates = lstm.narrow_tensors(projection=7)
        state = np.random.default_rng(1).integers(-100, 100, (3, 7))
        inputs[0] = replace(inputs[18], values=state, record_fields={})
        weights = drawn("int8", (10, 7), scale=0.004)
        nothing = replace(weights, values=np.zeros((10, 7)))
        inputs[4], inputs[8] = map(const, (nothing, weights) if recurrent else (weights, nothing))
        intermediates[11] = intermediates[10]
        model, feeds = lstm_case(lstm.STEP, inputs, output, intermediates).built
        interpreter = pytflite.Interpreter(model_content=write_model(model), **settings)
        interpreter.allocate_tensors()
        interpreter.set_tensor(model.subgraphs[0].operators[0].inputs[18], feeds[0][0])
        return interpreter.run(*feeds[0])[0]

    want = first_step(False, numerics="litert", backend="numpy")
    assert not np.array_equal(first_step(True, numerics="litert", backend="numpy"), want)
    np.testing.assert_array_equal(first_step(True, backend=backend), want)


@pytest.mark.parametrize("numerics", [None, "litert"])
def test_a_variable_that_nothing_assigns_is_an_error(numerics, backend):
    model, feeds = Case("delay", delay(rand("float32", (2,)), is_initialised=False)).built
    (main,) = model.subgraphs
    model = replace(model, subgraphs=(replace(main, operators=main.operators[:-1]),))
    with pytest.raises(pytflite.Error, match="'v' is read before it is assigned"):
        results((model, feeds), numerics=numerics, backend=backend)
    assert not results((model, feeds), numerics="micro", backend=backend)[0][0].any()


@pytest.mark.parametrize("rounding", [Rounding.DOUBLE, Rounding.SINGLE, Rounding.WIDE])
def test_a_guard_is_made_only_where_it_is_needed_and_changes_only_what_wraps(rounding):
    assert type(true_rescale(5.3, rounding, largest=2**27)) is Rescale
    guarded, x = true_rescale(5.3, rounding, largest=2**30), np.arange(-(2**28), 2**28, 99991)
    assert isinstance(guarded, SaturatingRescale)
    np.testing.assert_array_equal(guarded(x), Rescale.of(5.3, rounding)(x))
