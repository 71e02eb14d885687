from dataclasses import replace

import numpy as np
import pytest

import pytflite
from pytflite.format.reader import load_model
from pytflite.format.writer import write_model
from tests.commands.debug.examples import RAMP, X, doubling_loop, edited, folded_weights
from tests.support.build import Net
from tests.support.cases import BOTH, assert_same
from tests.support.flow import accumulate, counted, initialiser, program
from tests.support.wheels import run_wheel

RANDOM = pytflite.Inputs(random=True)


@pytest.fixture
def part(tmp_path):
    return tmp_path / "part.tflite"


def check_on_wheel(wheel, model, inputs, nodes, part):
    """Returns the part, and the outputs that were saved and that the wheel gives."""
    made = pytflite.extract(
        model, inputs, nodes=nodes, output=part, numerics=wheel, backend="numpy"
    )
    arrays = np.load(made.arrays)
    given, expected = ([arrays[t.name] for t in side] for side in (made.inputs, made.outputs))
    assert_same(run_wheel(wheel, part.read_bytes(), [given]), [expected])
    return load_model(part), expected


@pytest.mark.parametrize("wheel", BOTH)
@pytest.mark.parametrize("name", ["pretrainedResnet_quant", "pretrainedResnet"])
def test_the_middle_of_resnet_runs_on_the_wheels(corpus, part, name, wheel):
    model = corpus / "tiny" / f"{name}.tflite"
    [graph] = check_on_wheel(wheel, model, RANDOM, slice(5, 9), part)[0].subgraphs
    assert [operator.op for operator in graph.operators] == ["CONV_2D", "CONV_2D", "ADD", "CONV_2D"]
    # The skip connections cross both cuts.
    assert (len(graph.inputs), len(graph.outputs), len(graph.tensors)) == (2, 2, 12)


@pytest.mark.parametrize("wheel", BOTH)
@pytest.mark.parametrize("nodes", [slice(2, 4), slice(-2, None), slice(None, 1)], ids=str)
def test_parts_of_the_digit_model_run_on_the_wheels(models, part, nodes, wheel):
    model = models / "digits_int8.tflite"
    [graph] = check_on_wheel(wheel, model, RANDOM, nodes, part)[0].subgraphs
    whole = load_model(model).subgraphs[0]
    assert [o.op for o in graph.operators] == [o.op for o in whole.operators[nodes]]
    assert part.stat().st_size < model.stat().st_size / 3


@pytest.mark.parametrize("wheel", BOTH)
def test_folded_weights_become_constants(part, wheel):
    content, inputs = write_model(folded_weights()), pytflite.Inputs([RAMP])
    model, [result] = check_on_wheel(wheel, content, inputs, slice(2, 3), part)
    assert len(model.subgraphs[0].inputs) == 1
    np.testing.assert_array_equal(result, RAMP @ [[2], [4], [6]])


def test_a_loop_brings_only_the_subgraphs_that_it_calls(part):
    main, *callees = doubling_loop().subgraphs
    first, loop, last = main.operators
    moved = type(loop.options)(loop.options.table, cond_subgraph_index=4, body_subgraph_index=3)
    main = replace(main, operators=(first, replace(loop, options=moved), last))
    unused = counted(lambda net, x: [x], X)
    content = write_model(replace(doubling_loop(), subgraphs=(main, *unused, *callees[::-1])))
    inputs = pytflite.Inputs([np.int32([3]), RAMP])
    model, [_, result] = check_on_wheel("litert", content, inputs, slice(1, 2), part)
    assert len(model.subgraphs) == 3
    np.testing.assert_array_equal(result, (RAMP + 1) * 8)


def test_tensors_that_share_a_name_are_kept_apart(part):
    content = write_model(edited(edited(folded_weights(), 0, name="x"), 4, name="x"))
    model, _ = check_on_wheel("litert", content, RANDOM, slice(None), part)
    [graph] = model.subgraphs
    assert [graph.tensors[i].name for i in graph.inputs + graph.outputs] == ["x", "x#4"]


def test_an_input_that_is_marked_as_a_variable_stays_an_input(part):
    content = write_model(edited(folded_weights(), 0, is_variable=True))
    _, [result] = check_on_wheel("litert", content, pytflite.Inputs([RAMP]), slice(None), part)
    np.testing.assert_array_equal(result, RAMP @ [[2], [4], [6]])


def test_a_bias_with_the_axis_of_its_weights_is_mended(models, part):
    model = load_model(models / "digits_int8.tflite")
    old = replace(model.subgraphs[0].tensors[8].quantization, axis=3)
    content = write_model(edited(model, 8, quantization=old))
    check_on_wheel("litert", content, RANDOM, slice(1, 2), part)


def test_state_that_earlier_nodes_set_up_is_not_left_behind(part):
    content = write_model(program(accumulate(X), X, callees=[initialiser(X)])(Net()))
    with pytest.raises(pytflite.UsageError, match="take 0:4"):
        pytflite.extract(content, RANDOM, nodes=slice(1, 4), output=part)
    assert not list(part.parent.iterdir())
    check_on_wheel("litert", content, RANDOM, slice(0, 4), part)
    check_on_wheel("litert", content, RANDOM, slice(3, 4), part)


def test_neither_file_is_written_over_an_input(part):
    np.savez(given := part.with_suffix(".npz"), RAMP)
    with pytest.raises(pytflite.UsageError, match="one of the inputs"):
        pytflite.extract(
            write_model(folded_weights()), pytflite.Inputs([given]), nodes=slice(3), output=part
        )
    assert list(part.parent.iterdir()) == [given]
