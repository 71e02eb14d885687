"""Integer products with a scale for each column, which neither wheel computes."""

import numpy as np
import pytest

from pytflite.format.writer import write_model
from tests.support.build import const, out, rand
from tests.support.cases import assert_same, case, check, run_ours

RATIOS = np.array([1, 2, 3])


def scaled_columns(type_):
    """These scales make every result a whole number."""
    x = rand(type_, (2, 3, 4), scale=0.5, low=-3, high=3)
    y = rand("int8", (4, 3), scale=RATIOS / 2, axis=1, low=-3, high=3)
    return x, y, out(type_, scale=0.25)


@pytest.mark.parametrize("type_", ["int8", "int16"])
def test_the_zeros_of_litert_come_with_a_warning(type_):
    x, y, output = scaled_columns(type_)
    wheels = ("litert", "litert-default")
    with pytest.warns(UserWarning, match="a scale for each column"):
        check(case("BATCH_MATMUL", [x, const(y)], output, wheels=wheels))


@pytest.mark.parametrize("type_", ["int8", "int16"])
def test_the_micro_profile_gives_the_true_products(type_, backend):
    x, y, output = scaled_columns(type_)
    model, feeds = case("BATCH_MATMUL", [x, y], output).built
    got = run_ours(write_model(model), feeds, numerics="micro", backend=backend)
    assert_same(got, [[(a @ b * RATIOS).astype(type_)] for a, b in feeds])
