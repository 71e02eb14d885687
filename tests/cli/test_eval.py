import shutil

import numpy as np
import pytest
import soundfile

from tests.support.build import Net, out, rand


@pytest.fixture
def folder(models, tmp_path):
    for image in (models / "samples").iterdir():
        (tmp_path / image.stem).mkdir()
        shutil.copy(image, tmp_path / image.stem)
    (tmp_path / "two" / "\x1b[31m.png").write_text("not an image")
    return tmp_path


@pytest.fixture
def arguments(models, folder):
    labels = models / "digits_labels.txt"
    return [models / "digits_int8.tflite", folder, "--labels", labels, "--backend", "numpy"]


def test_json(cli, models, arguments):
    document = cli.json("eval", *arguments, "--against", models / "digits_float32.tflite", status=1)
    assert (document["samples"], document["accuracy"]["top1"]) == (10, 1)
    assert document["classes"][7] == "seven"
    assert document["against"]["changed"] == []
    assert [sample["sample"] for sample in document["unreadable"]] == ["two/\x1b[31m.png"]


def test_text_has_the_matrix_and_the_unreadable_samples(cli, arguments):
    outcome = cli("eval", *arguments, "--top", 3)
    lines = [line.split() for line in outcome.out.splitlines()]
    assert outcome.status == 1  # one sample is unreadable
    assert ["top-1", "top-3"] in lines
    assert ["model", "100.00%", "100.00%"] in lines
    assert ["2", "two", *"..1......."] in lines
    assert "two/\\x1b[31m.png" in outcome.out
    assert outcome.err.count("128 taken from each pixel") == 1


def test_many_classes_show_their_commonest_confusions_and_changes(cli, save, tmp_path):
    def model(op):
        net = Net()
        return save(net.model(net.op(op, [rand("float32", (1, 30))], out("float32"))), op)

    # RELU6 flattens each best score to a tie with class 0's.
    x = np.eye(30, dtype=np.float32) * 9
    x[:, 0] = 7
    np.savez(tmp_path / "set.npz", x=x, y=np.arange(30))
    outcome = cli("eval", model("RELU6"), tmp_path / "set.npz", "--against", model("RELU"))
    lines = [line.split() for line in outcome.out.splitlines()]
    assert ["drop", "96.67%", "0.00%"] in lines
    assert ["1", "5", "0"] in lines
    assert ["row", "5", "5", "0", "5"] in lines
    assert outcome.out.count("and 9 more") == 2


def test_two_models_with_no_labels(cli, models):
    words = models / "digits_int8.tflite", models / "samples", "--backend=numpy"
    against = "--against", models / "digits_float32.tflite"
    document = cli.json("eval", *words, *against)
    assert (document["metrics"]["agreement"], document["accuracy"]) == (1, None)
    assert "No sample changes class." in cli("eval", *words, *against).out


def test_sounds_that_were_cut_are_counted(cli, save, tmp_path):
    net = Net()
    model = save(net.model(net.op("ABS", [rand("float32", (1, 8000))], out("float32"))))
    (tmp_path / "set").mkdir()
    for frames in (8000, 9000):
        soundfile.write(tmp_path / f"set/{frames}.wav", np.zeros(frames), 16000)
    words = model, tmp_path / "set", "--against", model, "--backend=numpy"
    assert cli.json("eval", *words)["cut_sounds"] == {"samples": 1, "seconds": 0.5}
    assert "first 0.5 s" in cli("eval", *words).out
    soundfile.write(tmp_path / "set/fast.wav", np.zeros(9000), 48000)
    assert "--sample-rate 16000" in cli.refusal("eval", *words)


def test_a_terminal_gets_a_progress_bar(cli, arguments, monkeypatch):
    assert "evaluating" not in cli("eval", *arguments).err
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "11/11" in cli("eval", *arguments).err


def test_wrong_calls(cli, models, arguments):
    model = models / "digits_int8.tflite"
    assert "neither a folder nor" in cli.refusal("eval", model, models / "missing")
    assert "a folder of samples for each" in cli.refusal("eval", model, models / "samples")
    assert "at least 1" in cli.refusal("eval", *arguments, "--jobs", 0)
    assert "excludes --jobs" in cli.refusal("eval", *arguments, "--jobs", 2, "--scheduler", "x")
