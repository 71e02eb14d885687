from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from pytflite.format.records import Signature
from tests.support.build import Net, rand
from tests.support.wheels import run_wheel

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def echo(*specs):
    """A model whose outputs are its inputs."""
    net = Net()
    return net.model(*[net.input(spec) for spec in specs])


def best(document):
    return document["outputs"][0]["top"][0][0]


@pytest.mark.parametrize("model", ["digits_float32.tflite", "digits_int8.tflite"])
def test_every_sample_is_classified(cli, models, model):
    labels = ["--labels", models / "digits_labels.txt", "--backend", "numpy"]
    found = [cli.json("run", models / model, models / f"samples/{d}.png", *labels) for d in DIGITS]
    assert [best(document)["label"] for document in found] == DIGITS


@pytest.mark.parametrize("numerics", ["litert", "micro"])
def test_the_integers_are_the_named_runtimes(cli, models, numerics, backend):
    model, image = models / "digits_int8.tflite", models / "samples/eight.png"
    stored = (np.asarray(Image.open(image), int) - 128).astype(np.int8).reshape(1, 8, 8, 1)
    [[expected]] = run_wheel(numerics, model.read_bytes(), [[stored]])
    document = cli.json("run", model, image, "--numerics", numerics, "--backend", backend)
    assert document["outputs"][0]["values"] == expected.tolist()
    assert document["outputs"][0]["real_values"] == ((expected.astype(int) + 128) / 256).tolist()


def test_a_photograph(cli, corpus, backend):
    files = corpus / "zoo/tf2_mobilenet_v2_1.0_224_ptq.tflite", corpus / "samples/cat.bmp"
    labels = corpus / "samples/imagenet_labels.txt"
    found = best(cli.json("run", *files, "--labels", labels, "--backend", backend))
    assert (found["index"], found["label"]) == (286, "Egyptian cat")


@pytest.mark.parametrize(("image", "scores"), [("person", [-113, 113]), ("no_person", [57, -57])])
def test_images_whose_bytes_are_already_int8(cli, corpus, image, scores):
    files = corpus / "micro/person_detect.tflite", corpus / f"samples/{image}.bmp"
    document = cli.json("run", *files, "--raw", "--numerics=micro", "--backend=numpy")
    assert document["outputs"][0]["values"] == [scores]


def test_each_item_of_a_batch_is_ranked(cli, save, tmp_path):
    np.save(tmp_path / "x.npy", np.array([[-128, 4, 0], [7, 7, 9]], np.int8))
    (tmp_path / "labels.txt").write_text("a\nb\nc\n")
    model = save(echo(rand("int8", (2, 3), scale=0.5, zero_point=1)))
    outcome = cli("run", model, tmp_path / "x.npy", "--labels", tmp_path / "labels.txt", "--top=2")
    rows = [line.split() for line in outcome.out.splitlines() if line.startswith(" ")]
    assert rows == [["1", "1.5", "b"], ["2", "-0.5", "c"], ["2", "4", "c"], ["0", "3", "a"]]
    assert outcome.err == ""


def test_json_is_strict(cli, save, tmp_path):
    model = save(echo(rand("float32", (3,)), rand("complex64", ()), rand("string", (1,))))
    np.savez(tmp_path / "x.npz", [np.nan, np.inf, -np.inf], 1 + 2j, ["café"])
    outputs = cli.json("run", model, tmp_path / "x.npz")["outputs"]
    expected = [["NaN", "Infinity", "-Infinity"], {"real": 1, "imag": 2}, ["café"]]
    assert [output["values"] for output in outputs] == expected


def test_names_and_paths_may_hold_equals_signs(cli, save, tmp_path):
    named = rand("int32", (), record_fields={"name": "k=" + "n" * 300})
    first, second = tmp_path / "é a=1@.npy", tmp_path / "b=2.npy"
    np.save(first, 1)
    np.save(second, 2)
    model = save(echo(named, rand("int32", ())))
    outputs = cli.json("run", model, first, f"k={'n' * 300}={second}")["outputs"]
    assert [output["values"] for output in outputs] == [2, 1]


def test_a_signature_chooses_the_subgraph_and_the_names(cli, save):
    signatures = Signature("a", 0, {"x": 0}, {"y": 0}), Signature("b", 1, {"p": 0}, {"q": 0})
    subgraphs = echo(rand("float32", (2,))).subgraphs + echo(rand("int32", (3,))).subgraphs
    model = save(replace(echo(), subgraphs=subgraphs, signatures=signatures))
    [output] = cli.json("run", model, "--random", "--signature=b")["outputs"]
    assert (output["name"], output["type"], output["shape"]) == ("q", "int32", [3])
    assert "--signature chooses one of ['b']" in cli("run", model, "--random").err
    assert "['a', 'b']" in cli.refusal("run", model, "--random", "--signature=c")


def test_outputs_are_saved_by_name_without_pickle(cli, save, tmp_path):
    fields = {"record_fields": {"name": "file"}}
    model = save(echo(rand("int32", (2,), **fields), rand("string", (1,), **fields)))
    np.savez(tmp_path / "in.npz", [4, 5], ["word"])
    assert cli("run", model, tmp_path / "in.npz", "-o", tmp_path / "out.npz").status == 0
    with np.load(tmp_path / "out.npz") as saved:
        assert {k: v.tolist() for k, v in saved.items()} == {"file": [4, 5], "file#1": [b"word"]}


def test_a_failed_run_leaves_files_as_they_were(cli, save, tmp_path):
    model, x = save(echo(rand("int32", ()), rand("int32", ()))), tmp_path / "x.npy"
    np.save(x, 1)
    (tmp_path / "link.npy").symlink_to(x)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "one of the inputs" in cli.refusal("run", model, x, x, "-o", tmp_path / "link.npy")
    assert "give -o a .npz" in cli.refusal("run", model, "--random", "-o", x)
    assert "could not write" in cli.refusal("run", model, x, x, "-o", tmp_path / "no/y.npz")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.tflite --random", "could not open 'absent.tflite'"),
        ("samples/one.png --random", "a PNG image"),
        ("digits_int8.tflite", "or --random"),
        ("digits_int8.tflite absent.png", "there is no file 'absent.png'"),
        ("digits_int8.tflite samples", "'samples' is a folder"),
        ("digits_int8.tflite README.md", "is not an image"),
        ("digits_int8.tflite digits_labels.txt", "no row of numbers"),
        ("digits_int8.tflite img=samples/one.png", "the inputs are ['image']"),
        ("digits_int8.tflite samples/one.png samples/two.png", "2 inputs are given"),
        ("digits_int8.tflite image=samples/one.png image=samples/two.png", "twice"),
        ("digits_int8.tflite digits_test.npz", "has the shape [360, 8, 8, 1]"),
        ("digits_int8.tflite samples/one.png --mean x", "--mean takes numbers"),
        ("digits_int8.tflite samples/one.png --std 0", "--std must be"),
        ("digits_int8.tflite samples/one.png --std 1 --raw", "excludes"),
        ("digits_int8.tflite --random --seed -1", "--seed"),
        ("digits_int8.tflite --random --top 0", "--top"),
        ("digits_int8.tflite --random --numerics tf", "one of default, litert"),
        ("digits_int8.tflite --random --backend numpy --labels README.md", "for 10 classes"),
        ("digits_int8.tflite --random -o out.csv", ".npz or .npy"),
    ],
)
def test_a_mistake_gets_one_message(cli, models, monkeypatch, arguments, cause):
    monkeypatch.chdir(models)
    assert cause in cli.refusal("run", *arguments.split(), "--json")
