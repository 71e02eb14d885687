"""What `repair` promises, whatever the remedy."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import pytflite
from pytflite.format.packing import pack, unpack
from pytflite.format.reader import load_model
from pytflite.format.writer import write_model
from tests.commands.repair.planted import (
    DIGITS,
    SEEN_DIGITS,
    UNSEEN_DIGITS,
    miscalibrated,
    native_sqnr,
    noise_for,
    pair,
    quantizer_pair,
    rescaled,
    with_tensors,
)
from tests.support.build import Net, const, out, rand

SOUND = pair("models/digits_{}.tflite")
OUTLIER = pair("models/damaged/digits_{}.tflite")


@pytest.fixture(scope="module")
def outlier(tmp_path_factory):
    """The demo model's repair, its file, and the calls that showed its progress."""
    path, calls = tmp_path_factory.mktemp("repair") / "mended.tflite", []
    result = pytflite.repair(
        *OUTLIER, SEEN_DIGITS, path, target="micro", progress=lambda *call: calls.append(call)
    )
    return result, path.read_bytes(), calls


def test_a_sound_model_is_left_alone(mend):
    result, mended = mend(*SOUND, SEEN_DIGITS[:24])
    assert mended is None and result.passed and not result.signatures[0].changes


@pytest.mark.parametrize("mode", ["int8", "dynamic"])
def test_a_sound_model_of_many_layers_is_not_made_worse(mend, mode):
    original, sound = pair("tests/converted/cnn.{}.tflite", mode)
    result, mended = mend(original, sound, noise_for(original, 8, 1))
    shares, unseen = result.signatures[0].float_share, noise_for(original, 32, 2)
    assert shares.after == shares.before
    before, after = (native_sqnr("litert", original, m, unseen) for m in (sound, mended or sound))
    assert after >= before


def test_the_file_is_a_drop_in_with_only_the_two_layers_changed(outlier):
    result, mended, _ = outlier
    old, new = load_model(OUTLIER[1]), load_model(mended)
    assert (new.signatures, new.metadata, new.card) == (old.signatures, old.metadata, old.card)
    assert zipfile.ZipFile(io.BytesIO(mended)).namelist() == ["digits_labels.txt"]
    before, after = old.subgraphs[0], new.subgraphs[0]
    assert (after.operators, after.inputs) == (before.operators, before.inputs)
    changed = {
        index
        for index, (a, b) in enumerate(zip(before.tensors, after.tensors, strict=True))
        if not (a.is_stored_like(b) and (a.name, a.data, a.card) == (b.name, b.data, b.card))
    }
    assert changed == {*before.operators[1].inputs[1:], *before.operators[2].inputs}
    assert (result.bytes.before, result.bytes.after) == (len(OUTLIER[1]), len(mended))


def test_the_figures_are_those_of_the_held_out_samples_on_the_target(outlier):
    result, mended, _ = outlier
    (report,) = result.signatures
    held_out = SEEN_DIGITS[np.random.default_rng(0).permutation(48)[32:]]
    assert (report.searched_samples, report.held_out_samples) == (32, 16)
    native = [native_sqnr("micro", OUTLIER[0], model, held_out) for model in (OUTLIER[1], mended)]
    assert [report.sqnr.before, report.sqnr.after] == pytest.approx(native, abs=0.01)
    assert report.changes[0].gain == pytest.approx(native[1] - native[0], abs=0.01)


def test_both_neighbours_of_an_outlier_answer_for_it(outlier):
    layers = outlier[0].signatures[0].layers
    assert [layer.nodes for layer in layers.before if layer.share > 0.05] == [[1], [2]]
    assert min(layer.sqnr for layer in layers.after) > 30


def chain(length, type_, coarse=None):
    """Additions of a constant, one of whose results may have a coarse scale."""
    net = Net()
    scale = (lambda value: {"scale": value}) if type_ == "int8" else (lambda _: {})
    x = net.input(rand(type_, (1, 64), **scale(1 / 32)))
    for node in range(length):
        step = const([(-1) ** node * (8 if type_ == "int8" else 0.25)], type_, **scale(1 / 32))
        x = net.op("ADD", [x, step], out(type_, (1, 64), **scale(2 if node == coarse else 1 / 32)))
    return write_model(net.model(x))


def test_a_deep_model_takes_few_trials_and_its_fault_is_still_found(mend):
    original = chain(60, "float32")
    samples = noise_for(original, 8, 1).clip(-3, 3)
    result, _ = mend(original, chain(60, "int8", 37), samples, target="litert")
    layers = result.signatures[0].layers.before
    assert [node for layer in layers for node in layer.nodes] == list(range(60))
    assert len(layers) < 60 and result.passed
    assert [layer.nodes for layer in layers if layer.share > 0.1] == [[37], [38]]


