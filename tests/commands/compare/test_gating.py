"""A difference fails if it can matter, and only then."""

import numpy as np
import pytest

from pytflite.commands.compare.report.text import text_report
from pytflite.commands.compare.report.verdict import verdict
from pytflite.format.writer import write_model
from pytflite.render.terminal import plain_text
from tests.commands.compare.examples import FLOAT, IMAGES, INT8, RANDOM, coarsened, compare
from tests.support.build import Net, const, out, rand
from tests.support.flow import like, program, subgraph

ROW = rand("float32", (1, 128))
X = np.random.default_rng(0).uniform(-1, 1, (1, 128)).astype(np.float32)


def chain(*steps):
    """Each step is an operator and its constant operand, if it has one."""
    net = Net()
    y = net.input(ROW)
    for op, *operands in steps:
        constants = [const(np.float32(operand), "float32") for operand in operands]
        y = net.op(op, [y, *constants], out("float32"), **{"beta": 1} if op == "SOFTMAX" else {})
    return write_model(net.model(y))


def attention(mask):
    return chain(("ADD", [[0] * 127 + [mask]]), ("SOFTMAX",))


@pytest.mark.parametrize("mask", [-3.4e38, -1e9, -100])
def test_any_mask_that_masks_passes(mask):
    assert compare(attention(-np.inf), attention(mask), X).passed


@pytest.mark.parametrize("mask", [0, -3])
def test_a_mask_that_is_lost_or_weak_fails_where_it_is_added(mask):
    assert compare(attention(-np.inf), attention(mask), X).first_divergence.op == "ADD"


def test_one_lost_place_of_a_mask_fails_even_where_the_sqnr_is_enough():
    x = np.append(X[:, :-1], [[0]], 1).astype(np.float32)
    result = compare(attention(-np.inf), attention(0), x, min_sqnr=15)
    assert result.layers[-1].error.sqnr > 20
    assert result.first_divergence.op == "ADD"


def test_the_padding_of_a_max_pool_passes_and_an_erased_mask_fails(corpus):
    def converted(name, kind):
        files = f"{name}_f32.tflite", f"{name}_{kind}.tflite", f"{name}_torch.npz"
        return compare(*(corpus / "pytorch" / file for file in files))

    pooled = converted("stem", "int8")
    assert pooled.passed
    assert [layer.op for layer in pooled.layers if layer.excused] == ["PADV2"]
    first = converted("bert", "int8_lost_mask").first_divergence
    assert (first.op, first.causes[0].kind) == ("SELECT_V2", "mask")


def test_a_value_near_zero_may_stray_only_a_little():
    y = np.random.default_rng(0).normal(size=1000)
    y[0] = 0
    for error, passed in ((3e-4, True), (2e-3, False)):  # both leave more than 80 dB
        assert compare({"y": y}, {"y": np.append(error, y[1:])}).passed is passed


def test_noise_that_the_next_node_drowns_passes_but_a_wrong_node_does_not():
    def model(factor, addend):
        return chain(("MUL", [factor]), ("ADD", [addend]))

    assert compare(model(1e-8, 1), model(-1e-8, 1), X).passed
    assert compare(model(1, 1e6), model(-1, 1e6), X).first_divergence.op == "MUL"


def test_nans_pass_only_if_they_are_dropped():
    def model(op):
        net = Net()
        x = net.input(ROW)
        root = net.op("SQRT", [x], out("float32"))
        if op == "ARG_MAX":
            return write_model(net.model(net.op(op, [root, const(1)], out("int32"), output_type=2)))
        is_positive = net.op("GREATER", [x, const([0], "float32")], out("bool"))
        return write_model(net.model(net.op(op, [is_positive, root, x], out("float32"))))

    assert compare(model("SELECT"), model("SELECT"), X).passed
    assert compare(model("ARG_MAX"), model("ARG_MAX"), X).first_divergence.op == "SQRT"


def test_a_node_inside_a_composite_answers_for_its_own_error(corpus):
    models = (corpus / f"pytorch/llama_{kind}_ekv32.tflite" for kind in ("f32", "q4_block32"))
    result = compare(*models, RANDOM, signature="decode")
    inner = [layer for layer in result.layers if layer.subgraph > 1]
    assert min(layer.error.sqnr for layer in inner) < 20
    assert not any(layer.problem for layer in inner)
    assert result.worst[0].causes[0].kind == "coarse_weights"
    lines = plain_text(text_report(result)).splitlines()
    assert lines[0].startswith("First divergence")
    assert (
        len(lines)
        < 50
        < len(result.layers)
        < len(plain_text(text_report(result, True)).split("\n"))
    )


def two_signatures(factor, shape=(1, 128), keys=(0, 1)):
    def times(net, x):
        return [net.op("MUL", [x, const([factor], "float32")], out("float32", shape))]

    def main(net, x):
        return [net.op("ABS", [x], like(ROW))]

    second = subgraph(times, rand("float32", shape))
    return write_model(program(main, ROW, callees=[second], signatures=keys)(Net()))


def test_every_signature_is_compared():
    result = compare(two_signatures(2), two_signatures(3), X)
    assert [(part.signature, part.passed) for part in result.coverage] == [
        ("s0", True),
        ("s1", False),
    ]
    assert (result.passed, result.first_divergence.subgraph) == (False, 1)
    assert compare(two_signatures(2), two_signatures(3), X, signature="s0").passed


def test_a_signature_that_the_inputs_do_not_fit_gets_made_up_values():
    result = compare(two_signatures(2, (3, 5)), two_signatures(3, (3, 5)), X)
    assert "The signature 's1' fails, in 1 tensor on 1 made-up sample." in verdict(result)


def test_a_lost_signature_fails_and_a_recording_covers_one():
    lost = compare(two_signatures(2), two_signatures(2, keys=(0,)), X)
    assert (lost.passed, verdict(lost)[0]) == (
        False,
        "The signature 's1' fails: only the reference has it.",
    )
    recorded = compare({"y0": abs(X)}, two_signatures(2), X)
    assert recorded.passed
    assert "The signature 's1' was not compared: a recording holds one signature." in verdict(
        recorded
    )


@pytest.mark.parametrize(
    "options",
    [
        {"ignore": 1},
        {"ignore": ["DEPTHWISE_CONV_2D"]},
        {"ignore": "depthwise"},
        {"outputs_only": True},
    ],
)
def test_a_node_can_be_left_out_of_the_gate(options):
    model = coarsened(INT8, 1, 24)
    assert [x.node for x in compare(FLOAT, model, IMAGES).layers if x.problem] == [1]
    result = compare(FLOAT, model, IMAGES, **options)
    assert (result.passed, [x.node for x in result.layers if x.excused]) == (True, [1])


def test_outputs_are_gated_whatever_else_is_not():
    result = compare(chain(("ABS",), ("EXP",)), chain(("NEG",), ("EXP",)), X, outputs_only=True)
    assert result.first_divergence.op == "EXP"
