"""Compiled float functions over the whole range of float32, against float64."""

import numpy as np
import pytest

from pytflite.format.writer import write_model
from pytflite.jit.native import targets
from tests.support.build import Net, given, out
from tests.support.cases import run_compiled

SPECIAL = [0, 1e-45, 0.5, 1, 1.5, 2, 2.5, 3, np.pi, 2**23 - 0.5, 2**24, 3.4e38, np.inf, np.nan]
SPECIAL = np.float32([*SPECIAL, *np.negative(SPECIAL)])
RNG = np.random.default_rng(0)
ANY_BITS = RNG.integers(0, 2**32, 2000, np.uint32).view(np.float32)
X = np.concatenate([SPECIAL, ANY_BITS, RNG.uniform(-30, 30, 2000).astype(np.float32)])
EXACT = {"FLOOR": np.floor, "CEIL": np.ceil, "ROUND": np.rint, "SIGN": np.sign}


@pytest.fixture(autouse=True, params=sorted({targets.available_targets()[0], "portable"}))
def _target(request, monkeypatch):
    monkeypatch.setenv(targets.TARGET_VARIABLE, request.param)


def compiled(op, *inputs):
    net = Net()
    y = net.op(op, [given("float32", x) for x in inputs], out("float32"))
    return run_compiled(write_model(net.model(y)), net.feeds(1))[0][0]


@np.errstate(all="ignore")
def true(function, *inputs):
    return function(*(x.astype(np.float64) for x in inputs)).astype(np.float32)


@pytest.mark.parametrize("op", EXACT)
def test_roundings_are_exact(op):
    np.testing.assert_array_equal(compiled(op, X), true(EXACT[op], X))


@pytest.mark.parametrize(("op", "function"), [("SIN", np.sin), ("COS", np.cos), ("LOG", np.log)])
def test_functions_are_right_to_a_few_units_in_the_last_place(op, function):
    np.testing.assert_allclose(compiled(op, X), true(function, X), rtol=4e-7)


def test_powers_follow_c():
    x = np.concatenate([SPECIAL, RNG.uniform(0, 30, 100).astype(np.float32)])[:, None]
    y = np.concatenate([SPECIAL, RNG.uniform(-20, 20, 100).astype(np.float32)])
    np.testing.assert_allclose(compiled("POW", x, y), true(np.power, x, y), rtol=1e-6, atol=1e-44)
