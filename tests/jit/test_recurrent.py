"""Compiled integer cells under each profile. The case tables hold the wheels' own to the wheels."""

from dataclasses import replace

import pytest

from pytflite.format.writer import write_model
from pytflite.numerics.profile import PROFILES
from tests.kernels.cases.recurrent import lstm, rnn
from tests.support.cases import MICRO, assert_same, check, run_compiled, run_ours
from tests.support.recurrent import lstm_case, lstm_tensors


def with_huge_scales():
    inputs, *rest = lstm_tensors("int8", (2, 5, 7), **lstm.FORMS[-1])
    for position in (2, 7, 10, 16, 21):
        inputs[position] = replace(inputs[position], scale=inputs[position].scale * 3e5)
    return lstm_case(lstm.SEQUENCE, inputs, *rest, note="huge")


CASES = [
    lstm.one_way(lstm.SEQUENCE, "int8", lstm.FORMS[-1], **lstm.CLIPS),
    lstm.one_way(lstm.SEQUENCE, "int8", fused_activation_function=1),
    lstm.one_way(lstm.SEQUENCE, "int16"),
    lstm.saturating(),
    with_huge_scales(),
    rnn.svdf("int8", {"state_type": "int16", "state_zero_point": 900}),
    rnn.svdf("int8", {"state_type": "int8", "state_zero_point": 30}),
]


@pytest.mark.parametrize("numerics", [None, *(p for p in PROFILES if p not in ("litert", "micro"))])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_integers_are_those_of_numpy(case, numerics):
    content, feeds = write_model(case.built[0]), case.built[1]
    want = run_ours(content, feeds, backend="numpy", numerics=numerics)
    assert_same(run_compiled(content, feeds, numerics=numerics), want)


def test_sums_of_int16_may_pass_32_bits():
    inputs, *rest = lstm_tensors("int16", (1, 2, 1100))
    inputs[0] = replace(inputs[0], low=32000, scale=inputs[0].scale / 3000)
    inputs[1:5] = [replace(spec, low=100) for spec in inputs[1:5]]
    check(lstm_case(lstm.SEQUENCE, inputs, *rest, wheels=MICRO), ["jit"])
