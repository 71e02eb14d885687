"""Public models give the native runtimes' answers from plain files."""

import numpy as np
import pytest
import soundfile

from tests.support.build import Net, rand


def run(cli, corpus, model, sample, *options):
    files = corpus / f"{model}.tflite", corpus / "samples" / sample
    return cli.json("run", *files, "--backend=numpy", *options)["outputs"]


@pytest.mark.parametrize(
    ("model", "sample", "label", "score"),
    [
        ("zoo/yamnet", "speech.wav", "Speech", 0.918),
        ("zoo/mobilenet_v1_0.25_224_float", "burger-224.png", "cheeseburger", 0.988),
    ],
)
def test_a_classifier_needs_no_flag(cli, corpus, model, sample, label, score):
    best = run(cli, corpus, model, sample)[0]["top"][0][0]
    assert (best["label"], round(best["score"], 3)) == (label, score)


def test_a_detectors_classes_are_named(cli, corpus):
    outputs = run(cli, corpus, "zoo/ssd_mobilenet_v1_uint8", "cats_and_dogs.jpg")
    assert outputs[1]["labels"][:4] == ["cat", "cat", "cat", "dog"]


@pytest.mark.parametrize(
    ("word", "scores"), [("yes", [-128, -128, 127, -128]), ("silence", [-42, -68, -68, -78])]
)
def test_a_keyword_in_two_commands(cli, corpus, tmp_path, word, scores):
    features, micro = tmp_path / "features.npy", "--numerics=micro"
    options = micro, "--hop=320", "-o", features
    run(cli, corpus, "micro/audio_preprocessor_int8", f"{word}_1000ms.wav", *options)
    [output] = run(cli, corpus, "micro/micro_speech_quantized", features, micro)
    assert output["values"] == [scores]


def test_hop_stacks_an_output_for_each_window(cli, save, tmp_path):
    net = Net()
    model = save(net.model(net.input(rand("int16", (1, 3), scale=None))))
    soundfile.write(tmp_path / "x.wav", np.int16([1, 9, 2, 3, 4, 5, 8, 7]), 16000)
    [output] = cli.json("run", model, tmp_path / "x.wav", "--hop=2", "--top=1")["outputs"]
    assert output["values"] == [[[1, 9, 2]], [[2, 3, 4]], [[4, 5, 8]]]
    assert [best["index"] for [best] in output["top"]] == [1, 2, 2]
    assert "leaving out the last 1" in cli("run", model, tmp_path / "x.wav", "--hop=2").err
    assert "no input is a sound" in cli.refusal("run", model, "--random", "--hop=2")
