import shutil
import sys

import numpy as np
import pytest

import pytflite
from pytflite import ModelError, UsageError
from pytflite.format.writer import write_model
from tests.commands.compare.examples import (
    FLOAT,
    IMAGES,
    INT8,
    KERAS,
    RANDOM,
    compare,
    scrambled,
    unary,
)
from tests.commands.compare.onnx_files import digits_onnx, node, onnx_model
from tests.support.build import Net, out, rand
from tests.support.wheels import needs_wheel, run_wheel


@pytest.mark.parametrize(
    "runtime",
    [
        pytest.param("litert", marks=needs_wheel("litert")),
        pytest.param("micro", marks=needs_wheel("micro")),
    ],
)
def test_a_wheel_gives_every_layer(runtime):
    result = compare(f"{INT8}@{runtime}", f"{INT8}@native-{runtime}", IMAGES)
    assert (result.passed, len(result.layers), result.unpaired) == (True, 9, [])


@needs_wheel("litert")
def test_xnnpack_gives_every_layer_and_its_own_outputs():
    x = np.random.default_rng(0).integers(-128, 128, (8, 1, 8, 8, 1), np.int8)
    default = [scores for (scores,) in run_wheel("litert-default", INT8.read_bytes(), x[:, None])]
    assert compare({"scores": default}, f"{INT8}@native-xnnpack", x).passed
    result = compare(INT8, f"{INT8}@native-xnnpack", x, min_sqnr=25)
    assert (result.passed, len(result.layers)) == (True, 9)
    assert any(layer.error.differing for layer in result.layers)  # unlike the reference kernels


@needs_wheel("litert")
def test_a_crash_is_a_result(tmp_path):
    net = Net()  # the wheel aborts once a row's exponentials sum to 512
    y = net.op(
        "SOFTMAX", [rand("int8", (1, 600))], out("int8", scale=1 / 256, zero_point=-128), beta=1
    )
    (path := tmp_path / "m.tflite").write_bytes(write_model(net.model(y)))
    x = np.full((2, 600), -128, np.int8)
    x[0, 0] = 127
    result = compare(path, f"{path}@native-litert", x)
    assert (result.passed, result.samples, len(result.layers)) == (False, 1, 1)
    assert (result.failure.crashed, result.failure.sample) == (True, 1)
    assert "native-litert crashed (signal 6" in result.failure.message


@needs_wheel("micro")
def test_a_refusal_is_a_result_in_the_wheels_words(tmp_path):
    (path := tmp_path / "m.tflite").write_bytes(unary("SIGN"))
    failure = compare(path, f"{path}@native-micro", RANDOM).failure
    assert not failure.crashed
    assert "SIGN" in failure.message


@needs_wheel("litert")
def test_a_native_subject_gets_own_errors_against_float(tmp_path):
    (path := tmp_path / "m.tflite").write_bytes(scrambled(INT8, 2))
    assert compare(FLOAT, f"{path}@native-litert", IMAGES).worst[0].node == 2


@needs_wheel("litert")
@pytest.mark.parametrize(
    ("name", "signature"),
    [("zoo/wake_word_precise_while", None), ("ops/multi_signatures", "sub")],
)
def test_loops_and_signatures_under_the_wheel(corpus, name, signature):
    model = corpus / f"{name}.tflite"
    assert compare(model, f"{model}@native-litert", RANDOM, signature=signature).passed


def test_a_missing_wheel_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tflite_micro", None)
    with pytest.raises(UsageError, match='"native" extra'):
        compare(INT8, f"{INT8}@native-micro", RANDOM)


def test_a_trace_brings_its_inputs(tmp_path):
    def trace(model, name):
        inputs = pytflite.Inputs([IMAGES[0]])
        return pytflite.trace(model, inputs, output=tmp_path / name, backend="numpy")

    good, bad, real = (
        trace(INT8, "a.npz"),
        trace(scrambled(INT8, 5), "b.npz"),
        trace(FLOAT, "c.npz"),
    )
    assert compare(good.path, INT8).passed
    assert compare(INT8, good, RANDOM).passed
    assert compare(real, INT8).passed
    assert compare(FLOAT, good).passed
    assert compare(FLOAT, INT8, real.path).passed
    assert compare(good, bad).first_divergence.node == 5
    assert compare(real, scrambled(INT8, 2)).worst[0].node == 2
    assert compare(good, INT8, IMAGES[1]).first_divergence.op == "input"
    with pytest.raises(UsageError, match="holds one sample, and 4 are given"):
        compare(good, INT8, IMAGES)
    with pytest.raises(UsageError, match="take no inputs"):
        compare(good, bad, IMAGES[0])


