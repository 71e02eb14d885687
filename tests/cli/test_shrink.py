from dataclasses import replace

import numpy as np
import pytest

import pytflite
from pytflite.commands.shrink import proof
from pytflite.format import edit
from pytflite.format.offline_plan import OFFLINE_PLAN, offline_offsets, with_offline_plan
from pytflite.format.reader import load_model
from pytflite.interpreter.options import run_options
from tests.micro.firmware_models import firmware_model, staircase
from tests.micro.wheel import head_bytes, play_on_both
from tests.support.build import Net, const, out, rand


def wheels_outputs(path, outputs=1):
    main = load_model(path).subgraphs[0]
    rng, inputs = np.random.default_rng(0), [main.tensors[index] for index in main.inputs]
    script = [
        [rng.integers(-100, 100, t.shape).astype(t.type.dtype) for t in inputs] for _ in range(3)
    ]
    _, (_, results) = play_on_both(path.read_bytes(), script, outputs, backend="numpy")
    return [[array.tolist() for array in invoke] for invoke in results]


def test_the_wheel_runs_it_in_the_lower_bound_with_the_same_answers(cli, save, tmp_path):
    path, small = save(staircase(Net())), tmp_path / "small.tflite"
    result = cli.json("shrink", path, "-o", small)
    assert (head_bytes(path.read_bytes()), head_bytes(small.read_bytes())) == (8192, 6144)
    assert result["ram"][0]["head_bytes"] == {"before": 8192, "after": 6144}
    assert (result["plan"], result["invokes_compared"]) == ("new", 3)
    assert result["file_bytes"]["after"] == small.stat().st_size
    assert wheels_outputs(small) == wheels_outputs(path)
    again = cli.json("shrink", small, "-o", tmp_path / "again.tflite")
    assert again["plan"] == "kept"
    assert (tmp_path / "again.tflite").read_bytes() == small.read_bytes()


@pytest.mark.parametrize("name", ["resource variable", "branch with state", "svdf", "conv"])
def test_state_and_subgraphs_survive(save, tmp_path, name):
    model, small = firmware_model(name), tmp_path / "small.tflite"
    pytflite.shrink(path := save(model), output=small)
    outputs = len(model.subgraphs[0].outputs)
    assert wheels_outputs(small, outputs) == wheels_outputs(path, outputs)


def test_a_variable_of_a_later_subgraph_finds_no_offset_at_its_index(save, tmp_path):
    pytflite.shrink(save(firmware_model("branch with state")), output=tmp_path / "small.tflite")
    small = load_model(tmp_path / "small.tflite")
    [index] = [i for i, tensor in enumerate(small.subgraphs[1].tensors) if tensor.is_variable]
    assert OFFLINE_PLAN in small.metadata
    assert [row[index] for row in offline_offsets(small)] == [None, None]


@pytest.mark.parametrize("name", ["tiny/vww_96_int8", "zoo/wake_word_okay_nabu"])
def test_one_plan_reaches_every_builds_bound(corpus, tmp_path, name):
    result = pytflite.shrink(corpus / f"{name}.tflite", output=tmp_path / "small.tflite")
    for saving in result.ram:
        bound = pytflite.memory(corpus / f"{name}.tflite", target=saving.target).lower_bound_bytes
        assert saving.head_bytes.after == bound < saving.head_bytes.before


def test_what_the_device_never_reads_is_dropped(cli, save, tmp_path):
    net, row = Net(), rand("float32", (1000,))
    net.tensor(const(row))
    y = net.input(row)
    for _ in range(3):
        y = net.op("ADD", [y, const(np.arange(1000), "float32")], row)
    model = replace(net.model(y, callees=[Net().subgraph()]), metadata={"notes": b"x" * 500})
    outcome = cli("shrink", save(model), "-o", small := tmp_path / "small.tflite")
    assert "3 repeated or unused buffers" in " ".join(outcome.out.split())
    assert small.stat().st_size < 4000 + 1000
    [subgraph] = load_model(small).subgraphs
    assert [tensor.name for tensor in subgraph.tensors] == [""] * 7
    assert wheels_outputs(small) == wheels_outputs(tmp_path / "model.tflite")


