"""The tables of what TFLite Micro runs, held against the wheel through `check --target micro`."""

from itertools import islice

import pytest

import pytflite
from pytflite.format.enums import BUILTIN_CODES
from pytflite.micro.operators import CONSTANT_INPUTS, TYPES
from pytflite.runtime.registry import REGISTRY
from tests.commands.check.planted import ROWS
from tests.micro.probes import (
    Probe,
    micro_answers,
    micro_registers,
    run_time_probes,
    type_probes,
)
from tests.support.build import Net, const, out, rand
from tests.support.cases import one_node
from tests.support.layers import layer, sliding
from tests.support.recurrent import FEATURES, lstm_tensors
from tests.support.storage import narrowed
from tests.support.wheels import needs_wheel


def errors(content):
    return {finding.rule for finding in pytflite.check(content, target="micro").errors}


@needs_wheel("micro")
def test_the_operators_are_the_wheel_s():
    ops = sorted({*BUILTIN_CODES, *REGISTRY, *TYPES} - {"CUSTOM"})
    registered = {op for op, is_known in zip(ops, micro_registers(ops), strict=True) if is_known}
    assert registered == TYPES.keys() - {"ethos-u"}  # which takes a build for that accelerator


@needs_wheel("micro")
def test_the_types_are_the_wheel_s():
    groups = {
        (op, signature): group
        for op in TYPES.keys() & REGISTRY.keys()
        for signature, group in type_probes(op).items()
    }
    answers = iter(micro_answers([probe.question for group in groups.values() for probe in group]))
    wrong = []
    for key, group in groups.items():
        runs = any(list(islice(answers, len(group))))
        found = [errors(probe.question[0]) for probe in group]
        # `micro` gives the wheel's answer even where that is wrong, which is then a variant.
        passes = any(rules <= ({"micro-variant"} if runs else set()) for rules in found)
        if runs != passes:
            wrong.append((key, runs))
    assert len(groups) > 500
    assert wrong == []


@needs_wheel("micro")
def test_the_inputs_that_must_be_constant_are_the_wheel_s():
    probes = {
        (op, position): probe
        for op in TYPES.keys() & REGISTRY.keys()
        for position, probe in run_time_probes(op).items()
    }
    answers = micro_answers([probe.question for probe in probes.values()])
    refused = {key for key, runs in zip(probes, answers, strict=True) if not runs}
    assert refused == {(op, at) for op, positions in CONSTANT_INPUTS.items() for at in positions}


def cube(rank):
    return rand("float32", (2,) * rank)


def transpose(order):
    return one_node("TRANSPOSE", [cube(len(order)), const(order)], out("float32"))


def strided(rank, entries, **options):
    bounds = [const([value] * entries) for value in (1, 2, 1)]
    return one_node("STRIDED_SLICE", [cube(rank), *bounds], out("float32"), **options)


def joined(x, count=2):
    return one_node("CONCATENATION", [x] * count, out("float32"))


def pool(zero_point):
    y, window = out("int8", zero_point=zero_point), sliding(filter_width=2, filter_height=2)
    return one_node("MAX_POOL_2D", [rand("int8", (1, 2, 2, 3))], y, **window)


def lstm(activation=4, count=24, **form):
    inputs, y, _ = lstm_tensors("float32", (2, 3, FEATURES), **form)
    options = {"fused_activation_function": activation}
    return one_node("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs[:count], y, **options)


def dense_int4(per_channel):
    (x, weights, _), y = layer("int8", (2, 8), (4, 8), per_channel=per_channel, bias=False)
    return one_node("FULLY_CONNECTED", [x, narrowed(weights, "int4"), None], y)


def depthwise(format_):
    tensors = layer(format_, (1, 4, 4, 3), (1, 3, 3, 3), axis=3)
    return one_node("DEPTHWISE_CONV_2D", *tensors, **sliding(depth_multiplier=1))


def quantize(scale):
    return one_node("QUANTIZE", [ROWS], out("int8", (2, 4), scale=scale))


def added(scale):
    return one_node("ADD", [rand("int16", (9,), scale=scale)] * 2, out("int16", scale=scale))


# A form that Micro runs, and the nearest that it does not.
EDGES = {
    "transpose-rank": (transpose([4, 3, 2, 1, 0]), transpose([5, 4, 3, 2, 1, 0])),
    "transpose-negative": (transpose([1, 0]), transpose([-1, 0])),
    "slice-rank": (strided(4, 4), strided(5, 5)),
    "slice-entries": (strided(2, 2), strided(2, 1)),
    "slice-ellipsis": (strided(2, 2), strided(2, 2, ellipsis_mask=1)),
    "slice-new-axis": (strided(2, 2), strided(2, 2, new_axis_mask=1)),
    "join-count": (joined(ROWS, 10), joined(ROWS, 11)),
    "join-rank": (joined(cube(6)), joined(cube(7))),
    "join-empty": (joined(ROWS), joined(rand("float32", (0, 4)))),
    "pool": (pool(0), pool(1)),
    "lstm-activation": (lstm(), lstm(activation=1)),
    "lstm-inputs": (lstm(), lstm(count=20)),
    "lstm-projection": (lstm(), lstm(projection=5)),
    "lstm-coupled": (lstm(), lstm(coupled=True)),
    "int4": (dense_int4(per_channel=False), dense_int4(per_channel=True)),
    "bias": (depthwise("int16"), depthwise("int16/32")),
    "quantize": (quantize(0.1), quantize([0.1, 0.2])),
    "unscaled": (added(0.001), added(None)),
}


@needs_wheel("micro")
@pytest.mark.parametrize("edge", EDGES)
def test_the_edge_of_a_kernel_is_the_wheel_s(edge):
    nets = Net(), Net()
    probes = [Probe(b(net), net.feeds(1)[0]) for b, net in zip(EDGES[edge], nets, strict=True)]
    questions = [probe.question for probe in probes]
    assert micro_answers(questions) == [True, False]
    assert errors(questions[0][0]) == set()
    assert errors(questions[1][0]) in ({"micro-variant"}, {"micro-empty-tensor"})
