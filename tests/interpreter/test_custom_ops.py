"""Operators written in Python, through `custom_ops=`."""

import traceback

import numpy as np
import pytest

import pytflite
from pytflite import Kernel, micro
from pytflite.format.writer import write_model
from tests.support.build import Net, const, given, out, rand, variable
from tests.support.cases import Poisoned, one_node

X = rand("float32", (3,))
VALUES = np.float32([1, 2, 3])


def load(kernel, inputs=(X,), outputs=X, **options):
    content = write_model(one_node("Mine", inputs, outputs, **options)(Net()))
    return Poisoned(model_content=content, custom_ops={"Mine": kernel})


def kernel_of(**members):
    methods = {name: staticmethod(m) if callable(m) else m for name, m in members.items()}
    return type("Mine", (Kernel,), methods)


@pytest.mark.parametrize(
    "type_",
    ["bool", "string", "float16", "float32", "float64"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)],
)
def test_each_type_has_a_view(type_):
    def reverse(node):
        node.outputs[0].data = node.inputs[0].data[::-1]

    spec = rand(type_, (9,))
    x = spec.draw(np.random.default_rng(0))
    for kernel in kernel_of(eval=reverse), lambda x: x[::-1]:
        [y] = load(kernel, [spec], spec).run(x)
        assert (y.dtype, y.tolist()) == (x.dtype, x.tolist()[::-1])


@pytest.mark.parametrize("type_", ["complex64", "resource", "variant", "int4", "bfloat16"])
def test_any_other_type_is_refused_by_name(type_):
    with pytest.raises(pytflite.UnsupportedError, match=f"node 0 .* cannot see the type {type_}"):
        load(np.copy, outputs=out(type_)).allocate_tensors()


@pytest.mark.parametrize("spec", [X, rand("string", (3,))], ids=["float32", "string"])
def test_inputs_are_read_only(spec):
    def overwrite(x):
        x[0] = x[1]

    with pytest.raises(ValueError, match="read-only"):
        load(overwrite, [spec]).run(spec.draw(np.random.default_rng(0)))


def test_a_variable_tensor_is_writable():
    def tally(x, total):
        total += x
        return total

    interpreter = load(tally, [X, variable("float32", (3,))])
    assert [interpreter.run(VALUES)[0].tolist() for _ in "ab"] == [[1, 2, 3], [2, 4, 6]]


def test_a_function_may_lack_inputs_and_give_several_outputs():
    def several(x, absent, k):
        return x * k, absent is None, ["é", b"\0"]

    outputs = [X, out("bool"), out("string")]
    results = load(several, [X, None, const(2)], outputs).run(VALUES)
    assert [r.tolist() for r in results] == [[2, 4, 6], True, ["é".encode(), b"\0"]]


def test_an_operator_over_constants_runs_in_every_invoke():
    interpreter = load(iter(range(5)).__next__, [], out("int32"))
    assert [interpreter.run()[0].item() for _ in range(3)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("type_", "result", "message"),
    [
        ("int8", [1, 300], "cannot hold the value 300"),
        ("int32", [1.5], "cannot hold the value 1.5"),
        ("float32", ["one"], "cannot hold the result"),
        ("string", [1], "must be str or bytes, not int"),
        ("float32", None, "must return 1 arrays, not 0"),
        ("float32", (VALUES, VALUES), "must return 1 arrays, not 2"),
    ],
)
def test_a_result_that_does_not_suit_the_output_is_refused(type_, result, message):
    with pytest.raises(pytflite.OperatorError, match=f"node 0 .*{message}"):
        load(lambda x: result, outputs=out(type_)).run(VALUES)


def test_a_string_output_is_encoded_when_eval_ends():
    def write(node):
        node.outputs[0].data[:2] = "é\0", b""

    [words] = load(kernel_of(eval=write), outputs=out("string", (2,))).run(VALUES)
    assert words.tolist() == [b"\xc3\xa9\0", b""]