def test_equal_zero_points_are_stored_once(save, tmp_path):
    model = firmware_model("5x5 depthwise")
    pytflite.shrink(path := save(model), output=tmp_path / "small.tflite")
    sixteen_zeros = (16).to_bytes(4, "little") + bytes(16 * 8)
    assert path.read_bytes().count(sixteen_zeros) == 2
    assert (tmp_path / "small.tflite").read_bytes().count(sixteen_zeros) == 1


def test_a_plan_that_overwrites_live_tensors_is_replaced(cli, save, tmp_path):
    model = staircase(Net())
    broken = with_offline_plan(model, [[None if t.data else 0 for t in model.subgraphs[0].tensors]])
    outcome = cli("shrink", save(broken), "-o", small := tmp_path / "small.tflite")
    assert "overwrites tensors" in " ".join(outcome.err.split())
    assert head_bytes(small.read_bytes()) == 6144
    with pytest.raises(pytflite.ModelError, match="over tensor"):
        proof.require_sound_plan(broken)


def test_an_operator_that_we_lack_is_compared_but_not_run(cli, save, tmp_path):
    net = Net()
    model = net.model(net.op("Mine", [rand("int8", (4,))], out("int8", (4,)), gain=3))
    result = cli.json("shrink", save(model), "-o", tmp_path / "s.tflite", "--target", "cortex-m4")
    assert (result["invokes_compared"], result["unknown_operators"]) == (0, ["Mine"])


def test_the_proof_notices_a_changed_weight_scale_option_or_wire():
    model = firmware_model("conv")
    [conv], tensors = model.subgraphs[0].operators, model.subgraphs[0].tensors
    weights = tensors[1]
    rescaled = replace(weights.quantization, scales=weights.quantization.scales * 1.001)
    relu = type(conv.options)(
        conv.options.table, **{**conv.options, "fused_activation_function": 1}
    )
    changed = [
        edit.replace_tensors(
            model, 0, {1: replace(weights, data=memoryview(bytes(len(weights.data))))}
        ),
        edit.replace_tensors(model, 0, {1: replace(weights, quantization=rescaled)}),
        edit.replace_operators(model, 0, {0: [replace(conv, options=relu)]}),
        edit.replace_operators(model, 0, {0: [replace(conv, inputs=(0, 1, -1))]}),
    ]
    for other in changed:
        with pytest.raises(pytflite.ModelError, match="would differ"):
            proof.require_same_program(model, other)
    with pytest.raises(pytflite.ModelError, match="outputs would differ"):
        proof.require_same_answers(model, changed[0], run_options("micro", "numpy"))


def test_mistakes_write_nothing(cli, save, tmp_path):
    path = save(staircase(Net()))
    assert "one of the inputs" in cli.refusal("shrink", path, "-o", path)
    assert "cortex-m4" in cli.refusal(
        "shrink", path, "-o", tmp_path / "s.tflite", "--target", "litert"
    )
    assert list(tmp_path.iterdir()) == [path]


def test_a_head_too_large_for_offsets_gets_no_plan(save, tmp_path):
    net, huge = Net(), rand("float32", (2**29,))
    model = net.model(net.op("Mine", [huge, huge], huge))
    assert pytflite.shrink(save(model), output=tmp_path / "small.tflite").plan == "none"


def test_a_damaged_model_is_refused(cli, save, tmp_path):
    net = Net()
    x = net.op("NEG", [rand("float32", (4,))], out("float32", (4,)))
    model = net.model(net.op("ABS", [x], out("float32", (4,))))
    (main,) = model.subgraphs
    swapped = replace(model, subgraphs=(replace(main, operators=main.operators[::-1]),))
    small = tmp_path / "small.tflite"
    assert "before node 1 writes it" in cli.refusal("shrink", save(swapped), "-o", small)
    assert not small.exists()
