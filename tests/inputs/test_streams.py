"""Streams that carry state, and front ends, in every command that takes them."""

import json
import shutil
import wave
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import pytflite
from pytflite import Inputs, UsageError
from pytflite.commands.debug.trace.manifest import manifest_of
from pytflite.format.writer import write_model
from tests.support.build import Net, const, out, rand
from tests.support.flow import accumulate, initialiser, program
from tests.support.manual import ROOT

NUMPY = {"backend": "numpy"}
X = rand("float32", (1, 3))
ROWS = np.arange(36, dtype=np.float32).reshape(12, 3)
# As TFLite Micro gives them for its own clips.
SPEECH = {
    "silence": [-42, -68, -68, -78],
    "noise": [120, -125, -126, -125],
    "yes": [-128, -128, 127, -128],
    "no": [-128, -114, -128, 114],
}


@pytest.fixture(scope="module")
def summing():
    """A model that adds each input to a variable, and gives the total."""
    return write_model(program(accumulate(X), X, callees=[initialiser(X)])(Net()))


@pytest.fixture(scope="module")
def totals(summing):
    litert = pytest.importorskip("ai_edge_litert.interpreter").Interpreter(model_content=summing)
    litert.allocate_tensors()
    found = []
    for row in ROWS:
        litert.set_tensor(litert.get_input_details()[0]["index"], row[None])
        litert.invoke()
        found.append(litert.get_tensor(litert.get_output_details()[0]["index"])[0])
    assert np.allclose(np.diff(found, axis=0), ROWS[1:])
    return np.array(found)


def test_run_takes_a_folder_in_counting_order(summing, totals):
    Path("frames").mkdir()
    for number, row in enumerate(ROWS):
        np.save(f"frames/frame{number}.npy", row)
    result = pytflite.run(summing, Inputs(["frames"]), stream=True, **NUMPY)
    assert np.array_equal(result.outputs[0].values[:, 0], totals)


def test_eval_carries_state(summing, totals):
    np.savez("data.npz", x=ROWS, y=totals)
    options = {"task": "regress", **NUMPY}
    assert pytflite.evaluate(summing, "data.npz", stream=True, **options).metrics["rmse"] == 0
    assert pytflite.evaluate(summing, "data.npz", **options).metrics["rmse"] > 1
    with pytest.raises(UsageError, match="excludes --jobs"):
        pytflite.evaluate(summing, "data.npz", stream=True, jobs=2)


def test_compare_carries_state_on_both_sides(summing, totals):
    Path("m.tflite").write_bytes(summing)
    for side in ("m.tflite", "m.tflite@native-litert"):
        assert pytflite.compare({"y": totals}, side, ROWS, stream=True, **NUMPY).passed
    assert not pytflite.compare({"y": totals}, summing, ROWS, **NUMPY).passed
    result = pytflite.compare(summing, summing, ROWS, stream=True, **NUMPY)
    assert {layer.own_error.differing for layer in result.layers if layer.own_error} == {0}


def test_a_log_is_a_stream_unless_told_otherwise(summing, totals):
    lines = (f"input: {x}\noutput: {y}\n" for x, y in zip(ROWS, totals, strict=True))
    Path("board.log").write_text("".join(lines))
    assert pytflite.compare("board.log", summing, **NUMPY).passed
    assert not pytflite.compare("board.log", summing, stream=False, **NUMPY).passed


def test_the_trace_of_a_stream(summing, totals):
    made = pytflite.trace(summing, Inputs([ROWS]), stream=True, output="t.npz", **NUMPY)
    trace = pytflite.load_trace("t.npz")
    assert trace == made
    gave = [trace.values(*invoke.outputs.values())[0] for invoke in trace.invokes]
    assert np.array_equal(gave, totals)
    manifest = json.loads(json.dumps(manifest_of(trace)))
    jsonschema.validate(manifest, json.loads((ROOT / "schema/trace.schema.json").read_text()))
    assert manifest["version"] == 2
    result = pytflite.compare("t.npz", summing, **NUMPY)
    assert (result.passed, result.samples) == (True, len(ROWS))
    again = pytflite.run(summing, Inputs(["t.npz"]), stream=True, **NUMPY)
    assert np.array_equal(again.outputs[0].values[:, 0], totals)


def test_the_trace_of_one_invoke_stays_in_version_1(summing):
    manifest = manifest_of(pytflite.trace(summing, Inputs([ROWS[0]]), **NUMPY))
    assert manifest["version"] == 1
    assert "invokes" not in manifest
    assert "invoke" not in manifest["nodes"][0]


def loudness():
    """A front end that gives the highest of 400 samples."""
    net = Net()
    y = net.op("REDUCE_MAX", [rand("float32", (1, 400)), const([1])], out("float32"))
    return write_model(net.model(y))


