from dataclasses import replace

import pytest

import pytflite
from pytflite.commands.debug.stepper.tables import explanation_report
from pytflite.format.reader import load_model
from pytflite.format.records import Model
from pytflite.format.writer import write_model
from pytflite.numerics.profile import numerics_names
from pytflite.render.terminal import plain_text
from tests.commands.debug.examples import RAMP, drawn_inputs, folded_weights, ready
from tests.support.build import Net, const, given, out, rand
from tests.support.cases import BOTH, LITERT, case, expectations
from tests.support.drawn_nodes import drawn
from tests.support.layers import dilated, layer, sliding
from tests.support.wheels import run_wheel

IMAGE = (2, 4, 3, 4)
PAIR = [rand("int8", (3, 4), zero_point=5), rand("int8", (4,), scale=0.03, zero_point=-9)]
CASES = [
    case("CONV_2D", *layer("int8", IMAGE, (3, 3, 2, 4)), **sliding((2, 1), activation=1)),
    case("CONV_2D", *layer("int8", IMAGE, (6, 2, 2, 2)), **sliding(**dilated(2, 1)), note="groups"),
    case("CONV_2D", *layer("uint8", IMAGE, (2, 2, 2, 4)), **sliding(), wheels=LITERT),
    case("CONV_2D", *layer("int16", IMAGE, (2, 2, 2, 4)), **sliding()),
    case(
        "DEPTHWISE_CONV_2D",
        *layer("int8", IMAGE, (1, 3, 3, 8), axis=3),
        **sliding((2, 2), depth_multiplier=2),
    ),
    case("FULLY_CONNECTED", *layer("int8", (2, 3, 8), (5, 12))),
    case("FULLY_CONNECTED", *layer("int8", (2, 3, 8), (5, 8), bias=False), keep_num_dims=True),
    case("ADD", PAIR, out("int8", scale=0.06, zero_point=3), fused_activation_function=1),
    case("SUB", PAIR, out("int8", scale=0.06)),
    case("MUL", PAIR, out("int8", scale=0.1, zero_point=-4)),
]
EXPLAINED = [
    *("CONV_2D-uint8", "CONV_2D-int8/int4", "DEPTHWISE_CONV_2D-varying-int8"),
    *("FULLY_CONNECTED-int8", "FULLY_CONNECTED-int16/32", "sum-int8", "sum-far-int8", "sum-int16"),
    *("MUL-uint8", "MUL-far-int8"),
]


def column(explanation, profile):
    return {stage.name: stage.values[profile] for stage in explanation.stages}


def worked_out(stages):
    low, high = map(int, stages["clamp"].split(" to "))
    return min(max(stages["last rounding"] + stages["zero point"], low), high)


