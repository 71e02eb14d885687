"""Serial logs, and arrays that hold only a tensor's first values. The wheel plays the board."""

from functools import cache

import numpy as np
import pytest

from pytflite import UsageError
from pytflite.commands.compare.report.verdict import verdict
from pytflite.format.reader import load_model
from pytflite.format.writer import write_model
from tests.commands.compare.examples import INT8, compare
from tests.support.build import Net, out, rand

MAIN = load_model(INT8).subgraphs[0]
INDICES = [int(operator.outputs[0]) for operator in MAIN.operators]
X = np.random.default_rng(0).integers(-128, 128, (3, 8, 8, 1), np.int8)
MICRO = f"{INT8}@micro"


@cache
def board(row=0):
    runtime = pytest.importorskip("tflite_micro").runtime
    keep_all = runtime.InterpreterConfig.kPreserveAllTensors
    micro = runtime.Interpreter.from_file(str(INT8), arena_size=2**20, intrepreter_config=keep_all)
    micro.set_input(X[row : row + 1], 0)
    micro.invoke()
    return [np.ravel(micro.GetTensor(index, 0)["tensor_data"]).copy() for index in INDICES]


def printed(label, values, spell=str):
    rows = [" ".join(map(spell, values[at : at + 16].tolist())) for at in range(0, len(values), 16)]
    return [f"{label}: {rows[0]}", *rows[1:]]


def invoke(row=0, spell=str, most=None, with_input=False):
    lines = printed("input", X[row].ravel(), spell) if with_input else []
    for node, values in enumerate(board(row)):
        lines += printed(f"node {node}", values[:most], spell)
    return lines


@pytest.fixture
def against(tmp_path):
    def against(lines, inputs=X[:1], model=MICRO, end="\r\n", **options):
        text = "\r\n".join(lines) + end
        (tmp_path / "putty.log").write_bytes(b"\xff\0\xe0\x9c\nrst:0x1 mode:2\n" + text.encode())
        return compare(tmp_path / "putty.log", model, inputs, **options)

    return against


def covered(result):
    assert result.passed
    return sum(layer.error.values for layer in result.layers)


def whole():
    return sum(map(len, board()))


@pytest.mark.parametrize(
    "form",
    [
        "12:03:44.120 -> {}",
        "12:03:44.120 > {}",
        "[2024-05-06 12:03:44.120] {}",
        "2024-05-06T12:03:44Z {}",
        "[    1.234567] {}",
        "\x1b[0;32mI (1234) app: {}\x1b[0m",
        "[00:00:01.234,567] \x1b[0m<inf> app: {}\x1b[0m",
        "[  1234][I][main.cpp:20] loop(): {}",
        "00> {}\n",
    ],
)
def test_time_stamps_are_passed_over(against, form):
    lines = ["arena: 2282 bytes", *invoke(), "node 3: 12 ms", "Took:", "31"]
    assert covered(against(map(form.format, lines))) == whole()


@pytest.mark.parametrize(
    "spell",
    [
        lambda v: f"{v % 256},",
        lambda v: f"{v % 2**32:x}",
        lambda v: f"{v % 2**32}",
        lambda v: f"{v % 256:X}",
        lambda v: f"0x{v % 256:02x}",
        lambda v: f"{v:.2f}",
    ],
)
def test_integers_however_they_are_spelt(against, spell):
    assert covered(against(invoke(spell=spell))) == whole()
    lines = [*invoke(spell=spell)[:-1], *printed("output", board()[-1] ^ 1, spell)]
    assert against(lines).first_divergence.node == len(INDICES) - 1


def test_labels_of_every_kind(against):
    labels = [f"tensor {INDICES[0]}", MAIN.tensors[INDICES[1]].name, "pointwise", "Node 3 (ADD)"]
    result = against(line for pair in zip(labels, board()) for line in printed(*pair))  # noqa: B905
    assert covered(result) == sum(map(len, board()[:4]))


def test_a_tag_that_is_repeated_on_every_line(against):
    rows = board()[0].reshape(-1, 16).view(np.uint8)
    assert covered(against(f"I (9) node 0: {row.tobytes().hex(' ')}" for row in rows)) == rows.size


def test_another_task_may_print_in_the_middle(against):
    lines = invoke()
    assert covered(against([*lines[:2], "W (12) wifi: 1 2 3", *lines[2:]])) == whole()


