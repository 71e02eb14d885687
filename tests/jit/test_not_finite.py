"""The back ends agree on which results are NaN or infinite, when an input holds such a value."""

import numpy as np
import pytest

from pytflite.format.writer import write_model
from pytflite.jit.lower.dispatch import has_lowering
from pytflite.runtime.registry import REGISTRY
from tests.kernels.cases import collect
from tests.support.cases import assert_same, run_ours

STRANGE = (np.nan, -np.nan, np.inf, -np.inf)


def kind_of(case):
    """What sets a case of one node apart for the compiler, or None if it takes no float32."""
    graph = case.built[0].subgraphs[0]
    if len(graph.operators) != 1 or not any(is_real(x) for x in case.built[1][0]):
        return None
    (operator,) = graph.operators
    if not has_lowering(REGISTRY[operator.op].kernel):
        return None
    operands = [*operator.inputs[:2], operator.outputs[0]]
    types = tuple(graph.tensors[index].type for index in operands)
    return operator.op, types, operator.options.get("asymmetric_quantize_inputs")


def is_real(array):
    return array.dtype == np.float32 and array.size > 0


def spoilt_feeds(feed):
    """The feed with one strange value in one of its first inputs: at its start, middle or end."""
    for position in [i for i, array in enumerate(feed) if is_real(array)][:2]:
        size = feed[position].size
        for value in STRANGE:
            for at in {0, size // 2, size - 1}:
                spoilt = [array.copy() for array in feed]
                spoilt[position].flat[at] = value
                yield spoilt


def blurred(results):
    """Whether a bin of a spectrum is infinite or NaN depends on the order of its sums."""
    return [
        [np.where(np.isfinite(y), y, np.nan) if y.dtype.kind == "c" else y for y in ys]
        for ys in results
    ]


def one_of_each_kind(cases):
    """But every transposed convolution, whose geometry decides how far a NaN can spread."""
    kinds = {name: kind for name, case in cases.items() if (kind := kind_of(case))}
    chosen = {(kind, kind[0] == "TRANSPOSE_CONV" and name): name for name, kind in kinds.items()}
    return {name: cases[name] for name in chosen.values()}


CASES = one_of_each_kind(collect("CASES"))


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_back_ends_agree_on_nan_and_infinity(case):
    content, feeds = write_model(case.built[0]), list(spoilt_feeds(case.built[1][0]))
    numerics = "micro" if case.wheels == ("micro",) else "litert"
    got, want = (run_ours(content, feeds, backend=b, numerics=numerics) for b in ("jit", "numpy"))
    assert_same(blurred(got), blurred(want))