def only_step(op, inputs, output, **options):
    net = Net()
    model = net.model(net.op(op, inputs, output, **options))
    return next(ready(model, *net.feeds(1)[0], backend="numpy").steps())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_stages_add_up_to_what_the_wheels_give(case):
    model, feeds = case.built
    step = next(ready(model, *feeds[0], backend="numpy").steps())
    for profile, [[want], *_] in expectations(case):
        for flat in range(0, want.size, 1 + want.size // 25):
            stages = column(pytflite.explain(step, flat), profile)
            assert worked_out(stages) == stages["result"] == want.flat[flat]


def test_a_double_rounding_worked_by_hand():
    """11 / 8 is 1.375, which rounds to 1. Rounded to quarters first, it is 1.5, and so 2."""
    inputs = [
        given("int8", [[3, 4]], scale=1.0, zero_point=1),
        const([[1, 2]], "int8", scale=1.0),
        const([3], scale=1.0),
    ]
    step = only_step("FULLY_CONNECTED", inputs, out("int8", scale=8.0, zero_point=10))
    explanation = pytflite.explain(step, (0, 0))
    assert column(explanation, "micro") == {
        "products": 2,
        "sum of products": 8,
        "bias": 3,
        "accumulator": 11,
        "method": "rounds twice",
        "ratio of scales": 0.125,
        "multiplier": 2**30,
        "shift": -2,
        "product": 1.375,
        "first rounding": 6,
        "shifted right": 1.5,
        "last rounding": 2,
        "zero point": 10,
        "clamp": "-128 to 127",
        "result": 12,
    }
    assert {"litert": 11, "xnnpack": 11, "micro": 12}.items() <= explanation.results.items()
    assert (explanation.parts_at, explanation.differing_count) == ("first rounding", 1)
    assert explanation.parting == ("default", "micro")
    assert ["default", "litert"] in explanation.groups


def test_a_tie_goes_to_even_under_xnnpack():
    """10 / 4 is 2.5."""
    inputs = [given("int8", [[5]], scale=1.0), const([[2]], "int8", scale=1.0)]
    explanation = pytflite.explain(only_step("FULLY_CONNECTED", inputs, out("int8", scale=4.0)))
    stages = column(explanation, "xnnpack")
    assert (stages["method"], stages["first rounding"], stages["result"]) == ("float32", 2.5, 2)
    assert (explanation.parting, explanation.parts_at) == (("default", "xnnpack"), "last rounding")


@pytest.mark.parametrize("kind", EXPLAINED)
def test_every_profile_adds_up_and_fits_a_terminal(kind):
    for seed in range(3):
        content, [feed] = drawn(kind, seed)
        step = next(ready(content, *feed, backend="numpy").steps())
        for element in None, step.outputs[0].data.size - 1:
            explanation = pytflite.explain(step, element)
            assert {*explanation.results, *explanation.refusals} == set(numerics_names())
            for profile in explanation.results:
                stages = column(explanation, profile)
                assert worked_out(stages) == stages["result"]
            lines = plain_text(explanation_report(explanation)).splitlines()
            assert max(map(len, lines)) <= 80


def test_xnnpack_squares_a_tensor_in_float32():
    net = Net()
    x = net.input(given("int8", [7], scale=0.5, zero_point=2))
    model = net.model(net.op("MUL", [x, x], out("int8", scale=2.5, zero_point=1)))
    step = next(ready(model, *net.feeds(1)[0], backend="numpy").steps())
    stages = column(pytflite.explain(step), "xnnpack")
    assert (stages["real square"], stages["product"], stages["result"]) == (6.25, 2.5, 4)
    assert worked_out(stages) == 4  # the tie is 3.5, as the zero point is added first


def test_a_profile_that_refuses_the_node_is_named():
    inputs, output = layer("int16", (1, 2, 2, 1), (1, 1, 1, 1))
    step = only_step("CONV_2D", inputs, replace(output, scale=1e-12), **sliding())
    explanation = pytflite.explain(step)
    assert "outside the range" in explanation.refusals["litert"]
    assert "default" in explanation.results


def test_profiles_with_different_stages_stand_side_by_side():
    inputs = [given("int16", [100], scale=2.0**-12), given("int16", [-22], scale=2.0**-14)]
    step = only_step("ADD", inputs, out("int16", scale=2.0**-12), pot_scale_int16=True)
    litert, micro = (column(pytflite.explain(step), profile) for profile in BOTH)
    assert (litert["b: rounded shift"], litert["accumulator"], litert["result"]) == (-6, None, 94)
    assert (micro["b: rounded shift"], micro["product"], micro["result"]) == (None, 94.5, 95)


def test_the_first_rounding_parts_the_wheels_on_the_anomaly_detector(corpus):
    content = (corpus / "tiny/ad01_int8.tflite").read_bytes()
    for step in ready(content, *drawn_inputs(content), backend="numpy").steps():
        if (explanation := pytflite.explain(step)).differing_count:
            break
    assert explanation.parts_at == "first rounding"
    micro = column(explanation, "micro")
    assert abs(micro["product"]) % 1 < 0.5 == abs(micro["shifted right"]) % 1
    alone = write_model(one_node_of(content, step.index))
    for wheel in BOTH:
        [[want]] = run_wheel(wheel, alone, [[step.inputs[0].data.copy()]])
        assert explanation.results[wheel] == want[explanation.element]


def one_node_of(content, index):
    model = load_model(content)
    node = model.subgraphs[0].operators[index]
    ends = {"inputs": node.inputs[:1], "outputs": node.outputs}
    return Model((replace(model.subgraphs[0], operators=(node,), **ends),))


@pytest.mark.parametrize("element", [12, -1, (3, 0), (0,), (0, 0, 0), 1.5])
def test_an_element_outside_the_output_is_refused(element):
    with pytest.raises(IndexError, match=r"no element .* shape \[3, 4\]"):
        pytflite.explain(only_step("MUL", PAIR, out("int8")), element)


def test_float_nodes_are_refused():
    for step in ready(folded_weights(), RAMP, backend="numpy").steps():
        with pytest.raises(pytflite.UnsupportedError, match="only quantised"):
            pytflite.explain(step)
