"""The cheaper forms of requantisation give the wheel's integers, for every sum and every pair."""

import numpy as np
import pytest

import pytflite
from pytflite.format.enums import Activation
from pytflite.format.writer import write_model
from pytflite.jit.native.targets import choose_target
from tests.support.build import const, given, out
from tests.support.cases import LITERT, case, check
from tests.support.layers import sliding
from tests.support.wheels import drive

needs_fma = pytest.mark.skipif("fma" not in choose_target().features, reason="no such form")
RNG = np.random.default_rng(0)
# Besides the usual ones: ties at every step, ratios over a half, and a dead channel.
RATIOS = [*2 ** RNG.uniform(-9, -7, 43), 2**-8, 0.25, 0.7, 3.3, 1e-9]


def compiles_to(each, function):
    interpreter = pytflite.Interpreter(model_content=write_model(each.built[0]), backend="jit")
    drive(interpreter, each.built[1])
    return any(function in key for key in interpreter._graph.backend.programs[0].routines)


def every_sum(op, ratios, biases, zero_point=-128, activation=Activation.NONE):
    """Each channel sums to every number from -2^16 up to 2^16, before its bias."""
    sums, channels = np.arange(-(2**16), 2**16), len(ratios)
    shares, ones = np.divmod(sums, 127)
    x = np.stack([ones, *((shares + i) // 5 for i in range(5))], axis=1)
    taps, axis, options = np.array([1, *[127] * 5]), 0, sliding(padding=1, activation=activation)
    if op == "CONV_2D":
        x, weights = x[None, :, None], np.broadcast_to(taps, (channels, 1, 1, 6))
    else:
        x = np.broadcast_to(x[None, :, :, None], (1, len(sums), 6, channels))
        weights, axis = np.broadcast_to(taps[:, None], (1, 1, 6, channels)), 3
        options["depth_multiplier"] = 1
    unit = np.float32(0.937)  # a quotient fills more bits of the mantissa than a float32 does
    scales = np.array(ratios, np.float32) * unit
    inputs = [
        given("int8", x, scale=1),
        const(weights, "int8", scale=scales, axis=axis),
        const(biases, "int32", scale=scales),
    ]
    output = out("int8", scale=unit, zero_point=zero_point)
    return case(op, inputs, output, wheels=LITERT, invokes=1, **options)


def centring(ratios):
    return np.minimum(np.rint(128 / np.array(ratios)), 2**24)


@needs_fma
@pytest.mark.parametrize(
    "op, ratios, ends",
    [
        ("CONV_2D", RATIOS, ()),
        ("CONV_2D", RATIOS[-11:], (-30, Activation.RELU)),
        ("DEPTHWISE_CONV_2D", RATIOS[-16:], ()),
    ],
)
def test_float_lines_step_where_the_integers_do(op, ratios, ends):
    each = every_sum(op, ratios, centring(ratios), *ends)
    assert compiles_to(each, "floor_of_line")
    check(each, ["jit"])


@needs_fma
def test_a_line_too_shallow_for_floats_stays_in_integers():
    ratios = [*RATIOS[:7], 1.1e-5]
    each = every_sum("CONV_2D", ratios, centring(ratios))
    assert not compiles_to(each, "floor_of_line")
    check(each, ["jit"])


def every_pair(op, type_, scales, zero_points, activation=Activation.NONE):
    lowest = np.iinfo(type_).min
    values = np.meshgrid(*[np.arange(lowest, lowest + 256)] * 2)
    a, b, result = (
        {"scale": scale, "zero_point": lowest + zero_point}
        for scale, zero_point in zip(scales, zero_points, strict=True)
    )
    inputs = [given(type_, values[0], **a), given(type_, values[1], **b)]
    options = {"wheels": LITERT, "invokes": 1, "fused_activation_function": activation}
    return case(op, inputs, out(type_, **result), **options)


@pytest.mark.parametrize("op, type_", [("ADD", "int8"), ("SUB", "int8"), ("ADD", "uint8")])
def test_a_sum_that_rounds_once_is_equal_for_every_pair(op, type_):
    rng = np.random.default_rng(1)
    cases = [
        every_pair(op, type_, rng.uniform(0.02, 0.09, 3), rng.integers(256, size=3), activation)
        for activation in (Activation.NONE, Activation.RELU, Activation.RELU6) * 2
    ]
    assert sum(compiles_to(each, "_plane") for each in cases) >= 3
    for each in cases:
        check(each, ["jit"])


def test_ties_that_go_away_from_zero_keep_their_roundings():
    each = every_pair("ADD", "int8", (0.5, 0.125, 1), (128, 128, 128))
    assert not compiles_to(each, "_plane")
    check(each, ["jit"])
