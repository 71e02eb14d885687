import numpy as np
import pytest

from tests.commands.debug.examples import HOSTILE, RAMP, doubling_loop, edited, with_nan_weight


@pytest.fixture
def digits(models):
    return models / "digits_int8.tflite", "--random", "--backend", "numpy"


@pytest.fixture
def looping(save, tmp_path):
    np.savez(tmp_path / "inputs.npz", np.int32([4]), RAMP)
    model = save(edited(doubling_loop(), 3, name=HOSTILE))
    return model, tmp_path / "inputs.npz", "--backend", "numpy"


@pytest.mark.parametrize(
    ("filters", "indices"),
    [
        ([], range(9)),
        (["--nodes", "2:5"], [2, 3, 4]),
        (["--nodes=-2:"], [7, 8]),
        (["--nodes", "4"], [4]),
        (["--op", "conv_2d", "--op", "ADD"], [0, 2, 3, 5]),
        (["--name", "RELU"], [0, 1, 5]),
        (["--name", "relu", "--op", "CONV_2D", "--nodes", "1:"], [5]),
    ],
)
def test_filters(cli, digits, filters, indices):
    assert [n["index"] for n in cli.json("trace", *digits, *filters)["nodes"]] == list(indices)


def test_a_saved_trace_is_whole_and_shows_as_it_did(cli, digits, tmp_path):
    filtered = cli("trace", *digits, "--op", "NONE", "-o", tmp_path / "t.npz")
    assert filtered.out == "no node passes the filters\n"
    assert cli("trace", tmp_path / "t.npz").out == cli("trace", *digits).out
    assert "no inputs" in cli.refusal("trace", tmp_path / "t.npz", "--random")


def test_the_first_nan_is_named_whatever_the_filters(cli, save, models):
    model = save(with_nan_weight(models / "digits_float32.tflite", 5))
    arguments = model, "--random", "--backend", "numpy", "--nodes", "0"
    _, found, inputs = cli("trace", *arguments).out.partition("from node 5 (CONV_2D)")
    assert found
    assert "NaN 1" in inputs
    assert cli.json("trace", *arguments)["first_non_finite"]["node"]["index"] == 5


def test_a_loop_shows_its_first_and_last_pass(cli, looping):
    def passes(*more):
        lines = cli("trace", *looping, "--nodes", "2/1", *more).out.splitlines()
        return [line.split()[0] for line in lines if "ADD" in line]

    assert passes() == ["2/1", "2/1#3"]
    assert passes("--full") == ["2/1", "2/1#1", "2/1#2", "2/1#3"]


def test_names_stay_text_within_80_columns(cli, looping):
    lines = cli("trace", *looping, "--nodes", "0").out.splitlines()
    assert len(lines) == 3
    assert max(map(len, lines)) <= 80
    assert "3 [bold " in lines[2]


def test_extract_writes_a_part_that_run_takes(cli, digits, tmp_path):
    part = tmp_path / "part.tflite"
    made = cli.json("extract", *digits, "--nodes", "2:4", "-o", part)
    assert made["nodes"] == [2, 3]
    assert [[t["index"] for t in made[side]] for side in ("inputs", "outputs")] == [[13, 12], [15]]
    [result] = cli.json("run", part, made["arrays"], "--backend", "numpy")["outputs"]
    assert result["values"] == np.load(made["arrays"])[result["name"]].tolist()


@pytest.mark.parametrize(
    ("command", "nodes", "file", "message"),
    [
        ("trace", "1-3", "t.npz", "as A:B"),
        ("trace", "1:3", "t.npy", "writes a .npz"),
        ("extract", "3:3", "p.tflite", "the nodes 0:9"),
        ("extract", "9", "p.tflite", "the nodes 0:9"),
        ("extract", "1/0:2", "p.tflite", "A:B alone"),
        ("extract", "0:2", "p.npz", "writes a .tflite"),
        ("extract", "0:2", "missing/p.tflite", "could not write"),
    ],
)
def test_refusals_write_nothing(cli, digits, tmp_path, command, nodes, file, message):
    assert message in cli.refusal(command, *digits, "--nodes", nodes, "-o", tmp_path / file)
    assert not list(tmp_path.iterdir())
