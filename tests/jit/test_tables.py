"""Nodes that are together a function of one byte become one table."""

from dataclasses import replace

import numpy as np
import pytest

from pytflite.format.writer import write_model
from tests.jit.nets import Layers
from tests.support.build import Net, const, given, out
from tests.support.cases import assert_same, compiled_program, run_compiled
from tests.support.wheels import XNNPACK, run_wheel


def swish(layers, x):
    lowest = np.iinfo(layers.format).min
    gate = layers.net.op("LOGISTIC", [x], out(layers.format, scale=1 / 256, zero_point=lowest))
    return [layers.op("MUL", x, gate), gate]


def polynomial(layers, x):
    def number(value):
        return const(replace(layers.same, shape=(), values=value))

    y = layers.op("MUL", layers.op("SUB", number(100), x), number(7))
    return [layers.op("HARD_SWISH", layers.op("ADD", layers.op("MUL", y, x), y))]


def two_sources(layers, x):
    other = layers.op("HARD_SWISH", layers.input(256))
    return [layers.op("ADD", swish(layers, x)[0], other)]


def built(network, format_):
    net = Net()
    layers = Layers(net, format_)
    every_byte = np.arange(256).astype(format_)
    x = net.input(given(format_, every_byte, zero_point=layers.same.zero_point))
    return write_model(net.model(*network(layers, x))), net.feeds(1)


@pytest.mark.parametrize("wheel, numerics", [("litert", "litert"), ("litert-default", XNNPACK)])
@pytest.mark.parametrize("format_", ["int8", "uint8"])
@pytest.mark.parametrize("network", [swish, polynomial, two_sources])
def test_every_byte_gives_the_wheels_result(network, format_, wheel, numerics):
    content, feeds = built(network, format_)
    assert_same(run_compiled(content, feeds, numerics=numerics), run_wheel(wheel, content, feeds))


def test_a_swish_multiplies_nothing():
    content, (feed,) = built(lambda *arguments: swish(*arguments)[:1], "int8")
    (routine,) = compiled_program(content, feed).routines
    assert routine.count("look_up") == 1
    assert "product" not in routine
