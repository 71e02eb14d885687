import json
import logging
import shutil
from dataclasses import replace

import numpy as np
import pytest

from pytflite import Inputs, UsageError
from pytflite.format.writer import write_model
from tests.commands.compare.examples import (
    FLOAT,
    IMAGES,
    INT8,
    MODELS,
    RANDOM,
    compare,
    unary,
)
from tests.support.build import Net, out, rand

SEVEN, TWO = MODELS / "samples/seven.png", MODELS / "samples/two.png"


def difference(names):
    net = Net()
    a, b = (net.input(rand("float32", (1, 3))) for _ in range(2))
    y = net.op("SUB", [a, b], out("float32"))
    net.tensors[a], net.tensors[b] = (
        replace(net.tensors[i], name=n) for i, n in ((a, "a"), (b, "b"))
    )
    net.inputs = {{"a": a, "b": b}[name]: None for name in names}
    return write_model(net.model(y))


@pytest.mark.parametrize(
    ("inputs", "count"),
    [
        (IMAGES, 4),
        (IMAGES[0], 1),
        (IMAGES[..., 0], 4),
        (IMAGES.transpose(0, 3, 1, 2), 4),
        (list(IMAGES), 4),
        ({"image": IMAGES}, 4),
        (({"image": image} for image in IMAGES), 4),
        ([[image] for image in IMAGES], 4),
        (SEVEN, 1),
        ([SEVEN, TWO], 2),
        (Inputs([SEVEN], std=255), 1),
        (MODELS / "samples", 10),
    ],
)
def test_forms_of_inputs(inputs, count):
    result = compare(FLOAT, INT8, inputs)
    assert (result.passed, result.samples) == (True, count)


def test_random_samples_differ_and_follow_the_seed():
    def largest(seed, samples):
        inputs = Inputs(random=True, seed=seed)
        result = compare(unary("ABS"), unary("NEG"), inputs, samples=samples)
        return result.layers[0].error.max_difference

    singles = [largest(seed, 1) for seed in (3, 4, 5)]
    assert len(set(singles)) == 3
    assert largest(3, 3) == max(singles)


def test_an_image_is_scaled_alike_for_both_sides():
    """By itself, the float model would get 0 to 1, and the int8 one 0 to 255."""

    def model(type_, **quantization):
        net = Net()
        x = rand(type_, (1, 8, 8, 1), **quantization)
        return write_model(net.model(net.op("RELU", [x], out(type_, **quantization))))

    result = compare(model("float32"), model("int8", scale=1, zero_point=-128), SEVEN)
    assert [layer.error.max_difference for layer in result.layers] == [0]


def test_inputs_are_paired_by_name_before_order():
    assert compare(difference("ab"), difference("ba"), RANDOM).passed


def test_an_input_given_once_serves_every_sample(tmp_path):
    a, b = np.arange(12, dtype=np.float32).reshape(4, 3), np.ones((1, 3), np.float32)
    np.savez(tmp_path / "in.npz", b=b, a=a)
    (tmp_path / "in.json").write_text(json.dumps({"b": b.tolist(), "a": a.tolist(), "by": None}))
    for inputs in ([a, b], {"b": b, "a": a}, tmp_path / "in.npz", tmp_path / "in.json"):
        assert compare({"y": a - b}, difference("ab"), inputs).passed
    with pytest.raises(UsageError, match="different numbers of samples"):
        compare({"y": a}, difference("ab"), [a, a[:2]])


def test_a_folders_strays_are_named_and_conversions_stated_once(tmp_path, caplog):
    for name in ("b.png", "c.png"):
        shutil.copy(SEVEN, tmp_path / name)
    for name in ("a.txt", ".DS_Store"):
        (tmp_path / name).write_text("no image")
    with caplog.at_level(logging.INFO, "pytflite"):
        assert compare(FLOAT, INT8, tmp_path).samples == 2
    assert (caplog.text.count("a.txt"), caplog.text.count("DS_Store")) == (1, 0)
    assert caplog.text.count("128 taken from each pixel") == 1


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (None, "nothing is given"),
        ([], "is empty"),
        (7, "inputs must be"),
        ({"picture": IMAGES}, "there is no input 'picture'"),
        (np.zeros((2, 5)), r"has the shape \[2, 5\]"),
        (IMAGES[:0], r"has the shape \[0, 8, 8, 1\]"),
        (MODELS / "README.md", "README.md"),
    ],
)
def test_wrong_inputs(inputs, message):
    with pytest.raises(UsageError, match=message):
        compare(FLOAT, INT8, inputs)


def test_models_of_other_inputs_are_refused():
    with pytest.raises(UsageError, match="take different inputs"):
        compare(difference("ab"), unary("ABS"), RANDOM)
    with pytest.raises(UsageError, match="has the shape"):
        compare(FLOAT, unary("ABS"), RANDOM)
