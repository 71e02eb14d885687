"""A profile with single rounding reaches every operator that upstream's build option does.

No wheel is built that way, so each formula here is written in exact fractions, around a function
`scaled(x, ratio)` that stands for MultiplyByQuantizedMultiplier. Each must fit both roundings, and
its inputs must tell the two apart.
"""

from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

from pytflite.format.writer import write_model
from pytflite.numerics.inverse_sqrt import inverse_sqrt
from pytflite.numerics.profile import MICRO, PROFILES
from pytflite.numerics.rescale import Rescale, Rounding
from pytflite.numerics.sigmoid_table import table_sigmoid, table_tanh
from pytflite.numerics.transcendental import reciprocal_of_one_plus
from tests.kernels.cases import collect
from tests.numerics.test_fixed_point import parts, ties_away, ties_up
from tests.support.build import Net, const, given, out, rand, variable
from tests.support.cases import run_ours
from tests.support.recurrent import lstm_tensors

SINGLE = replace(MICRO, name="single", rounding=Rounding.SINGLE)
X = np.arange(-128, 128)
Y = np.roll(X, 77)[::-1]
FORMULAS = []


@pytest.fixture(autouse=True)
def _register(monkeypatch):
    monkeypatch.setitem(PROFILES, SINGLE.name, SINGLE)


def multiply(rounds_once, x, mantissa, exponent):
    product, power = Fraction(int(x) * int(mantissa), 2**31), Fraction(2) ** int(exponent)
    if rounds_once:
        return ties_up(product * power)
    return ties_away(ties_up(product * max(power, 1)) * min(power, 1))


class Maths:
    def __init__(self, rounds_once):
        self.rounds_once = rounds_once
        self.by_parts = np.vectorize(partial(multiply, rounds_once), otypes=[np.int64])

    def scaled(self, x, ratio):
        return self.by_parts(x, *parts(ratio))

    def over_root(self, x, n, exponent=0):
        root = inverse_sqrt(n, Rounding.DOUBLE)
        return self.by_parts(x, root.mantissa, root.exponent + exponent)


def formula(op, inputs, output, **options):
    """Registers a function of a `Maths` and the inputs' values as the oracle for one node."""

    def register(function):
        FORMULAS.append(pytest.param(op, inputs, output, options, function, id=op))
        return function

    return register


def x8(values=X, scale=1.0, shape=(-1,)):
    return given("int8", np.reshape(values, shape), scale=scale)


def y8(scale=4.0):
    return out("int8", scale=scale)


def int8(x):
    return np.clip(x, -128, 127)


def int16(x):
    return np.clip(x, -(2**15), 2**15 - 1)


IMAGE, WEIGHT = x8(shape=(1, 16, 16, 1)), const(x8(3, shape=(1, 1, 1, 1)))
BIAS, STRIDES = const([0], scale=1.0), {"stride_h": 1, "stride_w": 1}
MATRICES = [x8(shape=(-1, 1)), const(x8(3, shape=(1, 1)))]


@formula("CONV_2D", [IMAGE, WEIGHT, BIAS], y8(), **STRIDES)
@formula("DEPTHWISE_CONV_2D", [IMAGE, WEIGHT, BIAS], y8(), depth_multiplier=1, **STRIDES)
@formula("TRANSPOSE_CONV", [const([1, 16, 16, 1]), WEIGHT, IMAGE], y8(), **STRIDES)
@formula("FULLY_CONNECTED", [*MATRICES, BIAS], y8())
@formula("BATCH_MATMUL", MATRICES, y8())
@formula("MUL", [x8(), const(x8(3))], y8())
def _(maths, *_):
    return maths.scaled(3 * X, 1 / 4)


@formula("QUANTIZE", [x8()], y8())
def _(maths, x):
    return maths.scaled(x, 1 / 4)


@formula("RELU", [x8()], y8())
def _(maths, x):
    return np.maximum(maths.scaled(x, 1 / 4), 0)


@formula("ABS", [x8()], y8())
def _(maths, x):
    return maths.scaled(abs(x), 1 / 4)


@formula("LEAKY_RELU", [x8()], y8(), alpha=0.5)
@formula("PRELU", [x8(), const(x8(1, scale=0.5))], y8())
def _(maths, x, *_):
    return np.where(x >= 0, maths.scaled(x, 1 / 4), maths.scaled(x, 1 / 8))


