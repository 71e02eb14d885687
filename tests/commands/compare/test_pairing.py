from dataclasses import replace

import numpy as np
import pytest

from pytflite import UsageError
from pytflite.format.enums import Activation
from pytflite.format.records import Signature
from pytflite.format.writer import write_model
from tests.commands.compare.examples import (
    FLOAT,
    IMAGES,
    INT8,
    RANDOM,
    anonymous,
    compare,
    tensors_of,
    unary,
    with_float_ends,
)
from tests.support.build import Net, const, out, rand

X = np.random.default_rng(0).uniform(-2, 2, (1, 6)).astype(np.float32)


def methods(result):
    return [layer.paired_by for layer in result.layers if layer.node is not None]


def test_one_graph_is_paired_by_index():
    assert methods(compare(anonymous(FLOAT), INT8, IMAGES)) == ["index"] * 9


def test_other_graphs_are_paired_by_name_and_then_by_structure():
    result = compare(FLOAT, with_float_ends(INT8), IMAGES)
    assert result.passed
    assert methods(result) == ["structure", *["name"] * 8, "structure", "name"]


def test_running_numbers_as_names_do_not_pair_a_conversion_with_a_layer():
    def model(quantize):
        net = Net()
        x = net.input(rand("float32", (1, 6)))
        if quantize:
            x = net.op("QUANTIZE", [x], out("int8", scale=0.02))
            x = net.op("DEQUANTIZE", [x], out("float32"))
        return write_model(
            net.model(net.op("NEG", [net.op("EXP", [x], out("float32"))], out("float32")))
        )

    result = compare(model(False), model(True), X)
    assert (result.passed, result.unpaired) == (True, [])


@pytest.mark.parametrize("order", [1, -1])
def test_a_fused_activation_is_paired_with_the_end_of_its_parts(order):
    def model(fused):
        net, activation = Net(), Activation.RELU if fused else Activation.NONE
        operands = [rand("float32", (1, 6)), const(rand("float32", (5, 6))), None]
        y = net.op(
            "FULLY_CONNECTED", operands, out("float32"), fused_activation_function=activation
        )
        y = y if fused else net.op("RELU", [y], out("float32"))
        return anonymous(write_model(net.model(net.op("TANH", [y], out("float32")))))

    result = compare(*[model(True), model(False)][::order], X)
    assert (result.passed, len(result.layers)) == (True, 2)
    assert [item.op for item in result.unpaired] == ["FULLY_CONNECTED"]


def test_parallel_branches_of_one_shape_are_told_apart():
    def model(factors, extra):
        net = Net()
        x = net.input(rand("float32", (1, 6)))
        made = {k: net.op("MUL", [x, const([k], "float32")], out("float32")) for k in factors}
        y = net.op("SUB", [made[2], made[-3]], out("float32"))
        y = net.op("RESHAPE", [y, const([1, 6])], out("float32")) if extra else y
        return anonymous(write_model(net.model(y)))

    result = compare(model((2, -3), False), model((-3, 2), False), X)
    assert (result.passed, methods(result)) == (True, ["structure"] * 3)
    assert compare(model((2, -3), False), model((-3, 2), True), X).passed
    assert compare(model((2, -3), True), model((-3, 2), False), X).passed


def test_a_conversion_on_both_sides_is_paired_with_itself():
    def model(spare):
        net = Net()
        x = net.input(rand("float32", (1, 6)))
        for _ in range(spare):  # so that the indices differ
            net.tensor(out("float32"))
        y = net.op("QUANTIZE", [x], out("int8", scale=0.5))
        y = net.op("NEG", [net.op("DEQUANTIZE", [y], out("float32"))], out("float32"))
        return anonymous(write_model(net.model(y)))

    result = compare(model(0), model(1), X)
    assert (result.passed, result.unpaired, methods(result)) == (True, [], ["structure"] * 3)


def test_a_missing_output_fails():
    for a, b in ((unary("ABS", "NEG"), unary("ABS")), (unary("ABS"), unary("ABS", "NEG"))):
        result = compare(a, b, X)
        assert (result.passed, result.first_divergence) == (False, None)
        assert [(item.op, item.is_missing_output) for item in result.unpaired] == [("NEG", True)]