def negation(*shape):
    net = Net()
    return write_model(net.model(net.op("NEG", [rand("float32", shape)], out("float32"))))


def ramp(length):
    return Inputs([np.arange(length, dtype=np.float32)])


def test_the_step_follows_from_a_clip_of_whole_seconds():
    result = pytflite.run(negation(1, 98), ramp(16000), front_end=loudness(), **NUMPY)
    assert np.array_equal(-result.outputs[0].values[0], 399 + 160 * np.arange(98))


@pytest.mark.parametrize(("frames", "length"), [(98, 8160), (3, 16000), (95, 16000)])
def test_any_other_step_is_asked_for(frames, length):
    with pytest.raises(UsageError, match="--hop N"):
        pytflite.run(negation(1, frames), ramp(length), front_end=loudness(), **NUMPY)


def test_a_short_clip_is_padded_and_a_long_one_cut():
    options = {"front_end": loudness(), "hop": 400, **NUMPY}
    short = pytflite.run(negation(1, 10), ramp(500), **options)
    assert (-short.outputs[0].values[0]).tolist() == [399, 499, *[0] * 8]
    (part,) = pytflite.run(negation(1, 10), ramp(8000), **options).sound_parts
    assert (part.end, part.duration) == (0.25, 0.5)


def test_a_clip_is_streamed_through_a_model_of_a_few_frames():
    model, options = negation(1, 3), {"front_end": loudness(), "hop": 100, **NUMPY}
    with pytest.raises(UsageError, match="give --stream"):
        pytflite.run(model, ramp(1600), **options)
    result = pytflite.run(model, ramp(1600), stream=True, **options)
    assert np.array_equal(-result.outputs[0].values.ravel(), 399 + 100 * np.arange(12))
    assert pytflite.compare(model, model, ramp(1600), stream=True, **options).samples == 4


@pytest.fixture
def speech(corpus):
    front_end = corpus / "micro/audio_preprocessor_int8.tflite"
    return corpus / "micro/micro_speech_quantized.tflite", {"front_end": front_end, **NUMPY}


@pytest.mark.parametrize("word", SPEECH)
def test_micro_speech_gives_the_native_outputs(corpus, speech, word):
    clip = Inputs([corpus / f"samples/{word}_1000ms.wav"])
    assert pytflite.run(speech[0], clip, **speech[1]).outputs[0].values.tolist() == [SPEECH[word]]


def test_micro_speech_over_a_folder_of_clips(corpus, speech):
    for word in SPEECH:
        folder = Path("clips", "silence" if word == "noise" else word)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(corpus / f"samples/{word}_1000ms.wav", folder)
    Path("labels.txt").write_text("silence\nunknown\nyes\nno\n")
    result = pytflite.evaluate(speech[0], "clips", labels="labels.txt", **speech[1])
    assert (result.samples, result.accuracy.top1) == (4, 1)
    clips = [corpus / f"samples/{word}_1000ms.wav" for word in SPEECH]
    expected = {"labels_softmax": np.int8(list(SPEECH.values()))}
    assert pytflite.compare(expected, speech[0], clips, **speech[1]).passed
    with wave.open(str(clips[2])) as clip:
        samples = np.frombuffer(clip.readframes(16000), "<i2")
    assert pytflite.run(speech[0], Inputs([samples]), **speech[1]).outputs[0].values[0, 2] == 127


@pytest.mark.parametrize(("stream", "jobs"), [(False, 2), (True, 1), (True, 2)])
def test_eval_takes_a_front_end_in_a_stream_and_in_workers(stream, jobs):
    clips = np.random.default_rng(0).random((4, 1200), np.float32)
    peaks = clips.reshape(4, 3, 400).max(axis=2)
    # A stream gives the model a frame at a time, and the last invoke's output is measured.
    np.savez("clips.npz", x=clips, y=-peaks[:, -1:] if stream else -peaks)
    options = {"front_end": loudness(), "hop": 400, "task": "regress", **NUMPY}
    model = negation(1, 1 if stream else 3)
    result = pytflite.evaluate(model, "clips.npz", stream=stream, jobs=jobs, **options)
    assert (result.metrics["rmse"], result.unreadable) == (0, [])


@pytest.mark.parametrize("keyword", ["front_end", "against"])
@pytest.mark.parametrize("length", [0, 40])
def test_a_damaged_second_model_is_named(keyword, length):
    np.savez("data.npz", x=ROWS, y=-ROWS)
    with pytest.raises(pytflite.ModelError, match=f"^--{keyword.replace('_', '-')}: "):
        pytflite.evaluate(negation(1, 3), "data.npz", **{keyword: loudness()[:length]}, **NUMPY)
