import numpy as np
import pytest

import pytflite
from pytflite.format.reader import load_model
from pytflite.format.writer import write_model
from tests.commands.debug.examples import (
    RAMP,
    X,
    doubling_loop,
    drawn_inputs,
    folded_weights,
    output_of,
    ready,
)
from tests.support.build import Net, const, out
from tests.support.cases import assert_same
from tests.support.flow import COUNTER, counted, like, loop, program
from tests.support.wheels import drive, in_child, needs_wheel
from tests.test_models import TINY

THREE = np.int32([3])


def preserved_by_litert(content, inputs, places):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    drive(interpreter, [inputs])
    return [np.asarray(interpreter.get_tensor(index, subgraph)) for subgraph, index in places]


def check_against_litert(content, inputs, backend, unwritten=()):
    seen = {
        (step.subgraph, tensor.index): tensor.data.copy()
        for step in ready(content, *inputs, backend=backend).steps()
        for tensor in step.outputs
    }
    # LiteRT's get_tensor raises for an empty tensor.
    seen = {place: data for place, data in seen.items() if data.size and place not in unwritten}
    assert_same([list(seen.values())], [in_child(preserved_by_litert, content, inputs, list(seen))])
    return seen


@needs_wheel("litert")
@pytest.mark.parametrize("name", [*TINY, "kws_ref_model_float32"])
def test_steps_match_litert_on_public_models(corpus, name, backend):
    content = (corpus / "tiny" / f"{name}.tflite").read_bytes()
    seen = check_against_litert(content, drawn_inputs(content), backend)
    assert len(seen) == len(load_model(content).subgraphs[0].operators)


@needs_wheel("litert")
@pytest.mark.parametrize("name", ["digits_int8", "digits_float32"])
def test_steps_match_litert_on_the_digit_models(models, name, backend):
    content = (models / f"{name}.tflite").read_bytes()
    assert len(check_against_litert(content, drawn_inputs(content), backend)) == 9


@needs_wheel("litert")
def test_steps_match_litert_in_the_last_pass_of_a_loop(backend):
    seen = check_against_litert(write_model(doubling_loop()), [THREE, RAMP], backend)
    assert {subgraph for subgraph, _ in seen} == {0, 1, 2}


@needs_wheel("litert")
def test_steps_match_litert_on_a_public_recurrent_loop(corpus, backend):
    content = (corpus / "zoo/wake_word_precise_while.tflite").read_bytes()
    main = load_model(content).subgraphs[0]
    used = {index for operator in main.operators for index in operator.inputs}
    [loop] = [operator for operator in main.operators if operator.op == "WHILE"]
    # LiteRT may leave a WHILE's unused outputs unwritten.
    unwritten = [(0, index) for index in loop.outputs if index not in used]
    seen = check_against_litert(content, drawn_inputs(content), backend, unwritten)
    assert {subgraph for subgraph, _ in seen} == {0, 1, 2}


def test_every_pass_of_a_loop_is_seen_before_the_loop_itself(backend):
    order, doubled = [], []
    for step in ready(doubling_loop(), THREE, RAMP, backend=backend).steps():
        order.append((step.subgraph, step.index, step.op))
        if order[-1] == (2, 1, "ADD"):
            doubled.append(step.outputs[0].data.copy())
    one_pass = [(2, 0, "SUB"), (2, 1, "ADD"), (1, 0, "LESS")]
    assert order == [(0, 0, "ADD"), (1, 0, "LESS"), *one_pass * 3, (0, 1, "WHILE"), (0, 2, "MUL")]
    np.testing.assert_array_equal(doubled, [(RAMP + 1) * 2**n for n in (1, 2, 3)])


def test_a_step_has_its_options_time_and_tensors():
    *folded, step = ready(folded_weights(), RAMP, backend="numpy").steps()
    assert [(s.index, s.op, s.seconds) for s in folded] == [(0, "DEQUANTIZE", 0), (1, "ADD", 0)]
    assert step.seconds > 0
    assert step.options["keep_num_dims"] is False
    assert [(t.index, t.name) for t in step.inputs] == [(0, "t0"), (3, "t3"), (-1, "(absent)")]
    with pytest.raises(ValueError, match="read-only"):
        step.inputs[0].data[...] = 0


def test_stepping_gives_the_integers_of_an_invoke(models, backend):
    content = (models / "digits_int8.tflite").read_bytes()
    inputs = drawn_inputs(content)
    interpreter = ready(content, *inputs, backend=backend)
    list(interpreter.steps())
    np.testing.assert_array_equal(output_of(interpreter), interpreter.run(*inputs)[0])