def test_outputs_in_another_order_are_called_permuted():
    a, b = unary("ABS", "EXP"), unary("ABS", "EXP", order=(1, 0))
    first = compare(a, b, X).first_divergence
    assert first.problem.startswith("it matches only when permuted: output 1 ('t1') is the ref")
    assert first.error.differing == 0
    assert compare(a, b, X, allow_rearranged=True).passed


def test_outputs_under_each_others_names_are_called_permuted():
    for a in ({"t1": np.exp(X), "t2": abs(X)}, unary("EXP", "ABS")):
        result = compare(a, unary("ABS", "EXP"), X)
        assert all("only when permuted" in layer.problem for layer in result.layers)


def test_a_signature_makes_the_order_of_outputs_free_but_not_their_names():
    def model(order, names):
        net = Net()
        x = net.input(rand("float32", (1, 6)))
        ends = [net.op(op, [x], out("float32")) for op in ("ABS", "EXP")]
        signature = Signature("main", 0, {"x": x}, dict(zip(names, ends, strict=True)))
        return write_model(replace(net.model(*ends[::order]), signatures=(signature,)))

    assert compare(model(1, "ab"), model(-1, "ab"), X).passed
    assert "permuted" in compare(model(1, "ab"), model(1, "ba"), X).first_divergence.problem


@pytest.mark.parametrize("shape", [(1, 4, 5, 3), (1, 3, 3, 3)])
def test_a_transposed_output_is_called_that(shape):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    expected, model = {"y": abs(x).transpose(0, 3, 1, 2)}, unary("ABS", shape=shape)
    first = compare(expected, model, x).first_divergence
    assert first.problem == "it matches only when transposed from NCHW to NHWC"
    assert compare(expected, model, x, allow_rearranged=True).passed
    wrong = compare({"y": expected["y"] * 1.01}, model, x, allow_rearranged=True)
    assert "outside the tolerance" in wrong.first_divergence.problem


def test_classes_in_another_order_are_called_permuted():
    first = compare({"y": np.exp(X)[:, ::-1]}, unary("EXP"), X).first_divergence
    assert first.problem.endswith("permuted along the last axis as [5, 4, 3, 2, 1, 0]")


def test_a_wrong_class_is_not_called_permuted():
    result = compare({"y": [[0, 0.99, 0, 0.01]]}, {"y": [[0.99, 0, 0.01, 0]]})
    assert (result.passed, result.layers[0].rearranged) == (False, None)


def test_other_shapes():
    first = compare({"y": np.zeros((1, 7))}, unary("ABS"), X).first_divergence
    assert first.problem == "the shapes differ: [1, 7] in the reference, and [1, 6]"
    assert first.error is None
    assert "reshaped" in compare({"y": abs(X).reshape(2, 3)}, unary("ABS"), X).layers[0].problem


def test_arrays_may_be_named_after_keras_layers():
    tensors = tensors_of(FLOAT, IMAGES[:1])
    expected = {"stem": tensors[12], "pool": tensors[16] * 2, "anything": tensors[20], "n": [1]}
    result = compare(expected, FLOAT, IMAGES[:1])
    assert [(layer.node, layer.reference_name) for layer in result.layers] == [
        (0, "stem"),
        (4, "pool"),
        (8, "anything"),
    ]
    assert result.first_divergence.node == 4
    assert [item.name for item in result.unpaired if item.side == "reference"] == ["n"]


def test_a_boards_dump_is_flat_integers_by_index():
    x = np.random.default_rng(0).integers(-128, 128, (1, 8, 8, 1), np.int8)
    dump = {f"t{i}": values.ravel().astype(int) for i, values in tensors_of(INT8, x).items()}
    assert compare(dump, INT8, x).passed
    dump["t15"][7] += 1
    first = compare(dump, INT8, x).first_divergence
    assert (first.op, first.error.differing, first.error.max_steps) == ("ADD", 1, 1)


def test_nothing_to_compare_is_no_pass():
    with pytest.raises(UsageError, match="nothing could be paired"):
        compare({"a": np.zeros(3), "b": np.zeros(4)}, FLOAT, RANDOM)
    with pytest.raises(UsageError, match="nothing could be paired"):
        compare({}, FLOAT, RANDOM)
