"""Each remedy mends its fault, by the wheels' verdict on samples that `repair` never saw."""

from dataclasses import replace

import numpy as np
import pytest

import pytflite
from pytflite.format.enums import TensorType as T
from pytflite.format.reader import load_model
from pytflite.format.writer import write_model
from tests.commands.repair.planted import (
    SEEN_DIGITS,
    UNSEEN_DIGITS,
    miscalibrated,
    native_sqnr,
    noise_for,
    pair,
    quantizer_pair,
    rescaled,
    with_one_weight_scale,
    with_tensors,
)
from tests.support.build import Net, const, out, rand

SOUND = pair("models/digits_{}.tflite")
OUTLIER = pair("models/damaged/digits_{}.tflite")
LITERT = ("litert", "litert-default")
EVERY_WHEEL = (*LITERT, "micro")


def remedies(result):
    return {change.remedy: change.nodes for change in result.signatures[0].changes}


def types_of(content):
    return {tensor.type for tensor in load_model(content).subgraphs[0].tensors}


def assert_mended(original, damaged, mended, unseen, *, least, gain, wheels=LITERT, part=...):
    assert not pytflite.check(mended, target="micro" if "micro" in wheels else "litert").errors
    before = native_sqnr("litert", original, damaged, unseen, part)
    for wheel in wheels:
        assert native_sqnr(wheel, original, mended, unseen, part) >= max(least, before + gain), (
            wheel
        )


def assert_as_good_as_sound(damaged, mended, wheels=EVERY_WHEEL):
    least = native_sqnr("litert", *SOUND, UNSEEN_DIGITS) - 4
    assert_mended(SOUND[0], damaged, mended, UNSEEN_DIGITS, least=least, gain=6, wheels=wheels)


@pytest.mark.parametrize("factor", [0.3, 12])
def test_ranges_that_clip_or_are_coarse_are_measured_again(mend, factor):
    damaged = miscalibrated(SOUND[1], factor)
    result, mended = mend(SOUND[0], damaged, SEEN_DIGITS, target="micro")
    assert list(remedies(result)) == ["ranges"]
    assert_as_good_as_sound(damaged, mended)


@pytest.mark.parametrize("mode", ["uint8", "int16x8"])
def test_ranges_are_mended_among_many_kinds_of_layer_and_conversions(mend, mode):
    original, sound = pair("tests/converted/cnn.{}.tflite", mode)
    graph = load_model(sound).subgraphs[0]
    first = next(operator for operator in graph.operators if operator.op == "CONV_2D")
    damaged, unseen = rescaled(sound, 0.1, first.outputs), noise_for(original, 16, 2)
    _, mended = mend(original, damaged, noise_for(original, 12, 1), target="xnnpack")
    least = native_sqnr("litert", original, sound, unseen) - 2
    assert_mended(original, damaged, mended, unseen, least=least, gain=6)


def test_an_outlier_channel_is_evened_out(mend):
    result, mended = mend(*OUTLIER, SEEN_DIGITS, target="micro")
    assert remedies(result) == {"equalization": [1, 2]}
    assert types_of(mended) == types_of(OUTLIER[1])
    assert_as_good_as_sound(OUTLIER[1], mended)


@pytest.mark.parametrize(
    ("name", "wheels"),
    [("residual", EVERY_WHEEL), ("mobile", EVERY_WHEEL), ("transformer", LITERT)],
)
def test_the_quantizers_uneven_channels_are_evened_out(mend, name, wheels):
    original, damaged = quantizer_pair(name)
    target = "micro" if "micro" in wheels else None
    result, mended = mend(original, damaged, noise_for(original, 18, 1), target=target)
    assert "equalization" in remedies(result) and types_of(mended) == types_of(damaged)
    unseen = noise_for(original, 32, 2)
    assert_mended(original, damaged, mended, unseen, least=26, gain=10, wheels=wheels)


@pytest.mark.parametrize(("type_", "wheels"), [(T.INT8, EVERY_WHEEL), (T.UINT8, LITERT)])
def test_weights_with_one_scale_are_mended(mend, type_, wheels):
    damaged = with_one_weight_scale(OUTLIER[1], type_)
    _, mended = mend(OUTLIER[0], damaged, SEEN_DIGITS)
    assert T.FLOAT32 not in types_of(mended)
    assert_mended(OUTLIER[0], damaged, mended, UNSEEN_DIGITS, least=30, gain=20, wheels=wheels)


def test_weights_with_wrong_scales_are_quantised_again(mend):
    weights = load_model(SOUND[1]).subgraphs[0].operators[5].inputs[1]

    def reverse(index, tensor):
        if index != weights:
            return tensor
        scales = tensor.quantization.scales[::-1] * np.float32(1.5)
        return replace(tensor, quantization=replace(tensor.quantization, scales=scales))

    damaged = with_tensors(SOUND[1], reverse)
    result, mended = mend(SOUND[0], damaged, SEEN_DIGITS)
    assert remedies(result)["weights"] == [5]
    assert_as_good_as_sound(damaged, mended)