@formula("ADD", [x8(), x8(Y[::-1], 0.5)], y8())
def _(maths, a, b):
    return maths.scaled(maths.scaled(a << 20, 1 / 2) + maths.scaled(b << 20, 1 / 4), 2**-21)


@formula("SUB", [x8(), x8(Y, 0.5)], y8())
def _(maths, a, b):
    return maths.scaled(maths.scaled(a << 20, 1 / 2) - maths.scaled(b << 20, 1 / 4), 2**-21)


@formula("SQUARED_DIFFERENCE", [x8(X // 8), x8(Y // 8, 2**-8)], y8(2.0))
def _(maths, a, b):
    difference = maths.scaled(a << 7, 1 / 2) - maths.scaled(b << 7, 2**-9)
    return int8(maths.scaled(difference**2, 2**-13))


@formula("LESS", [x8(X, 2**-10), x8(X | 1, 2**-10)], out("bool"))
def _(maths, a, b):
    return maths.scaled(a << 8, 2**-10) < maths.scaled(b << 8, 2**-10)


@formula("DIV", [x8(), x8(Y % 5 + 1)], y8(2.0))
def _(maths, a, b):
    def quotient(a, b):
        a_shift, b_shift = 31 - max(a, ~a).bit_length(), 32 - b.bit_length()
        reciprocal = reciprocal_of_one_plus((b << b_shift) - 2**31)
        mantissa, exponent = parts(1 / 2)
        fraction = maths.by_parts(a, reciprocal, a_shift)
        return maths.by_parts(fraction, mantissa, exponent - 31 - a_shift + b_shift)

    return int8(list(map(quotient, a.tolist(), b.tolist())))


@formula("SUM", [x8([X, Y[::-1] // 2], shape=(2, -1)), const([0])], y8())
def _(maths, x, _):
    return maths.scaled(x.sum(axis=0), 1 / 4)


@formula("MEAN", [x8([X, Y[::-1] // 2], shape=(2, -1)), const([0])], y8())
def _(maths, x, _):
    return maths.scaled(x.sum(axis=0), 1 / 8)


@formula("ADD_N", [x8(), x8(Y // 2)], y8())
def _(maths, a, b):
    return maths.scaled(maths.scaled(a << 20, 1 / 2) + maths.scaled(b << 20, 1 / 2), 2**-21)


@formula("CUMSUM", [x8([X, Y], shape=(2, -1)), const(0)], y8())
def _(maths, x, _):
    return maths.scaled(maths.scaled(x << 20, 1 / 2).cumsum(axis=0), 2**-21)


@formula("RSQRT", [given("int16", np.arange(1, 4000), scale=1.0)], out("int16", scale=2**-18))
def _(maths, x):
    return int16(maths.scaled(maths.over_root(1, x, 20), 2**-2))


# Only a long row has a norm so large that the multiplier shifts right.
@formula("L2_NORMALIZATION", [x8(np.tile(X, 8))], y8(2**-7))
def _(maths, x):
    return maths.over_root(x, (x * x).sum(), 7)


UINT8_OUTPUT = out("uint8", scale=2**-7, zero_point=128)


@formula("L2_NORMALIZATION", [rand("uint8", (999, 2))], UINT8_OUTPUT)
def _(maths, x):
    return int8(maths.over_root(x << 7, (x * x).sum(axis=1, keepdims=True))) + 128


@formula("RESIZE_BILINEAR", [x8(shape=(1, 1, -1, 1)), const([1, 512])], y8(1.0))
def _(maths, *_):
    rounded = ties_up if maths.rounds_once else ties_away
    return [rounded(min(Fraction(i, 2) - 128, 127)) for i in range(512)]


SVDF_STATE = variable("int16", (256, 1), scale=4.0)
SVDF_TIME_WEIGHTS = const([[5]], "int16", scale=1.0)


@formula("SVDF", [*MATRICES, SVDF_TIME_WEIGHTS, BIAS, SVDF_STATE], y8(16.0), rank=1)
def _(maths, *_):
    return maths.scaled(5 * maths.scaled(3 * X, 1 / 4), 1 / 4)


def layer_norm(maths, sums, weights, scale, bias):
    count = sums.shape[-1]
    mean = np.trunc(1024 * sums.sum(axis=-1, keepdims=True) / count).astype(np.int64)
    variance = ((sums * sums).sum(axis=-1, keepdims=True) * (2**20 // count) - mean**2) >> 20
    weighted = maths.over_root(1024 * sums - mean, variance) * weights + bias
    return int16(maths.scaled(np.sign(weighted) * ((abs(weighted) + 512) >> 10), scale * 4096))


def lstm(inputs, intermediates, maths, *values):
    scales = [spec and float(np.float32(spec.scale or 0)) for spec in inputs]
    x_zero, hidden_zero = inputs[0].zero_point, inputs[18].zero_point

    def gate(g, x, hidden):
        has_norm = inputs[20 + g] is not None
        unit = float(np.float32(intermediates[g].scale)) if has_norm else 2**-12
        sums = (x - x_zero) @ values[1 + g].T + (0 if has_norm else values[12 + g])
        first = maths.scaled(sums, scales[0] * scales[1 + g] / unit)
        second = maths.scaled(hidden @ values[5 + g].T, scales[18] * scales[5 + g] / unit)
        sums = int16(int16(first) + int16(second))
        if has_norm:
            sums = layer_norm(maths, sums, values[20 + g], scales[20 + g], values[12 + g])
        return (table_tanh if g == 2 else table_sigmoid)(3 * sums)

    outputs, cell = [], 0
    hidden = np.zeros(inputs[18].shape, np.int64)  # less its zero point
    for x in values[0].swapaxes(0, 1):
        i, f, g, o = (gate(g, x, hidden) for g in range(4))
        cell = int16(maths.scaled(f * cell, 2**-15) + maths.scaled(i * g, 2**-19))
        output = maths.scaled(table_tanh(6 * cell) * o, 2**-30 / scales[18]) + hidden_zero
        outputs.append(int8(output))
        hidden = outputs[-1] - hidden_zero
    return np.append(np.stack(outputs, axis=1), cell)


for norm in (False, True):
    inputs, output, intermediates = lstm_tensors("int8", (4, 12, 7), norm=norm)
    register = formula("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, output, intermediates=intermediates)
    register(partial(lstm, inputs, intermediates))


@pytest.mark.parametrize(("op", "inputs", "output", "options", "oracle"), FORMULAS)
def test_each_rounding_gives_its_formula(op, inputs, output, options, oracle, backend):
    net = Net()
    # Drawn values are fixed here, so that the oracle sees the same ones.
    inputs = [spec and replace(spec, values=spec.draw(net.rng)) for spec in inputs]
    result = net.op(op, inputs, output, **options)
    cell_state = net.operators[0].inputs[19:20]  # an LSTM's 8-bit output hides most differences
    content = write_model(net.model(result, *cell_state))
    values = [spec and spec.values.astype(np.int64) for spec in inputs]
    twice, once = (np.ravel(oracle(Maths(rounds_once), *values)) for rounds_once in (False, True))
    assert (twice != once).any()
    for numerics, want in [("micro", twice), ("single", once)]:
        [got] = run_ours(content, net.feeds(1), numerics=numerics, backend=backend)
        np.testing.assert_array_equal(np.concatenate(got, axis=None), want)


def test_no_other_kernel_rounds_twice(monkeypatch):
    """Some steps, as in SOFTMAX, give the same results either way, so this watches for the step."""
    made = []
    build = Rescale.__init__

    def watched(self, *fields):
        build(self, *fields)
        made.append(self.rounding)

    monkeypatch.setattr(Rescale, "__init__", watched)
    seen, round_twice = set(), set()
    for case in collect("CASES").values():
        model, feeds = case.built
        main = model.subgraphs[0]
        node = main.operators[0]
        types = [str(main.tensors[i].type) for i in (*node.inputs[:1], *node.outputs[:1])]
        form = node.op, *types, len(main.tensors)
        if form in seen or not any(tensor.quantization for tensor in main.tensors):
            continue
        seen.add(form)
        made.clear()
        run_ours(write_model(model), feeds[:1], numerics="single", backend="numpy")
        if Rounding.DOUBLE in made:
            round_twice.add(form[:3])
    # Upstream does not call MultiplyByQuantizedMultiplier in these.
    assert round_twice == {
        ("MUL", "int16", "int8"),
        ("MUL", "int16", "uint8"),
        ("LSTM", "uint8", "uint8"),
    }