def test_a_kernel_has_options_and_the_three_kinds_of_buffer():
    class Ramp(Kernel):
        def prepare(self, node):
            [x] = node.inputs
            self.work = node.scratch(x.shape, x.dtype)
            self.table = node.persistent(np.arange(*x.shape) * node.options["ramp"]["steps"][1])
            self.count = node.state([0])
            node.outputs[0].resize(x.shape)

        def eval(self, node):
            self.count.data += 1
            np.add(node.inputs[0].data, self.table.data, out=self.work.data)
            node.outputs[0].data = self.work.data * self.count.data

    interpreter = load(Ramp, outputs=out("float32"), ramp={"steps": [0, 10]})
    interpreter.allocate_tensors()
    assert interpreter.get_output_details()[0]["shape"].tolist() == [3]
    assert [interpreter.run(VALUES)[0].tolist() for _ in "ab"] == [[1, 12, 23], [2, 24, 46]]
    interpreter.reset_all_variables()
    assert interpreter.run(VALUES)[0].tolist() == [1, 12, 23]
    assert interpreter.run(VALUES[:2])[0].tolist() == [1, 12]


def test_options_that_are_not_a_flexbuffer_can_be_read_raw():
    def write(node):
        node.outputs[0].data = list(node.raw_options)

    assert load(kernel_of(eval=write), raw_options=b"\7\0\1").run(VALUES)[0].tolist() == [7, 0, 1]


def test_prepare_runs_for_each_value_of_a_shape_input():
    kernel = kernel_of(
        shape_inputs=(0,),
        prepare=lambda node: node.outputs[0].resize(node.inputs[0].data),
        eval=lambda node: node.outputs[0].data.fill(1),
    )
    interpreter = load(kernel, [given("int32", [1])])
    assert [interpreter.run(np.int32([n]))[0].tolist() for n in (2, 1)] == [[1, 1], [1]]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"inputs": 2}, "number of inputs must be 2, not 1"),
        ({"prepare": lambda node: node.inputs[0].data}, "has no data yet"),
        ({"prepare": lambda node: node.inputs[0].resize([9])}, "is an input"),
        ({"eval": lambda node: node.outputs[0].resize([9])}, "set `dynamic_outputs = True`"),
    ],
)
def test_a_kernel_s_mistakes_are_explained(members, message):
    with pytest.raises(pytflite.OperatorError, match=f"node 0 .*{message}"):
        load(kernel_of(**members)).run(VALUES)


@pytest.mark.parametrize("given_", [Kernel(), dict, 3])
def test_only_kernel_classes_and_functions_are_taken(given_):
    with pytest.raises(pytflite.UsageError, match="'Mine' must be a subclass of"):
        load(given_)


@pytest.mark.parametrize("method", ["__init__", "prepare", "eval"])
def test_an_exception_keeps_its_traceback_and_gains_the_node(method):
    def faulty(*_):
        return {}["missing"]

    with pytest.raises(KeyError) as caught:
        load(kernel_of(**{method: faulty})).run(VALUES)
    assert traceback.extract_tb(caught.tb)[-1].name == "faulty"
    assert "in node 0 (Mine)" in caught.value.__notes__[0]


def test_a_builtin_is_replaced_for_one_interpreter_only(backend):
    class Softmax(Kernel):
        def eval(self, node):
            node.outputs[0].data = node.inputs[0].data * node.options["beta"]

    net = Net()
    x = net.input(X)
    y = net.op("SOFTMAX", [net.op("ADD", [x, x], X)], X, beta=0.25)
    content = write_model(net.model(net.op("MUL", [y, y], X)))
    ours, builtin = (
        pytflite.Interpreter(model_content=content, backend=backend, custom_ops=custom_ops)
        for custom_ops in ({"SOFTMAX": Softmax}, None)
    )
    assert ours.run(VALUES)[0].tolist() == [0.25, 1, 2.25]
    assert [step.op for step in ours.steps()] == ["ADD", "SOFTMAX", "MUL"]
    assert ours.get_tensor(3).tolist() == [0.25, 1, 2.25]
    exponentials = np.exp(VALUES / 2)
    np.testing.assert_allclose(
        builtin.run(VALUES)[0], (exponentials / sum(exponentials)) ** 2, 1e-5
    )


def test_the_micro_interpreter_takes_them_too():
    content = write_model(one_node("Mine", [X], X)(Net()))
    interpreter = micro.Interpreter.from_bytes(content, custom_ops={"Mine": np.negative})
    interpreter.set_input(VALUES, 0)
    interpreter.invoke()
    assert interpreter.get_output(0).tolist() == [-1, -2, -3]


def test_what_a_kernel_leaves_unwritten_is_zero():
    def mark_the_largest(node):
        node.outputs[0].data[node.inputs[0].data.argmax()] = 1

    spec = rand("float32", (3,))
    interpreter = load(kernel_of(eval=mark_the_largest), [spec], spec)
    for row in np.eye(3, dtype=np.float32):
        assert interpreter.run(row)[0].tolist() == row.tolist()
