"""A new profile costs the JIT nothing: each rounding compiles wherever another does."""

import math
from collections import defaultdict
from dataclasses import replace
from operator import itemgetter

import pytest

from pytflite.format.enums import TensorType as T
from pytflite.format.writer import write_model
from pytflite.numerics.profile import PROFILES
from pytflite.numerics.rescale import Rounding
from tests.kernels.cases import collect
from tests.support.build import const, out, rand
from tests.support.cases import assert_same, case, run_compiled, run_ours

RESCALING = {
    *("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "PRELU", "RELU", "QUANTIZE", "MEAN", "SUM"),
    *("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV", "BATCH_MATMUL"),
    *("RESIZE_BILINEAR", "SOFTMAX"),
}


def largest_of_each_kind():
    """For each operator and type, the case with the largest input, as it has the most ties."""
    kinds = defaultdict(list)
    for each in collect("CASES").values():
        subgraph = each.built[0].subgraphs[0]
        is_usual = "litert" in each.wheels and "dead" not in each.name  # WIDE refuses huge ratios
        if is_usual and len(subgraph.operators) == 1 and subgraph.inputs:
            op, x = subgraph.operators[0].op, subgraph.tensors[subgraph.inputs[0]]
            if op in RESCALING and x.type in (T.INT8, T.INT16) and x.quantization:
                kinds[f"{op}-{x.type}"].append((min(math.prod(x.shape), 2000), each))
    return {kind: max(cases, key=itemgetter(0))[1] for kind, cases in kinds.items()}


# Doubling a size makes weights of one half, and so many ties among negative numbers.
DOUBLED = [rand("int8", (1, 6, 6, 8)), const([12, 12])]
CASES = largest_of_each_kind() | {
    "RESIZE_BILINEAR-ties": case("RESIZE_BILINEAR", DOUBLED, out("int8"))
}


def test_each_operator_that_rescales_has_a_case():
    assert {name.partition("-")[0] for name in CASES} == RESCALING


# XNNPACK's own roundings serve only 8-bit results, and the case tables hold them to that wheel.
@pytest.mark.parametrize("rounding", [Rounding.SINGLE, Rounding.WIDE, Rounding.FLOAT])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_rounding_is_compiled_and_gives_the_kernels_integers(case, rounding, monkeypatch):
    name = rounding.value  # which the cache goes by
    profile = replace(PROFILES["litert"], name=name, rounding=rounding, rounding_by_op={})
    monkeypatch.setitem(PROFILES, name, profile)
    content, feeds = write_model(case.built[0]), case.built[1]
    want = run_ours(content, feeds, numerics=name, backend="numpy")
    assert_same(run_compiled(content, feeds, numerics=name), want)
