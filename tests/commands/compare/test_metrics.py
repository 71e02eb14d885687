import math

import numpy as np
import pytest

from pytflite import UsageError
from pytflite.commands.compare.measuring.histogram import Histogram
from pytflite.format.writer import write_model
from tests.commands.compare.examples import FLOAT, IMAGES, INT8, compare, plus, unary
from tests.support.build import Net, out, rand


def only_error(a, b, inputs=None, **options):
    (layer,) = compare(a, b, inputs, **options).layers
    return layer.error


def test_figures_worked_by_hand():
    net = Net()
    y = net.op("QUANTIZE", [rand("float32", (1, 4))], out("int8", scale=0.5, zero_point=100))
    x = np.array([[1, 2.2, -3, 20]], np.float32)  # stored as 1, 2, -3 and, clipped, 13.5
    error = only_error({"y": x}, write_model(net.model(y)), x)
    assert (error.values, error.differing, error.nans) == (4, 1, 0)
    assert (error.max_difference, error.max_steps, error.saturated_share) == (6.5, 13, 0.25)
    assert error.sqnr == pytest.approx(10 * math.log10(414.84 / 42.29))
    assert error.cosine == pytest.approx(284.4 / math.sqrt(414.84 * 196.25))
    assert error.rmse_over_scale == pytest.approx(math.sqrt(42.29 / 4) / 0.5)


def test_samples_add_up_as_one_long_tensor():
    x = np.random.default_rng(0).random((5, 3), np.float32)
    error = only_error(plus([[0, 0, 0]]), plus([[0, 0.5, 0]]), x)
    assert (error.values, error.differing) == (15, 5)
    assert error.sqnr == pytest.approx(10 * math.log10(np.square(x).sum() / 1.25))


@pytest.mark.parametrize(
    ("options", "passed"),
    [
        ({}, False),
        ({"atol": 0.49}, False),
        ({"atol": 0.5}, True),
        ({"rtol": 0.04}, False),
        ({"rtol": 0.05}, True),
        ({"atol": 0.25, "rtol": 0.025}, True),
        ({"min_sqnr": 26}, True),  # it is 10 log10(101 / 0.25) = 26.06
        ({"min_sqnr": 26.1}, False),
        ({"min_sqnr": 26, "atol": 0.1}, False),
    ],
)
def test_the_gate(options, passed):
    assert compare({"y": [1.0, 10.0]}, {"y": [1.0, 10.5]}, **options).passed is passed


def test_floats_may_round_and_integers_may_not():
    assert compare({"y": [1.0, 0.0]}, {"y": [1.00001, 0.00001]}).passed
    assert not compare({"y": [1.0, 0.0]}, {"y": [1.001, 0.0]}).passed
    assert only_error({"y": [2**60]}, {"y": [2**60 + 1]}).differing == 1
    assert not compare({"y": [2**60]}, {"y": [2**60 + 1]}).passed


@pytest.mark.parametrize("options", [{}, {"atol": 1e9}, {"min_sqnr": -100}])
def test_nans_never_pass(options):
    x = -np.ones((1, 6), np.float32)
    both = compare(unary("SQRT"), unary("SQRT"), x, **options)
    assert (both.passed, both.first_divergence.op) == (False, "SQRT")
    assert both.first_divergence.problem == "6 of 6 values are NaN on both sides"
    one = compare({"y": [1.0, 2.0]}, {"y": [1.0, np.nan]}, **options)
    assert "NaN on one side" in one.first_divergence.problem


def test_an_infinity_matches_only_itself():
    assert compare({"y": [-np.inf, 1]}, {"y": [-np.inf, 1]}).passed
    assert not compare({"y": [np.inf, 1]}, {"y": [1e30, 1]}, rtol=10).passed


@pytest.mark.parametrize(
    ("a", "same", "other"),
    [
        (["é", "b"], ["é".encode(), b"b"], ["é", "c"]),
        ([1 + 2j, 3j], [1 + 2j, 3j], [1 - 2j, 3j]),
        ([True, False], [True, False], [True, True]),
    ],
)
def test_other_types(a, same, other):
    assert compare({"y": a}, {"y": same}).passed
    result = compare({"y": a}, {"y": other})
    assert (result.passed, result.layers[0].error.differing) == (False, 1)


def test_an_explicit_sqnr_is_asked_of_every_layer():
    assert compare(FLOAT, INT8, IMAGES).passed
    assert compare(FLOAT, INT8, IMAGES * 0.9, min_sqnr=90).first_divergence.op == "input"


@pytest.mark.parametrize("options", [{"atol": -1}, {"rtol": math.nan}, {"min_sqnr": math.inf}])
def test_a_senseless_gate_is_refused(options):
    with pytest.raises(UsageError, match="must be finite"):
        compare(FLOAT, FLOAT, IMAGES, **options)


def test_a_histogram_that_widens_counts_as_one_made_at_once():
    rng, histogram = np.random.default_rng(0), Histogram(1, 0.01)
    parts = [rng.normal(0, spread, 500) for spread in (0.1, 1, 30)]
    for part in parts:
        histogram.add(np.append(part, [np.nan, np.inf]))
    centres, (counts,) = histogram.occupied()
    edges = np.append(centres, centres[-1] + histogram.width) - histogram.width / 2
    assert counts.tolist() == np.histogram(np.concatenate(parts), edges)[0].tolist()
    assert counts.sum() == 1500
