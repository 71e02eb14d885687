"""Holds the xnnpack profile to LiteRT as it runs with no options."""

import re

import pytest

from pytflite.format.reader import load_model
from pytflite.format.writer import write_model
from pytflite.numerics.xnnpack_delegate import reasons_to_leave
from tests.kernels.cases import collect
from tests.support.cases import assert_same, run_compiled, run_ours, with_inferred_shapes
from tests.support.drawn_nodes import KINDS, drawn
from tests.support.wheels import XNNPACK, in_child, needs_wheel, run_with_delegate

pytestmark = needs_wheel("litert-default")

# Patterns for the names of cases. On these the wheel gives no one answer, so they are not run.
UNREPEATABLE = {
    r"FULLY_CONNECTED-shuffled|variables\.\d+-growing": "it corrupts its memory",
    r"fused_activation\.\d+-.*-(NONE|RELU)$|(ADD|MUL)-float16.*-extremes-RELU|-not-finite"
    r"|(MAXIMUM|MINIMUM)-float32\[7,1\]": "a NaN gives the operand that the instruction prefers",
    r"(EXP|LOG|RSQRT)-float32\[7\]": "each processor's polynomial has its own limits",
}
# On these it fails, or is not followed. Each must still be so.
WRONG = {
    r"REDUCE_M..-float32\[2,0,3\]": "the extreme of nothing is infinite, and not the largest float",
    r"DENSIFY": "it fails if weights that it expands are an output",
    r"DEQUANTIZE-float16.*-constant": "the same",
    r"BATCH_MATMUL-float32.*-int8.*-varying": "it gives zeros",
    r"RESHAPE.*int32\[1,1\]-options-win": "it reads a shape that LiteRT's kernel ignores",
    r"(SUM|REDUCE_(MAX|MIN|PROD))-bool": "it refuses them",
    r"LOGISTIC-bfloat16": "it rounds each step to bfloat16",
}


def matches(name, patterns):
    return any(re.search(pattern, name) for pattern in patterns)


CASES = {
    name: case
    for name, case in collect("CASES").items()
    if any(wheel.startswith("litert") for wheel in case.wheels) and not matches(name, UNREPEATABLE)
}


def check(content, feeds, compiled=False):
    want, is_delegated = in_child(run_with_delegate, content, feeds)
    assert_same(run_ours(content, feeds, numerics=XNNPACK, backend="numpy"), want)
    if compiled:
        assert_same(run_compiled(content, feeds, numerics=XNNPACK), want)
    assert is_delegated == (None in reasons_to_leave(load_model(content).subgraphs[0]))


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    """On NumPy, as the drawn nodes cover each compiled form for far less compiling."""
    model, feeds = CASES[name].built
    content = write_model(with_inferred_shapes(model, "litert"))
    if matches(name, WRONG):
        with pytest.raises((AssertionError, RuntimeError, ValueError)):
            check(content, feeds)
    else:
        check(content, feeds)


@pytest.mark.parametrize("kind", KINDS)
def test_drawn_nodes(kind):
    for seed in range(5):
        check(*drawn(kind, seed), compiled=seed == 0)


@pytest.mark.parametrize(
    "kind", [k for k in KINDS if re.match("SOFTMAX|HARD|MUL-u|reduction-i", k)]
)
def test_the_back_ends_agree_on_arm64s_formulas(kind):
    """`tools/test_on_arm.py` holds them to the wheel for that processor."""
    content, feeds = drawn(kind, 1)
    want = run_ours(content, feeds, numerics="xnnpack-arm64", backend="numpy")
    assert_same(run_compiled(content, feeds, numerics="xnnpack-arm64"), want)
