"""Why a layer is bad, and which runtime gave a recording."""

import math
from dataclasses import replace

import numpy as np
import pytest

from pytflite.commands.compare.report.verdict import reasons, verdict
from pytflite.commands.compare.sides.open_sides import Sides
from pytflite.format.reader import load_model
from pytflite.format.records import Signature
from pytflite.format.writer import write_model
from pytflite.interpreter.options import run_options
from tests.commands.compare.examples import FLOAT, IMAGES, INT8, RANDOM, compare, scrambled
from tests.support.build import Net, const, out, rand
from tests.support.wheels import needs_wheel

X = np.random.default_rng(0).uniform(-1, 1, (64, 16)).astype(np.float32)


def quantized(x, scale):
    net = Net()
    y = net.op("QUANTIZE", [rand("float32", x.shape)], out("int8", scale=scale))
    return compare({"y": x}, write_model(net.model(y)), x).layers[0]


def test_the_channel_that_takes_the_range_is_named_though_the_layer_passes():
    x = X / np.abs(X).max(0)
    x[:, 12] *= 40
    layer = quantized(x, 40 / 127)
    (cause,) = layer.causes
    assert (layer.problem, cause.kind, cause.channels) == (None, "channel", (12,))
    left = 10 * math.log10((1 / 3) / ((40 / 127) ** 2 / 12))
    assert cause.text == f"channel 12 is 40 times the rest, which leaves them about {left:.0f} dB"


def test_clipping_is_named_with_its_share():
    (cause,) = quantized(X, 0.5 / 128).causes
    share = np.mean((X < -0.5) | (X > 0.5 * 127 / 128))
    assert cause.kind == "clipping"
    assert f"clips {share:.1%} of the values" in cause.text


def dense(weights, scale=None, layers=1):
    net = Net()
    y = net.input(rand("float32", X.shape))
    for _ in range(layers):
        stored = (
            const(np.rint(weights / scale), "int8", scale=scale)
            if scale
            else const(weights, "float32")
        )
        y = net.op("FULLY_CONNECTED", [y, stored, None], out("float32"))
    return write_model(net.model(y))


def test_coarse_weights_are_told_from_wrong_ones():
    (cause,) = compare(dense(X[:16]), dense(X[:16], 0.5), X).first_divergence.causes
    assert (cause.kind, cause.text.endswith("as all share one scale")) == ("coarse_weights", True)
    (cause,) = compare(FLOAT, scrambled(INT8, 2), IMAGES).first_divergence.causes[-1:]
    assert cause.kind == "other_weights"


def test_errors_that_add_up_show_where_the_sqnr_falls_too_low():
    # Each layer has a gain of 1 / 1.04, so n of them leave -20 log10(1 - 1.04^-n) dB.
    result = compare(dense(1.04 * np.eye(16), layers=4), dense(np.eye(16), 1 / 127, layers=4), X)
    assert (result.first_divergence.node, result.collapse.node) == (3, 2)
    assert result.collapse.sqnr == pytest.approx(-20 * math.log10(1 - 1.04**-3), abs=0.3)
    assert "accumulated" in [cause.kind for cause in result.first_divergence.causes]


def test_errors_that_add_up_do_not_fail_made_up_inputs_but_a_wrong_layer_does():
    hybrid = dense(np.eye(16), 1 / 127, layers=4)
    result = compare(dense(1.04 * np.eye(16), layers=4), hybrid, RANDOM)
    assert (result.passed, "made-up inputs" in verdict(result)[1]) == (True, True)
    assert compare(dense(1.2 * np.eye(16), layers=4), hybrid, RANDOM).first_divergence.node == 0


@pytest.mark.parametrize(("output", "passed"), [("cache", True), ("logits", False)])
def test_state_that_is_read_back_is_gated_as_an_inner_layer(output, passed):
    def signed(content):
        model = load_model(content)
        main = model.subgraphs[0]
        signature = Signature("step", 0, {"cache": main.inputs[0]}, {output: main.outputs[0]})
        return write_model(replace(model, signatures=(signature,)))

    models = dense(1.04 * np.eye(16), layers=4), dense(np.eye(16), 1 / 127, layers=4)
    assert compare(*map(signed, models), X).passed is passed


def test_a_sound_conversion_has_nothing_to_explain():
    assert reasons(compare(FLOAT, INT8, IMAGES)) == []


@pytest.mark.parametrize(
    ("runtime", "start"),
    [
        pytest.param("litert", "micro", marks=needs_wheel("litert")),
        pytest.param("xnnpack", "default", marks=needs_wheel("litert")),
        pytest.param("micro", "default", marks=needs_wheel("micro")),
    ],
)
def test_the_profile_of_a_wheel_is_named(corpus, runtime, start):
    model = corpus / "tiny/pretrainedResnet_quant.tflite"
    result = compare(f"{model}@{start}", f"{model}@native-{runtime}", RANDOM, samples=3)
    assert not result.passed
    assert runtime in result.reproduced_by
    assert not ({"litert", "xnnpack", "micro"} - {runtime}) & set(result.reproduced_by)


def wheel_dump(model, runtime, x):
    with Sides(f"{model}@native-{runtime}", model, run_options()).opened(None) as (wheel, _):
        values = wheel.run(dict.fromkeys(wheel.inputs.values(), x), 0, 1)
    return {f"t{tensor.index}": array for (tensor, _), array in values.items()}


@needs_wheel("micro")
def test_profiles_that_the_data_cannot_separate_are_all_named_and_a_corrupted_dump_has_none(corpus):
    model = corpus / "tiny/ad01_int8.tflite"
    dump = wheel_dump(model, "micro", np.random.default_rng(0).integers(-128, 128, (1, 640), "i1"))
    assert verdict(compare(dump, model))[2] == (
        "These are the integers of micro and of cmsis-nn, which these data cannot separate."
    )
    assert compare(dump, f"{model}@micro").reproduced_by is None
    dump["t28"][0, 5] ^= 1
    corrupted = compare(dump, model)
    assert corrupted.reproduced_by == []
    assert not any("integers of" in line for line in verdict(corrupted))


@needs_wheel("litert")
def test_a_model_under_xnnpack_is_the_wheel(corpus):
    model = corpus / "tiny/pretrainedResnet_quant.tflite"
    assert compare(f"{model}@xnnpack", f"{model}@native-xnnpack", RANDOM).passed


def test_a_failure_says_whether_xnnpack_would_pass():
    # LiteRT's reference kernel rounds the input to steps of max|x| / 127. XNNPACK spreads its
    # 255 steps from 0 to the largest value, which gains 6 dB where none is negative.
    x, weights = X / 8 + 1, np.eye(16) - np.roll(np.eye(16), 1, 1)
    exact, hybrid = dense(weights), dense(weights, [1 / 127] * 16)
    noise = 2 * (1.125 / 127) ** 2 / 12
    expected = 10 * math.log10(np.mean((x @ weights.T) ** 2) / noise)
    result = compare(exact, hybrid, x, min_sqnr=expected + 3)
    assert (result.passed, result.passes_under_xnnpack) == (False, True)
    assert "It passes with --numerics xnnpack" in verdict(result)[2]
    assert compare(exact, hybrid, x, min_sqnr=expected + 9).passes_under_xnnpack is False
    assert compare(exact, hybrid, x, min_sqnr=90, numerics="litert").passes_under_xnnpack is None
