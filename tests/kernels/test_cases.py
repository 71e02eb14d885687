"""Runs every table in cases/: `CASES` against the wheels, and `REFUSALS` for their errors."""

import pytest

from pytflite.runtime.registry import REGISTRY
from tests.kernels.cases import collect
from tests.support.cases import check, check_refusal

CASES, REFUSALS = collect("CASES"), collect("REFUSALS")


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_case(case):
    check(case)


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
