"""A pass, or the blame of a layer, needs data that support it."""

import shutil

import numpy as np
import pytest

import pytflite
from pytflite import UsageError
from pytflite.commands.compare.pairing.first_sample import FirstSample
from pytflite.commands.compare.report.verdict import verdict
from pytflite.format.writer import write_model
from tests.commands.compare.examples import (
    FLOAT,
    IMAGES,
    INT8,
    MODELS,
    RANDOM,
    anonymous,
    compare,
    tensors_of,
    unary,
)
from tests.commands.compare.onnx_files import if_node, node, onnx_model
from tests.commands.debug.examples import doubling_loop
from tests.support.build import Net, const, out, rand
from tests.support.wheels import needs_wheel

X = np.random.default_rng(0).integers(-128, 128, (1, 8, 8, 1), np.int8)
PRINTED = {
    "unsigned bytes": lambda values: values.view(np.uint8),
    "unsigned bytes in a text file": lambda values: values.view(np.uint8).astype(float),
    "floats": lambda values: values.astype(np.float32),
    "%u": lambda values: values.astype(np.uint32),
}


def dump(rewrite=np.copy, key="t{}"):
    return {key.format(index): rewrite(values) for index, values in tensors_of(INT8, X).items()}


@pytest.mark.parametrize("rewrite", PRINTED.values(), ids=PRINTED)
def test_stored_integers_are_read_however_they_were_printed(rewrite):
    arrays = dump(rewrite) | {"t0": rewrite(X)}
    result = compare(arrays, INT8)
    assert (result.passed, len(result.layers), result.gate) == (True, 9, "integers must be equal")
    arrays["t15"] = rewrite(dump()["t15"] ^ np.int8(1))
    assert compare(arrays, INT8).first_divergence.op == "ADD"


def test_real_values_that_are_whole_stay_real():
    net = Net()
    y = net.op("QUANTIZE", [rand("float32", (1, 3))], out("int8", scale=0.5, zero_point=-100))
    x = np.float32([[0, 7, 100]])
    assert compare({"y": x}, write_model(net.model(y)), x).layers[0].error.max_difference == 0


def test_a_tensor_of_the_wrong_size_gives_no_verdict():
    arrays = dump()
    arrays["t13"] = np.append(arrays["t13"], 0)
    with pytest.raises(UsageError, match="'t13': it has 1,025 values, and tensor 13 has 1,024"):
        compare(arrays, INT8, X)
    assert compare(arrays, INT8, X, ignore="t13").passed


def test_a_dump_under_unknown_names_gives_no_verdict():
    with pytest.raises(UsageError, match="8 arrays could not be compared, against 1"):
        compare(dump(key="buffer{}"), INT8, X)
    assert compare(dump(key="buffer{}"), INT8, X, outputs_only=True).passed


def test_labels_and_weights_may_lie_beside_a_recording():
    result = compare({"t20": dump()["t20"], "label": [3], "t3": np.zeros(9)}, INT8, X)
    assert result.passed
    assert "2 arrays had no tensor to compare with: 'label', 't3'." in verdict(result)


def test_the_verdict_says_that_an_output_was_not_compared():
    assert "Outputs that were not compared: 'scores'." in verdict(
        compare({"t12": dump()["t12"]}, INT8, X)
    )


def test_empty_tensors_are_no_evidence():
    with pytest.raises(UsageError, match="every paired tensor is empty"):
        compare({"y": np.zeros(0)}, {"y": np.zeros(0)})


def test_mostly_unreadable_samples_give_no_verdict(tmp_path):
    shutil.copy(MODELS / "samples/one.png", tmp_path)
    (tmp_path / "a.png").touch()
    assert compare(FLOAT, INT8, tmp_path).coverage[0].unreadable_samples == 1
    (tmp_path / "b.png").touch()
    with pytest.raises(UsageError, match="only 1 of 3 files could be read"):
        compare(FLOAT, INT8, tmp_path)