def test_values_after_a_garbled_line_are_not_shifted(against):
    lines = invoke()
    result = against([*lines[:2], "1\ufffd7 3", *lines[3:]])
    assert covered(result) == whole() - len(board()[0]) + 32


def test_the_verdict_says_what_a_prefix_covers(against):
    result = against(invoke(most=8))
    assert covered(result) == 8 * len(INDICES)
    assert f"covers {8 * len(INDICES)} of {whole():,} values" in verdict(result)[1]


def test_a_last_value_that_is_cut_short_is_not_a_difference(against):
    at = next(at for at, value in enumerate(board()[0]) if at > 1 and value < -99)
    lines = printed("node 0", board()[0][: at + 1])
    assert covered(against(lines, end="")) == at + 1
    lines[-1] = lines[-1][:-1]
    assert covered(against(lines, end="")) == at
    assert not against(lines).passed


def test_several_invokes_with_their_inputs(against):
    lines = [line for row in range(3) for line in invoke(row, with_input=True)]
    assert covered(against(lines, None)) == 3 * whole()
    assert against(lines[100:-50], None).samples == 2
    assert against(lines[100:-50], X).passed
    assert against(lines, X[::-1]).first_divergence.op == "input"
    assert against(invoke() * 2).samples == 2
    with pytest.raises(UsageError, match="holds 3 invokes, and only 2 samples"):
        against(lines, X[:2])


def test_the_profile_that_gives_the_log_is_named(against):
    result = against(invoke(most=500), model=f"{INT8}@xnnpack")
    assert not result.passed
    assert "micro" in result.reproduced_by


@pytest.mark.parametrize("form", ["{:.2f}", "{:f}", "{:g}", "{:.3e}"])
def test_reals_agree_to_the_digits_that_were_printed(against, form):
    net, x = Net(), np.float32([[0.123456789, -1e-3, 12.345678, 0]])
    model = write_model(net.model(net.op("NEG", [rand("float32", (1, 4))], out("float32"))))
    assert covered(against(printed("output", -x[0], form.format), x, model)) == 4
    assert not against(printed("output", 0.02 - x[0], form.format), x, model).passed
    assert not against(["output: 0.0 0.0 0.0 0.0"], x / 1000, model).passed
    scores = (board()[-1] + 128.0) / 256
    assert against(printed("output", scores, form.format)).passed
    assert not against(printed("output", np.roll(scores, 1), form.format)).passed


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["hello"], "neither a model nor a log"),
        (["node 40: 1 2"], "runs another model"),
        (["output: " + "1 " * 11], "line 3 .* 11 values, where there is room for 10"),
        (["output: 300 1"], "from 1 to 300, are not int8"),
        (["output: 80 01 17"], "decimal or hexadecimal"),
        (["node 0: 7f", "node 1: -3", "node 2: 17"], "decimal or hexadecimal"),
    ],
)
def test_a_log_that_does_not_fit(against, lines, message):
    with pytest.raises(UsageError, match=message):
        against(lines)


@pytest.mark.parametrize("key", [lambda i: f"t{i}", lambda i: MAIN.tensors[i].name])
def test_prefixes_in_arrays(key):
    arrays = {key(i): values[:8].view(np.uint8) for i, values in zip(INDICES, board(), strict=True)}
    assert covered(compare(arrays, MICRO, X[:1])) == 8 * len(INDICES)
    arrays[key(INDICES[2])] = board()[2][:8] ^ 1
    result = compare(arrays, MICRO, X[:1])
    assert result.first_divergence.node == 2
    assert "An earlier node may differ too" in verdict(result)[-1]


def test_an_output_of_another_shape_is_no_prefix():
    result = compare({MAIN.tensors[INDICES[-1]].name: board()[-1][None, :8]}, MICRO, X[:1])
    assert "shapes differ" in result.first_divergence.problem


def test_values_that_a_kernel_leaves_stale_do_not_count(against):
    net, x = Net(), np.int16([1, 2, 3, 4, 5, 6])
    options = {"end_index": 2, "start_index": 1}
    energy = net.op("SignalEnergy", [rand("int16", (6,), scale=None)], out("uint32"), **options)
    model = write_model(net.model(net.op("CAST", [energy], out("int32"))))
    assert against(["node 0: 999 25 999", "node 1: 999 25 999"], x, model).passed
    assert not against(["node 0: 0 26 0"], x, model).passed