def with_second_signature(content, other):
    model, graph = load_model(content), load_model(other).subgraphs[0]
    second = replace(load_model(other).signatures[0], key="second", subgraph=1)
    signatures = (*model.signatures, second)
    return write_model(replace(model, subgraphs=(*model.subgraphs, graph), signatures=signatures))


def test_every_signature_that_the_samples_fit_is_mended(mend):
    original = with_second_signature(OUTLIER[0], SOUND[0])
    damaged = with_second_signature(OUTLIER[1], miscalibrated(SOUND[1], 0.3))
    result, mended = mend(original, damaged, SEEN_DIGITS[:24], target="litert")
    assert [s.changes[0].remedy for s in result.signatures] == ["equalization", "ranges"]
    model = load_model(mended)
    for graph in model.subgraphs:
        alone = write_model(replace(model, subgraphs=(graph,), signatures=()))
        assert native_sqnr("litert-default", SOUND[0], alone, UNSEEN_DIGITS) > 25


def test_a_signature_that_the_samples_do_not_fit_is_named_and_kept(mend):
    pairs = zip(OUTLIER, quantizer_pair("mobile"), strict=True)
    original, damaged = (with_second_signature(*both) for both in pairs)
    result, mended = mend(original, damaged, SEEN_DIGITS[:24], target="litert")
    assert "'second' is left as it is" in result.notes[0]
    old, new = (load_model(model).subgraphs[1].tensors for model in (damaged, mended))
    assert all(a.is_stored_like(b) and a.data == b.data for a, b in zip(old, new, strict=True))


def test_an_end_that_may_carry_state_keeps_its_scale(mend):
    original = chain(2, "float32")
    result, _ = mend(original, chain(2, "int8"), noise_for(original, 12, 1) * 8)
    assert not result.passed and not result.signatures[0].rescaled


def test_a_model_that_breaks_the_specification_passes_check_afterwards(mend):
    pooled = load_model(SOUND[1]).subgraphs[0].operators[4].outputs
    damaged = rescaled(SOUND[1], 0.3, set(pooled))
    assert pytflite.check(damaged).errors
    _, mended = mend(SOUND[0], damaged, SEEN_DIGITS)
    assert not pytflite.check(mended).errors
    assert native_sqnr("micro", SOUND[0], mended, UNSEEN_DIGITS) > 25


def retrained(_, tensor):
    if len(tensor.shape) < 2 or not tensor.data:
        return tensor
    values = np.random.default_rng(0).permutation(unpack(tensor, tensor.data).ravel())
    return replace(tensor, data=pack(values, tensor.type))


def without_the_residual(content):
    model = load_model(content)
    graph = model.subgraphs[0]
    add = graph.operators[3]
    operators = (
        *graph.operators[:3],
        replace(add, inputs=add.inputs[:1] * 2),
        *graph.operators[4:],
    )
    return write_model(replace(model, subgraphs=(replace(graph, operators=operators),)))


@pytest.mark.parametrize(
    ("models", "samples", "message"),
    [
        (
            (with_tensors(SOUND[0], retrained), SOUND[1]),
            DIGITS,
            "not the same network: the weights",
        ),
        ((without_the_residual(SOUND[0]), SOUND[1]), DIGITS[:12], "not the same network: even in"),
        ((quantizer_pair("mobile")[0], SOUND[1]), DIGITS, "not the same network: one takes"),
        (SOUND[::-1], DIGITS, "give the float model first"),
        (OUTLIER, DIGITS[:7], "too few samples to tell .* 7 different"),
        (OUTLIER, DIGITS[[0, 1] * 20], "too few samples to tell .* 2 different"),
        (OUTLIER, pytflite.Inputs(random=True), "give every input real samples"),
    ],
    ids=["weights", "wiring", "inputs", "order", "few", "copies", "random"],
)
def test_refusals_write_nothing(tmp_path, models, samples, message):
    with pytest.raises(pytflite.UsageError, match=message):
        pytflite.repair(*models, samples, tmp_path / "out.tflite", chart=tmp_path / "chart.svg")
    assert not list(tmp_path.iterdir())


def test_progress_never_goes_back_and_ends_whole(outlier):
    calls = outlier[2]
    done = [call[0] for call in calls]
    assert done == sorted(done) and len(done) > 20 and calls[-1][0] == calls[-1][1]