def test_a_write_inside_a_loop_changes_what_follows(backend):
    interpreter = ready(doubling_loop(), THREE, RAMP, backend=backend)
    for step in interpreter.steps():
        if (step.subgraph, step.index) == (2, 1):
            step.outputs[0].data += 1
    np.testing.assert_array_equal(output_of(interpreter), ((RAMP + 1) * 8 + 7) * 10)


@pytest.mark.parametrize(("node", "factor"), [(0, 2), (1, 1)])
def test_a_write_to_a_folded_output_lasts_for_one_invoke(node, factor, backend):
    interpreter = ready(folded_weights(), RAMP, backend=backend)
    for step in interpreter.steps():
        if step.index == node:
            step.outputs[0].data[...] = [[0, 0, 5]]
    np.testing.assert_array_equal(output_of(interpreter), factor * 5 * RAMP[:, 2:])
    unchanged = RAMP @ [[2], [4], [6]]
    list(interpreter.steps())
    np.testing.assert_array_equal(output_of(interpreter), unchanged)
    np.testing.assert_array_equal(interpreter.run(RAMP)[0], unchanged)


def reshaped_by_a_folded_shape(net, x):
    shape = net.op("ADD", [const([1, 1]), const([2, 1])], out("int32"))
    return [net.op("RESHAPE", [x, shape], out("float32"))]


def looped_by_a_folded_count(net, x):
    return loop(net, [net.op("ADD", [const([1]), const([1])], like(COUNTER)), x], [X])[1:]


def folded_result(net, x):
    return [net.op("ADD", [const([1]), const([1])], like(COUNTER))]


@pytest.mark.parametrize(
    ("build", "values", "reason"),
    [
        (reshaped_by_a_folded_shape, [6, 1], r"the shape \[6, 1\], but its shape was fixed"),
        (looped_by_a_folded_count, [1], r"node 1 \(WHILE\) reads it"),
        (folded_result, [1], "an output of its subgraph"),
    ],
)
def test_a_folded_output_that_cannot_change_says_why(build, values, reason):
    model = program(build, X, callees=counted(lambda net, x: [x], X))(Net())
    interpreter = ready(model, RAMP, backend="numpy")
    [before] = interpreter.run(RAMP)
    steps = interpreter.steps()
    next(steps).outputs[0].data = values
    with pytest.raises(pytflite.UsageError, match=reason):
        list(steps)
    np.testing.assert_array_equal(interpreter.run(RAMP)[0], before)


def test_leaving_inside_a_loop_leaves_the_interpreter_usable(backend):
    interpreter = ready(doubling_loop(), THREE, RAMP, backend=backend)
    step = next(step for step in interpreter.steps() if (step.subgraph, step.index) == (2, 1))
    np.testing.assert_array_equal(step.outputs[0].data, (RAMP + 1) * 2)
    steps = interpreter.steps()
    next(steps), next(steps), next(steps)
    with pytest.raises(KeyboardInterrupt):
        steps.throw(KeyboardInterrupt)
    interpreter.invoke()
    np.testing.assert_array_equal(output_of(interpreter), (RAMP + 1) * 80)


def test_an_old_step_refuses_to_show_reused_memory():
    first, *_ = ready(doubling_loop(), THREE, RAMP, backend="numpy").steps()
    with pytest.raises(pytflite.UsageError, match="copy `data` inside the loop"):
        _ = first.outputs[0].data
    options = {"backend": "numpy", "experimental_preserve_all_tensors": True}
    first, *_ = ready(doubling_loop(), THREE, RAMP, **options).steps()
    np.testing.assert_array_equal(first.outputs[0].data, RAMP + 1)


@pytest.mark.parametrize(
    "intrude",
    [
        lambda interpreter: interpreter.invoke(),
        lambda interpreter: next(interpreter.steps()),
        lambda interpreter: interpreter.resize_tensor_input(0, [4, 3]),
        lambda interpreter: interpreter.run(np.ones((4, 3), np.float32)),
    ],
)
def test_steps_do_not_go_on_after_another_invoke_or_a_resize(intrude):
    interpreter = ready(folded_weights(), RAMP, backend="numpy")
    steps = interpreter.steps()
    next(steps)
    intrude(interpreter)
    with pytest.raises(pytflite.UsageError, match="invoked or resized during steps"):
        next(steps)


def test_steps_need_allocated_tensors():
    with pytest.raises(RuntimeError, match="allocate_tensors"):
        pytflite.Interpreter(model_content=write_model(folded_weights())).steps()