def test_an_input_scale_that_is_the_fault_changes(mend):
    damaged = rescaled(SOUND[1], 0.25, {0})
    result, mended = mend(SOUND[0], damaged, SEEN_DIGITS)
    (end,) = result.signatures[0].rescaled
    assert (end.role, end.name, end.after.zero_point) == ("input", "image", -128)
    assert end.after.scale == pytest.approx(1 / 255)
    assert_as_good_as_sound(damaged, mended)


@pytest.mark.parametrize("allow_float", [True, False])
def test_boxes_and_scores_are_kept_apart(mend, allow_float):
    original, damaged = quantizer_pair("detector", "float_ends")
    samples, unseen = noise_for(original, 18, 1), noise_for(original, 8, 2)
    result, mended = mend(original, damaged, samples, target="micro", allow_float=allow_float)
    assert "concatenation" in remedies(result)
    assert (T.INT16 in types_of(mended)) != allow_float
    assert [output.sqnr.before < 3 for output in result.signatures[0].outputs] == [False, True]
    for part, gain in ((np.s_[:, :4], -1), (np.s_[:, 4:], 20)):
        judged = {"least": 30, "gain": gain, "wheels": EVERY_WHEEL, "part": part}
        assert_mended(original, damaged, mended, unseen, **judged)


def test_boxes_and_scores_in_one_int8_output_are_reported_as_beyond_repair(mend):
    original, damaged = quantizer_pair("detector")
    result, _ = mend(original, damaged, noise_for(original, 12, 1))
    assert not result.passed
    assert "cannot hold both" in result.signatures[0].notes[0]


def test_an_outlier_behind_hard_swish_takes_the_fewest_layers_in_more_bits(mend):
    original, damaged = quantizer_pair("hard_swish")
    result, mended = mend(original, damaged, noise_for(original, 24, 1), target="micro")
    operators = load_model(damaged).subgraphs[0].operators
    widened = {r: [operators[node].op for node in nodes] for r, nodes in remedies(result).items()}
    assert "equalization" not in widened
    assert (widened["int16"], widened["float"]) == (["CONV_2D"], ["HARD_SWISH", "CONV_2D"])
    unseen = noise_for(original, 16, 2)
    assert_mended(original, damaged, mended, unseen, least=20, gain=10, wheels=EVERY_WHEEL)


def test_without_float_only_the_layers_around_a_large_offset_get_16_bits(mend):
    def offset_and_back(type_):
        def sized(scale):
            return {"scale": scale} if type_ == "int8" else {}

        net = Net()
        x = net.input(rand(type_, (1, 64), **sized(1 / 32)))
        for amount, scale in ((1, 1 / 16), (100, 1), (-100, 1 / 16), (1, 1 / 16)):
            x = net.op(
                "ADD", [x, const([amount], type_, **sized(1))], out(type_, (1, 64), **sized(scale))
            )
        return write_model(net.model(x))

    original, damaged = offset_and_back("float32"), offset_and_back("int8")
    samples, unseen = noise_for(original, 12, 1), noise_for(original, 8, 2)
    result, mended = mend(
        original, damaged, samples, min_sqnr=33, allow_float=False, target="micro"
    )
    assert remedies(result)["int16"] == [1, 2] and T.FLOAT32 not in types_of(mended)
    assert result.signatures[0].int16_share.after == 0.5
    assert_mended(original, damaged, mended, unseen, least=33, gain=10, wheels=EVERY_WHEEL)


@pytest.mark.parametrize(
    ("mode", "aim", "remedy"), [("int4", 30, "8-bit-weights"), ("dynamic", 46, "float")]
)
def test_a_dynamic_range_model_gets_more_bits_in_some_layers(mend, mode, aim, remedy):
    original, damaged = quantizer_pair("transformer", mode)
    result, mended = mend(original, damaged, noise_for(original, 12, 1), min_sqnr=aim)
    assert 0 < len(remedies(result)[remedy]) < 5
    assert_mended(original, damaged, mended, noise_for(original, 8, 2), least=aim - 1, gain=2)


def test_compiled_trials_choose_the_same_repair(mend):
    pytest.importorskip("llvmlite")
    original, damaged = quantizer_pair("mobile")
    results = [
        mend(original, damaged, noise_for(original, 9, 1), backend=backend)[0]
        for backend in ("numpy", "jit")
    ]
    assert remedies(results[0]) == remedies(results[1])
    shares = [[layer.share for layer in r.signatures[0].layers.before] for r in results]
    assert shares[0] == pytest.approx(shares[1], abs=1e-3)
