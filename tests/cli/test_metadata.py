"""What a model says of itself reaches the commands."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

import pytflite
from tests.support.build import Net, out, rand
from tests.support.metadata import (
    VALUE_LABELS,
    calibrated,
    described,
    image,
    labelled,
    metadata,
    scaled,
    sound,
)

PIXEL = [10, 200, 60]
PETS = {"pets.txt": "\ufeffcat\r\ndog\r\nému\r\n"}
COLOURED = metadata([scaled([10, 100, 20], [2.0])], [labelled("pets.txt")])


@pytest.fixture(autouse=True)
def beside_a_pixel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (1, 1), tuple(PIXEL)).save("x.png")


def model(content, files=None, type_="float32", shape=(1, 1, 1, 3), **fields):
    """One that gives back its input."""
    net = Net()
    y = net.op("PAD", [rand(type_, shape, **fields), zeros(len(shape))], out(type_, **fields))
    Path("m.tflite").write_bytes(described(net.model(y), content, files))
    return "m.tflite"


def zeros(rank):
    return rand("int32", (rank, 2), values=np.zeros((rank, 2)), is_constant=True)


def output(cli, *arguments):
    return cli.json("run", *arguments, "--backend=numpy")["outputs"][0]


def values(cli, *arguments):
    return np.ravel(output(cli, *arguments)["values"]).tolist()


def test_the_mean_and_std_come_from_the_metadata_unless_given(cli):
    assert values(cli, model(COLOURED, PETS), "x.png") == [0, 50, 20]
    assert "from the model's metadata" in cli("run", "m.tflite", "x.png", "--backend=numpy").err
    assert values(cli, "m.tflite", "x.png", "--std=10") == [1, 20, 6]
    assert values(cli, "m.tflite", "x.png", "--raw") == PIXEL


def test_only_an_array_of_bytes_is_surely_not_normalised_yet(cli):
    np.save("x.npy", np.uint8(PIXEL))
    assert values(cli, model(COLOURED, PETS), "x.npy") == [0, 50, 20]
    np.save("x.npy", np.float32([0, 50, 20]))
    assert values(cli, "m.tflite", "x.npy") == [0, 50, 20]
    np.save("x.npy", np.float32(PIXEL))  # more than the scaling makes of any pixel
    assert "--mean 10,100,20 --std 2 if" in cli.refusal("run", "m.tflite", "x.npy")


@pytest.mark.parametrize(
    ("mean", "std", "scale", "expected"),
    [(127.5, 127.5, 1 / 128, PIXEL), (0, 1, 1 / 128, PIXEL), (100, 4, 0.5, [83, 178, 108])],
)
def test_a_quantised_input_gets_what_its_scale_calls_for(cli, mean, std, scale, expected):
    name = model(metadata([scaled([mean], [std])], []), None, "uint8", scale=scale, zero_point=128)
    assert values(cli, name, "x.png") == expected


@pytest.mark.parametrize(("mean", "std"), [([0.0], [0.0]), ([np.nan], [1.0]), ([1, 2], [1.0])])
def test_an_unusable_scaling_names_the_flags(cli, mean, std):
    message = cli.refusal("run", model(metadata([scaled(mean, std)], [])), "x.png")
    assert "the metadata's mean" in message
    assert "--mean" in message


def test_labels_come_from_inside_the_model_unless_given(cli):
    assert [p["label"] for p in output(cli, model(COLOURED, PETS), "x.png")["top"][0]] == [
        "dog",
        "ému",
        "cat",
    ]
    Path("l.txt").write_text("a\nb\nc")
    assert output(cli, "m.tflite", "x.png", "--labels=l.txt")["top"][0][0]["label"] == "b"
    bare = model(None, {"labels.txt": "x\ny\nz", "vocab.txt": "p\nq\nr"})
    assert output(cli, bare, "x.png", "--std=1")["top"][0][0]["label"] == "y"


def test_values_that_are_class_numbers_are_named(cli):
    name = model(metadata([], [labelled("pets.txt", VALUE_LABELS)]), PETS, shape=(4,))
    Path("x.csv").write_text("2,0,7,0.5")
    assert output(cli, name, "x.csv")["labels"] == ["ému", "cat", None, None]
    Path("l.txt").write_text("???\na\nb\nc")
    assert "4 labels for 3" in cli.refusal("run", name, "x.csv", "--labels=l.txt")


@pytest.mark.parametrize(
    ("files", "cause"), [(None, "does not hold"), ({"pets.txt": "a\nb"}, "2 labels for 3")]
)
def test_unusable_labels_inside_the_model_are_a_note(cli, files, cause):
    outcome = cli("run", model(COLOURED, files), "x.png", "--backend=numpy")
    assert outcome.status == 0
    assert cause in outcome.err


def test_the_zip_has_a_limit_that_info_does_not_meet(cli):
    name, limit = model(COLOURED, PETS | {"big": bytes(2000)}), ("--limit", "unpacked=1K")
    assert "inside the model unpacks to 2,019" in cli.refusal(*limit, "run", name, "x.png")
    assert "2,000" in cli(*limit, "info", name).out


def test_an_open_size_is_the_default_size(cli):
    fields = {"record_fields": {"shape_signature": (1, -1, -1, 3)}}
    name = model(metadata([image(5, 2) | scaled([0], [1])], []), **fields)
    assert output(cli, name, "x.png")["shape"] == [1, 2, 5, 3]
    assert "5 2" in cli("info", name).out


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize(
    ("transformation", "g"), [(0, lambda x: x), (1, np.log), (2, lambda x: np.log(x / (1 - x)))]
)
@pytest.mark.parametrize("ending", ["", "\n", "\r\n\r\n"])
def test_scores_are_ranked_after_their_calibration(cli, transformation, g, ending):
    lines = "\ufeff0.1,1,0\n\n0.9, 2, 3,0.1\n1,1,9,0.5" + ending
    content = metadata([], [calibrated("c.csv", transformation, 0.125)])
    name = model(content, {"c.csv": lines}, shape=(1, 4))
    Path("x.csv").write_text("0.7,0.6,0.2,0.4")
    expected = [0.1 * sigmoid(g(0.7)), 0.125, 0.9 * sigmoid(2 * g(0.2) + 3), 0.125]
    result = output(cli, name, "x.csv", "--top=1")
    assert result["calibrated_values"][0] == pytest.approx(expected, rel=1e-5)
    assert result["top"] == [[{"index": 2, "label": None, "score": pytest.approx(expected[2])}]]


def test_a_detectors_scores_are_calibrated_by_their_classes(cli):
    net = Net()
    ends = [net.op("ABS", [rand("float32", (1, 2))], out("float32")) for _ in range(2)]
    content = metadata([], [calibrated("c.csv", 0, 0), labelled("pets.txt", VALUE_LABELS)])
    files = PETS | {"c.csv": "1,1,0\n1,1,5\n0.5,2,0"}
    Path("m.tflite").write_bytes(described(net.model(*ends), content, files))
    inputs = pytflite.Inputs([np.float32([0.25, 0.5]), np.float32([2, 0])])
    scores = pytflite.run("m.tflite", inputs, backend="numpy").outputs[0].calibrated_values
    assert scores[0] == pytest.approx([0.5 * sigmoid(0.5), sigmoid(0.5)])


@pytest.mark.parametrize(
    ("lines", "cause"), [("1,1,0", "1 lines for 3"), ("1;1;0", "line 1 of"), ("1,1\n\n", "3 or 4")]
)
def test_a_damaged_calibration_is_named_and_not_applied(cli, lines, cause):
    name = model(metadata([], [calibrated("c.csv", 0, 0)]), {"c.csv": lines})
    assert cause in cli("run", name, "--random", "--backend=numpy").err
    assert output(cli, name, "--random")["calibrated_values"] is None


YOLO = {"stride": 32, "names": {0: "cat", 1: "dog", 2: "ému"}}


@pytest.mark.parametrize(
    ("content", "files"),
    [
        (None, {"metadata.json": json.dumps(YOLO | {"task": "classify"})}),
        (
            metadata([], [labelled("temp_meta.txt")]),
            {"temp_meta.txt": str(YOLO | {"task": "classify"})},
        ),
    ],
)
def test_an_ultralytics_classifier_has_its_names_and_its_scaling(cli, content, files):
    best = output(cli, model(content, files), "x.png")["top"][0][0]
    assert (best["label"], best["score"]) == ("dog", pytest.approx(200 / 255))


@pytest.mark.parametrize(
    ("stated", "boxes"),
    [
        ({"task": "detect"}, np.transpose([[9, 9, 9, 9, 0, 0.5, 0], [9, 9, 9, 9, 0.25, 0, 0]])),
        ({"task": "detect", "end2end": True}, [[9, 9, 9, 9, 0.5, 1], [9, 9, 9, 9, 0.25, 0]]),
        ({}, [[9, 9, 9, 9, 0.5, 0, 1, 0], [9, 9, 9, 9, 0.5, 0.5, 0, 0]]),
    ],
)
def test_an_ultralytics_detector_names_the_classes_of_its_best_boxes(cli, stated, boxes):
    np.save("x.npy", np.float32([boxes]))
    name = model(None, {"metadata.json": json.dumps(YOLO | stated)}, shape=(1, *np.shape(boxes)))
    [best] = output(cli, name, "x.npy", "--std=1", "--top=2")["top"]
    assert [(p["label"], p["score"]) for p in best] == [("dog", 0.5), ("cat", 0.25)]


def test_info(cli):
    document = cli.json("info", model(COLOURED, PETS))
    x, _, y = [tensor["card"] for tensor in document["subgraphs"][0]["tensors"]]
    assert (x["mean"], x["std"], y["axis_labels"]) == ([10, 100, 20], [2], "pets.txt")
    assert (document["card"]["name"], document["attached_files"]) == ("demo", {"pets.txt": 19})
    assert "10 100 20" in cli("info", "m.tflite").out
    assert r"\x1b[2J" in cli("info", model(metadata([], [], "\x1b[2J"))).out


@pytest.mark.parametrize(
    ("content", "cause"),
    [(COLOURED[:40], "do not fit"), (b"junk", "identifier"), (metadata([{}, {}], []), "2 inputs")],
    ids=["cut", "foreign", "miscounted"],
)
def test_damaged_metadata_is_named_and_the_model_runs(cli, content, cause):
    [fault] = cli.json("info", model(content))["metadata_faults"]
    assert cause in fault
    outcome = cli("run", "m.tflite", "x.png", "--std=1", "--backend=numpy")
    assert outcome.status == 0
    assert fault in outcome.err


def test_no_damage_to_the_metadata_or_the_zip_raises_a_stray_error():
    content, rng = Path(model(COLOURED, PETS)).read_bytes(), np.random.default_rng(0)
    start, faults = content.index(COLOURED), 0
    places = [*range(start, start + len(COLOURED)), *range(content.index(b"PK\3\4"), len(content))]
    for place in places:
        changed = bytearray(content)
        changed[place] ^= rng.integers(1, 256)
        faults += bool(pytflite.info(bytes(changed)).metadata_faults)
        try:
            pytflite.run(bytes(changed), pytflite.Inputs(["x.png"]), backend="numpy")
        except pytflite.Error as error:
            assert re.search("metadata|inside the model|does not show how", str(error))
    assert faults > len(places) // 4


def test_sound_gets_the_models_rate_and_channels(cli):
    soundfile.write("x.wav", np.full((4800, 2), [0.5, -0.25]), 48000)
    name = model(metadata([sound(16000, 2)], []), shape=(1, 3200))
    assert values(cli, name, "x.wav")[1600:1604] == pytest.approx([0.5, -0.25] * 2, abs=1e-3)
    assert "48,000 Hz to 16,000 Hz" in cli("run", name, "x.wav", "--backend=numpy").err


def test_eval_uses_the_labels_and_the_scaling(cli):
    # Unscaled, the second channel is the greatest in both.
    for folder, pixel in (("cat", (90, 110, 0)), ("dog", (10, 200, 60))):
        Path("set", folder).mkdir(parents=True)
        Image.new("RGB", (1, 1), pixel).save(f"set/{folder}/x.png")
    Path("set/dog/y.csv").write_text("0.5,9,1")
    name = model(COLOURED, PETS)
    document = cli.json("eval", name, "set", "--backend=numpy")
    assert (document["samples"], document["accuracy"]["top1"]) == (3, 1)
    assert document["classes"] == ["cat", "dog", "ému"]
    Path("set/zebra").mkdir()
    assert "'zebra' is not a label" in cli.refusal("eval", name, "set")
    foreign = model(COLOURED, {"pets.txt": "chat\nchien\nzèbre"})
    assert cli.json("eval", foreign, "set", "--backend=numpy")["classes"][2] == "zebra"


def test_compare_reads_a_file_for_the_side_that_has_metadata(cli):
    Path(model(None, None, "int8", scale=1.0)).rename("bare.tflite")
    np.savez("expected.npz", t2=np.float32([[[[0, 50, 20]]]]))
    name, numpy = model(COLOURED), "--backend=numpy"
    assert cli("compare", "expected.npz", name, "x.png", numpy).status == 0
    assert "(x - 10,100,20) / 2" in cli("compare", name, "bare.tflite", "x.png", numpy).err


def test_compare_takes_a_table_of_samples_and_a_sound(cli):
    name, numpy = model(metadata([sound(8000)], []), shape=(1, 3)), "--backend=numpy"
    Path("x.csv").write_text("a,b,c\n1.5,2,3\n4,5,6\n")
    assert cli.json("compare", name, name, "x.csv", numpy)["samples"] == 2
    assert "heading skipped" in cli("compare", name, name, "x.csv", numpy).err
    soundfile.write("x.wav", np.zeros(9), 16000)
    assert "to 8,000 Hz" in cli("compare", name, name, "x.wav", numpy).err