@pytest.mark.parametrize("size", [1e-7, 1e-20, 1e20])
def test_the_float_gate_follows_the_size_of_the_values(size):
    y = np.float32([1, -2, 3]) * np.float32(size)
    assert compare({"y": y}, {"y": y * np.float32(1.00001)}).passed
    assert not compare({"y": y}, {"y": -y}).passed


@pytest.mark.parametrize("mask", [-1e9, -3.4e38, -np.inf])
def test_a_mask_does_not_hide_the_other_values(mask):
    for options in ({}, {"min_sqnr": 20}):
        assert compare({"y": [mask, 1, 2]}, {"y": [mask, 1, 2]}, **options).passed
        assert not compare({"y": [mask, 1, 2]}, {"y": [mask, 1, 3]}, **options).passed


@needs_wheel("onnx")
@pytest.mark.parametrize("order", [1, -1])
def test_onnx_nodes_behind_an_if_or_out_of_order_are_compared(tmp_path, order):
    nodes = [
        node("ReduceMax", ["w"], "top", keepdims=0),
        node("Cast", ["top"], "flag", to=9),
        node("Identity", ["x"], "same"),
        if_node("flag", "chosen", "same", [1, 6]),
        node("Exp", ["chosen"], "grown"),
        node("Tanh", ["grown"], "y"),
    ]
    model = onnx_model(nodes[::order], {"x": [1, 6]}, {"y": [1, 6]}, {"w": np.ones(1)})
    (path := tmp_path / "m.onnx").write_bytes(model)
    net = Net()
    grown = net.op("EXP", [rand("float32", (1, 6))], out("float32"))
    result = compare(path, write_model(net.model(net.op("TANH", [grown], out("float32")))), RANDOM)
    assert (result.passed, result.layers[-1].reference_name) == (True, "y")
    assert "If" in [item.op for item in result.unpaired]
    assert not compare(path, unary("TANH"), RANDOM).passed


@pytest.mark.parametrize("is_joined", [True, False])
def test_siblings_are_paired_without_trying_each_against_all(monkeypatch, is_joined):
    addends = np.random.default_rng(0).normal(size=(120, 1, 6)).astype(np.float32)

    def fan(step, error):
        net = Net()
        x = net.input(rand("float32", (1, 6)))
        sums = [
            net.op("ADD", [x, const(a * error, "float32")], out("float32")) for a in addends[::step]
        ]
        ends = [net.op("ADD_N", sums[::step], out("float32"))] if is_joined else sums[::step]
        return anonymous(write_model(net.model(*ends)))

    tried, line_up = [], FirstSample._line_up
    monkeypatch.setattr(FirstSample, "_line_up", lambda *args: tried.append(1) or line_up(*args))
    result = compare(fan(1, 1), fan(-1, 1.01), RANDOM, atol=1)
    assert (result.passed, result.unpaired) == (True, [])
    assert max(layer.error.max_difference for layer in result.layers[:120]) < 0.05
    assert len(tried) < 12 * len(addends)


def test_the_passes_of_a_loop_count_towards_the_memory_limit():
    model = write_model(doubling_loop())
    with pytflite.Limits(memory=50_000):
        assert compare(model, model, pytflite.Inputs([np.int32([5])], random=True)).passed
        with pytest.raises(pytflite.LimitError, match="keeping every pass of a loop"):
            compare(model, model, pytflite.Inputs([np.int32([100])], random=True))


def test_a_figure_that_fails_is_never_rounded_up_to_its_limit():
    result = compare({"y": [1.0]}, {"y": [1.1001]}, min_sqnr=20)
    assert result.first_divergence.problem == "the SQNR is 19.9 dB, below 20 dB"


def test_an_unknown_name_to_ignore_is_refused():
    with pytest.raises(UsageError, match="'stme' is no node"):
        compare(FLOAT, INT8, IMAGES, ignore="stme")
    with pytest.raises(UsageError, match="leaves nothing"):
        compare(FLOAT, INT8, IMAGES, ignore="*")
