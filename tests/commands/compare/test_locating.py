import math

import numpy as np
import pytest

import pytflite
from pytflite.format.writer import write_model
from tests.commands.compare.examples import (
    FLOAT,
    IMAGES,
    INT8,
    RANDOM,
    anonymous,
    coarsened,
    compare,
    scrambled,
    with_float_ends,
)
from tests.support.build import Net, const, out, rand
from tests.support.wheels import needs_wheel


def located(result):
    return result.first_divergence.node, result.worst[0].node


@pytest.mark.parametrize("node", [0, 2, 7])
@pytest.mark.parametrize(("reference", "source"), [(FLOAT, FLOAT), (FLOAT, INT8), (INT8, INT8)])
def test_scrambled_weights(reference, source, node):
    result = compare(reference, scrambled(source, node), IMAGES)
    assert located(result) == (node, node)
    assert result.layers[-1].error.sqnr < 20 < result.layers[-1].own_error.sqnr


@pytest.mark.parametrize("node", [0, 1, 2])
@pytest.mark.parametrize("reference", [FLOAT, INT8])
def test_a_coarse_scale_is_not_blamed_on_the_next_node(reference, node):
    result = compare(reference, coarsened(INT8, node, 32), IMAGES)
    assert located(result) == (node, node)
    if reference is FLOAT:
        assert result.worst[1].own_error.sqnr > result.worst[0].own_error.sqnr + 6


def test_two_faults_are_the_two_worst(backend):
    result = compare(FLOAT, scrambled(scrambled(INT8, 1), 5), IMAGES, backend=backend)
    assert {layer.node for layer in result.worst[:2]} == {1, 5}


def test_the_float_model_is_the_reference_on_either_side():
    assert compare(INT8, FLOAT, IMAGES) == compare(FLOAT, INT8, IMAGES)


def test_a_fault_is_found_without_names_and_between_conversions():
    result = compare(anonymous(FLOAT), with_float_ends(scrambled(INT8, 2)), IMAGES)
    assert located(result) == (3, 3)
    assert not result.unpaired
    assert result.layers[-1].own_error.sqnr == math.inf  # DEQUANTIZE loses nothing


def test_an_input_that_clips_is_the_first_divergence():
    assert compare(FLOAT, INT8, IMAGES * 4).first_divergence.op == "input"


def test_own_error_of_a_sum_is_only_its_own_constant():
    def chain(first, second):
        net = Net()
        y = net.input(rand("float32", (2,)))
        for addend in (first, second):
            y = net.op("ADD", [y, const([addend] * 2, "float32")], out("float32"))
        return write_model(net.model(y))

    last = compare(chain(1, 2), chain(5, 2.5), np.zeros(2, np.float32)).layers[-1]
    assert (last.error.max_difference, last.own_error.max_difference) == (4.5, 0.5)


def test_the_profiles_part_at_a_fully_connected(corpus):
    model = corpus / "tiny/ad01_int8.tflite"
    first = compare(f"{model}@litert", f"{model}@micro", RANDOM).first_divergence
    assert (first.op, first.error.max_steps) == ("FULLY_CONNECTED", 1)


@needs_wheel("micro")
def test_micro_numerics_are_the_wheels(corpus):
    model = corpus / "tiny/ad01_int8.tflite"
    result = compare(f"{model}@micro", f"{model}@native-micro", RANDOM, samples=3)
    assert (result.passed, len(result.layers), result.samples) == (True, 10, 3)


def test_visual_wake_words_accumulates_late_and_errs_first(corpus):
    models = (corpus / f"tiny/vww_96_{kind}.tflite" for kind in ("float", "int8"))
    result = compare(*models, corpus / "samples/person.bmp")
    accumulated = sorted(result.layers, key=lambda layer: layer.error.sqnr)
    assert {layer.node for layer in accumulated[:2]} == {19, 21}
    assert result.worst[0].node == 0


def test_every_pass_of_a_loop_is_compared(corpus, tmp_path):
    model = corpus / "zoo/wake_word_precise_while.tflite"
    trace = pytflite.trace(model, RANDOM, output=tmp_path / "t.npz", backend="numpy")
    node = next(n for n in trace.nodes if n.visit == 3 and n.op == "FULLY_CONNECTED")
    arrays = dict(np.load(trace.path))
    arrays[node.outputs[0].key] += 1
    np.savez(trace.path, **arrays)
    first = compare(trace.path, model).first_divergence
    assert (first.subgraph, first.node) == (node.subgraph, node.index)
    assert first.error.differing == math.prod(first.shape) < first.error.values


def test_state_does_not_carry_from_one_sample_to_the_next(corpus):
    model = corpus / "micro/trained_lstm.tflite"
    x = np.random.default_rng(0).random((3, 28, 28), np.float32)
    fresh = [pytflite.Interpreter(model, backend="numpy").run(row[None])[0][0] for row in x]
    assert compare({"sequential": fresh}, model, x).passed
