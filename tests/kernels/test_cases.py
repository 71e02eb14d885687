"""Runs every table in cases/: `CASES` against the wheels, and `REFUSALS` for their errors."""

import re

import pytest

from pytflite.format.writer import write_model
from pytflite.runtime.registry import REGISTRY
from tests.kernels.cases import collect
from tests.support.cases import assert_same, check, check_refusal, run_ours

CASES, REFUSALS = collect("CASES"), collect("REFUSALS")
# The default numerics must agree with LiteRT on every other case.
WRONG_IN_LITERT = re.compile(
    r"""(LOGISTIC|TANH|CONV_2D|BATCH_MATMUL)-.*-wraps$ | ^MUL-.*-dead\d+$ | ^NEG-int(8|16)
    | ^LSTM-.*(-narrow|\[37,7\])$ | ^REDUCE_PROD-int16\[2,3,2,19\] | ^(MEAN|SUM)-int8\[2,0,3\]
    | ^MAX_POOL_2D-float32\[1,2,2,1\] | ^M(AX|IN)IMUM-float32\[7,1\] | ^REDUCE_M.*-not-finite$""",
    re.VERBOSE,
)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_case(case):
    check(case)
    for numerics, want in case.answers:
        if numerics == "litert" and not WRONG_IN_LITERT.search(case.name):
            assert_same(run_ours(write_model(case.built[0]), case.built[1], backend="numpy"), want)


@pytest.mark.parametrize("refusal", REFUSALS.values(), ids=REFUSALS)
def test_refusal(refusal, backend):
    check_refusal(refusal, backend)


def test_every_operator_has_a_case_for_each_type_that_it_claims():
    covered = set()
    for case in CASES.values():
        for subgraph in case.built[0].subgraphs:
            for operator in subgraph.operators:
                covered.add((operator.op, None))
                position = REGISTRY[operator.op].kernel.data_input
                for index in operator.inputs[position : position + 1]:
                    covered.add((operator.op, subgraph.tensors[index].type))
    claimed = {
        (op, type_)
        for op, registration in REGISTRY.items()
        for type_ in registration.kernel.types or [None]
    }
    assert sorted(f"{op} {type_}" for op, type_ in claimed - covered) == []
