"""`compare` quotes `check`'s table where a runtime's known fault meets the first divergence."""

import numpy as np
import pytest

from pytflite.format.enums import Activation
from tests.support.build import Net, const, out, rand
from tests.support.wheels import needs_wheel

FAULT = "with int32 values and a fused activation, TFLite Micro ignores the activation"


def adding(offset, factor=1):
    net = Net()
    x = net.op("MUL", [rand("int32", (3,)), const([factor] * 3)], out("int32", (3,)))
    relu = {"fused_activation_function": Activation.RELU}
    return net.model(net.op("ADD", [x, const([offset] * 3)], out("int32", (3,)), **relu))


@pytest.fixture
def sample(tmp_path):
    np.save(tmp_path / "x.npy", np.int32([-9, 0, 9]))
    return tmp_path / "x.npy"


@needs_wheel("micro")
def test_the_fault_of_a_wheel_is_named(cli, save, sample):
    model = save(adding(1))
    sides = model, f"{model}@native-micro", sample
    assert cli.json("compare", *sides, status=1)["native_fault"] == FAULT
    assert f"A known fault applies to this node: {FAULT}." in cli("compare", *sides).out


@pytest.mark.parametrize(
    ("other", "runtime", "fault"),
    [
        (adding(2), "@micro", FAULT),
        (adding(2), "@litert", None),
        (adding(2), "", None),
        (adding(1, factor=2), "@micro", None),
    ],
)
def test_only_a_fault_of_that_runtime_at_that_node(cli, save, sample, other, runtime, fault):
    sides = save(adding(1), "a.tflite"), f"{save(other, 'b.tflite')}{runtime}"
    assert cli.json("compare", *sides, sample, status=1)["native_fault"] == fault
