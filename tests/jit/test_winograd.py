"""Convolutions that are large enough for Winograd's method give what a direct sum does."""

from dataclasses import replace

import numpy as np
import pytest

from pytflite.format.enums import Activation, Padding
from pytflite.format.writer import write_model
from pytflite.jit import backend
from pytflite.jit.native import targets
from tests.jit.guards import guard
from tests.support.build import const, rand
from tests.support.cases import LITERT, assert_same, case, check, compiled_program, run_ours
from tests.support.layers import activations, dilated, layer, sliding

BEST = targets.TARGETS[targets.available_targets()[0]]
# Without the products of bytes or of many words, which leave less for the method to save.
TARGET = BEST if BEST.name == "avx2" else targets.TARGETS["portable"]


@pytest.fixture(autouse=True)
def target(monkeypatch):
    monkeypatch.setattr(backend, "choose_target", lambda: TARGET)


def conv(format_, x, weights, **options):
    return case("CONV_2D", *layer(format_, x, weights), wheels=LITERT, **sliding(**options))


def uses_winograd(each):
    return "FromPoints" in str(compiled_program(write_model(each.built[0]), each.built[1][0]))


GEOMETRIES = [
    ((2, 7, 6, 21), (27, 3, 3, 21), {"activation": Activation.RELU6}),
    ((1, 11, 9, 32), (40, 3, 3, 32), {"padding": Padding.VALID}),
    ((1, 10, 13, 24), (32, 3, 5, 24), {"stride": (1, 2)}),
    ((1, 8, 7, 33), (34, 3, 2, 33), dilated(1, 2)),
]
CASES = [
    conv(format_, x, weights, **options)
    for format_ in ("float32", "int8", "uint8", "hybrid")
    for x, weights, options in GEOMETRIES[: 4 if format_ in ("float32", "int8") else 1]
]


@pytest.mark.parametrize("each", CASES, ids=lambda each: each.name)
def test_it_gives_the_wheels_results_between_guard_pages(each, monkeypatch):
    assert uses_winograd(each)
    for side in ("before", "after"):
        with monkeypatch.context() as patch:
            guard(patch, side)
            check(each, ["jit"])


@pytest.mark.parametrize("inputs, is_used", [(917, True), (1900, False)])
def test_the_largest_sums_are_exact(inputs, is_used):
    x = rand("int8", (1, 4, 12, inputs), scale=1, zero_point=0, low=-128, high=-126)
    signs = np.where(np.arange(16) % 2, 127, -127)[:, None, None, None]
    weights = const(np.broadcast_to(signs, (16, 3, 3, inputs)), "int8", scale=1, zero_point=0)
    output = activations("int8", scale=1500 * inputs)
    bias = const(np.zeros(16), "int32", scale=1, zero_point=0)
    each = case("CONV_2D", [x, weights, bias], output, wheels=LITERT, invokes=1, **sliding())
    assert uses_winograd(each) == is_used
    check(each, ["jit"])


def test_16_bit_inputs_are_summed_directly():
    each = replace(conv("int16", *GEOMETRIES[0][:2]), invokes=1)
    assert not uses_winograd(each)
    check(each, ["jit"])


@pytest.mark.parametrize("each", CASES[:2], ids=lambda each: each.name)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 3e38, 1e9, -1e5])
def test_a_value_that_would_spoil_its_band_reaches_only_its_own_outputs(each, value):
    (x,), feeds = each.built[1][0], []
    for row in range(x.shape[1]):
        feeds.append([spoilt := x.copy()])
        spoilt[0, row, 3, 5] = value
    content = write_model(each.built[0])
    assert_same(*(run_ours(content, feeds, backend=name) for name in ("jit", "numpy")))
