from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pytflite
from pytflite import Inputs
from pytflite.format.records import TensorCard
from pytflite.format.writer import write_model
from pytflite.inputs.load import load_sample
from pytflite.inputs.ports import ports_of
from pytflite.inputs.samples import list_samples
from pytflite.runtime.tensor import Tensor
from tests.support.build import Net, const, out, rand

SHAPE = (1, 1, 1, 3)
FLOAT = rand("float32", SHAPE)
INT8 = rand("int8", SHAPE, scale=2, zero_point=-128)


def scaled(mean, std):
    return rand("float32", SHAPE, record_fields={"card": TensorCard(mean=(mean,), std=(std,))})


def pixel(name="a.png", colour=(0, 10, 200)):
    Image.new("RGB", (1, 1), colour).save(name)
    return name


def values(specs, source, may_differ=False, **options):
    tensors = [Tensor(0, spec.record("x", np.random.default_rng(0))) for spec in specs]
    ports = ports_of(*({"x": tensor} for tensor in tensors))
    [sample] = list_samples(Inputs([source], **options), ports)
    loaded = load_sample(sample, ports, may_differ=may_differ)
    return [loaded[tensor].values.ravel().tolist() for tensor in tensors]


@pytest.mark.parametrize("may_differ", [False, True])
def test_a_float_twin_gets_what_the_quantised_pixels_stand_for(may_differ):
    assert values([INT8, FLOAT], pixel(), may_differ) == [[-128, -118, 72], [0, 20, 400]]


def test_floats_in_a_folder_reach_the_float_model_unrounded():
    Path("set").mkdir()
    np.save("set/a.npy", np.float32([0.5, 2.5, 4]))
    assert values([INT8, FLOAT], "set") == [[-128, -127, -126], [0.5, 2.5, 4]]


def test_raw_values_are_the_quantised_models_even_as_floats():
    stored = np.float32([-128, -127, 0])
    assert values([INT8, FLOAT], stored, raw=True) == [[-128, -127, 0], [0, 2, 256]]


@pytest.mark.parametrize(
    ("specs", "expected"),
    [
        ([INT8, rand("uint8", (1, 1, 2, 3), scale=1, zero_point=0)], [0, 10, 200] * 2),
        ([INT8, rand("uint8", SHAPE, scale=0.5, zero_point=128)], [0, 10, 200]),
        ([FLOAT, rand("uint8", SHAPE)], [0, 10, 200]),
        ([scaled(0, 1), scaled(10, 2)], [-5, 0, 95]),
    ],
)
def test_different_networks_each_get_the_image_as_they_would_alone(specs, expected):
    assert values(specs, pixel(), may_differ=True)[1] == expected
    assert values(specs[::-1], pixel(), may_differ=True)[0] == expected


def test_real_values_are_quantised_only_once_for_each_network():
    int16 = rand("int16", SHAPE, scale=0.5, zero_point=0)
    real = np.float32([0.5, 2.5, 600])
    assert values([int16, INT8], real, may_differ=True) == [[1, 5, 1200], [-128, -127, 127]]


def test_eval_finds_no_drop_from_a_float_twin():
    """Class 0 wins on pixels of 0 to 255, and the bias of class 1 on pixels of 0 to 1."""

    pixels = rand("int8", SHAPE, scale=1, zero_point=-128)

    def model(spec):
        net = Net()
        x = net.op("DEQUANTIZE", [spec], out("float32")) if spec is pixels else spec
        return write_model(
            net.model(net.op("ADD", [x, const([0, 5, 0], "float32")], out("float32")))
        )

    Path("set/0").mkdir(parents=True)
    pixel("set/0/a.png", (200, 0, 0))
    result = pytflite.evaluate(model(pixels), "set", against=model(FLOAT), backend="numpy")
    assert (result.accuracy.top1, result.against.accuracy.top1) == (1, 1)
