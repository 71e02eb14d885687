"""RESHAPE after its input has been resized."""

import numpy as np
import pytest

import pytflite
from pytflite.format.writer import write_model
from tests.support.build import Net, const, out, rand
from tests.support.cases import assert_same, run_ours

BATCH_OF_THREE = np.arange(18, dtype=np.float32).reshape(3, 2, 3)


def flatten(*shape, **options):
    net = Net()
    output = net.op("RESHAPE", [rand("float32", (1, 2, 3)), *shape], out("float32"), **options)
    return write_model(net.model(output))


def test_a_minus_one_follows_the_resize(backend):
    results = run_ours(flatten(const([-1, 6])), [[BATCH_OF_THREE]], backend=backend)
    assert_same(results, [[BATCH_OF_THREE.reshape(3, 6)]])


@pytest.mark.parametrize(
    ("content", "constant"),
    [
        (flatten(const([1, 6])), r"the constant tensor 1 't1' int32\[2\]"),
        (flatten(new_shape=(1, 6)), "the option new_shape"),
    ],
    ids=["input", "option"],
)
def test_a_shape_that_no_longer_fits_names_the_constant(content, constant):
    with pytest.raises(pytflite.Error, match=rf"{constant} pins it .* \[1, 2, 3\]"):
        run_ours(content, [[BATCH_OF_THREE]])


def test_a_shape_that_never_fitted_does_not_blame_a_resize():
    with pytest.raises(pytflite.Error, match="does not fit") as raised:
        run_ours(flatten(const([1, 7])), [[BATCH_OF_THREE]])
    assert "resized" not in str(raised.value)