def test_keras_outputs_bring_their_inputs():
    result = compare(KERAS, FLOAT)
    assert (result.passed, result.samples, result.layers[0].paired_by) == (True, 32, "signature")
    assert compare(INT8, KERAS, samples=5).samples == 5
    assert not compare(KERAS, scrambled(FLOAT, 7), samples=2).passed


def test_inputs_under_other_names_are_found_by_shape():
    x = np.random.default_rng(0).normal(size=(3, 6)).astype(np.float32)
    assert compare({"y": abs(x), "x": x}, unary("ABS")).passed
    with pytest.raises(UsageError, match="could be the input"):
        compare({"p": abs(x), "q": x}, unary("ABS"))
    with pytest.raises(UsageError, match="nothing is given"):
        compare({"y": abs(x)}, unary("ABS"))


def test_an_extracts_arrays_are_a_side(tmp_path):
    part = pytflite.extract(INT8, RANDOM, nodes=slice(2, 4), output=tmp_path / "part.tflite")
    assert compare(part.arrays, part.model).passed
    assert len(compare(part.arrays, INT8, RANDOM).layers) == 3


@needs_wheel("onnx")
@pytest.mark.parametrize("has_external_data", [False, True])
def test_onnx_layers_are_paired_across_layouts_and_fusions(tmp_path, has_external_data):
    external = tmp_path / "weights.bin" if has_external_data else None
    (path := tmp_path / "m.onnx").write_bytes(digits_onnx(external))
    result = compare(path, FLOAT, IMAGES)
    assert result.passed
    partners = " ".join(layer.reference_name for layer in result.layers)
    assert partners == "r0 r1 c2 sum pooled r5 dense probabilities"
    assert result.layers[0].rearranged == "transposed from NCHW to NHWC"


@needs_wheel("onnx")
@pytest.mark.parametrize("source", [FLOAT, INT8])
@pytest.mark.parametrize("at", [1, 5, 7])
def test_a_fault_is_located_against_onnx(tmp_path, source, at):
    (path := tmp_path / "m.onnx").write_bytes(digits_onnx())
    result = compare(scrambled(source, at), path, IMAGES)
    assert (result.first_divergence.node, result.worst[0].node) == (at, at)


@needs_wheel("onnx")
def test_onnx_takes_its_input_channels_first(tmp_path):
    ends = {"x": [1, 3, "h", "w"]}, {"y": [1, 3, "h", "w"]}
    (path := tmp_path / "m.onnx").write_bytes(onnx_model([node("Exp", ["x"], "y")], *ends))
    first = compare(path, unary("EXP", shape=(1, 4, 5, 3)), RANDOM).first_divergence
    assert first.problem == "it matches only when transposed from NCHW to NHWC"


@pytest.mark.parametrize(
    "name", [pytest.param("m.onnx", marks=needs_wheel("onnx")), "m.npz", "m.npy", "m.tflite"]
)
def test_a_damaged_or_missing_file_is_named(tmp_path, name):
    with pytest.raises(pytflite.Error, match=name):
        compare(tmp_path / name, FLOAT, RANDOM)
    (tmp_path / name).write_text("something else")
    with pytest.raises(pytflite.Error, match=name):
        compare(FLOAT, tmp_path / name, RANDOM)


def test_paths_may_hold_an_at_sign(tmp_path):
    (folder := tmp_path / "café @ v=2").mkdir()
    plain, odd = (shutil.copy(INT8, folder / name) for name in ("m@2x.tflite", "m@micro"))
    result = compare(odd, f"{plain}@micro", RANDOM, min_sqnr=0)
    assert (result.reference, result.subject) == (f"{odd}@default", f"{plain}@micro")
    with pytest.raises(
        UsageError, match=r"no runtime 'tflm': use one of default, litert, .*micro.*, native"
    ):
        compare(plain, f"{plain}@tflm", RANDOM)
    with pytest.raises(ModelError, match="could not open"):
        compare(plain, folder / "absent@2x.tflite", RANDOM)
    with pytest.raises(UsageError, match=r"runs a \.tflite model"):
        compare(plain, f"{KERAS}@micro")
