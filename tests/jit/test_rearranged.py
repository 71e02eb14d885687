"""Elementwise steps with reshapes and transposes between them, which fusion sees through."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytflite.format.writer import write_model
from tests.jit.guards import guard
from tests.jit.nets import Layers
from tests.support.build import Net, const, out, rand
from tests.support.cases import (
    LITERT,
    Case,
    assert_same,
    case,
    check,
    compiled_program,
    run_compiled,
)
from tests.support.wheels import run_wheel


def factors(data, size):
    """A shape of up to four axes with this many elements."""
    shape = []
    for _ in range(data.draw(st.integers(0, 3))):
        divisors = [n for n in range(1, size + 1) if size % n == 0]
        shape.append(data.draw(st.sampled_from(divisors)))
        size //= shape[-1]
    return (*shape, size)


def drawn_step(data, layers, x, shape, earlier):
    """One more node, and its shape. `earlier` has the shape of each tensor so far."""
    kind = data.draw(st.sampled_from(["reshape", "transpose", "reverse", "add", "mul", "join"]))
    if kind == "reshape":
        shape = factors(data, math.prod(shape))
        return layers.op("RESHAPE", x, const(shape)), shape
    if kind == "transpose":
        axes = data.draw(st.permutations(range(len(shape))))
        return layers.op("TRANSPOSE", x, const(axes)), tuple(shape[axis] for axis in axes)
    if kind == "reverse":
        return layers.op("REVERSE_V2", x, const([len(shape) - 1])), shape
    if kind == "mul":
        own = [data.draw(st.sampled_from([1, size])) for size in shape]
        return layers.op("MUL", x, layers.input(*own)), shape
    other = data.draw(st.sampled_from([t for t, its in earlier.items() if its == shape]))
    if kind == "add":
        return layers.op("ADD", x, other), shape
    return layers.op("CONCATENATION", x, other, axis=0), (2 * shape[0], *shape[1:])


@pytest.mark.parametrize("format_", ["float32", "int8"])
@settings(max_examples=60)
@given(data=st.data())
def test_a_drawn_chain_gives_the_wheels_results(format_, data):
    net = Net()
    layers = Layers(net, format_)
    x, shape = layers.conv(layers.input(1, 4, 9, 3), (20, 1, 1, 3)), (1, 4, 9, 20)
    earlier = {x: shape}
    for _ in range(data.draw(st.integers(3, 9))):
        x, shape = drawn_step(data, layers, x, shape, earlier)
        earlier[x] = shape
    outputs, feeds = sorted({x, data.draw(st.sampled_from(list(earlier)))}), net.feeds(1)
    # The wheel keeps every tensor. Otherwise it may add in place over one that is read again.
    (values,) = run_wheel("litert", write_model(net.model(*earlier)), feeds)
    want = [value for tensor, value in zip(earlier, values, strict=True) if tensor in outputs]
    assert_same(run_compiled(write_model(net.model(*outputs)), feeds), [want])


def test_a_step_waits_for_the_copy_that_a_transposed_and_flattened_operand_takes():
    def build(net):
        layers = Layers(net, "int8")
        x = layers.op(
            "RESHAPE", layers.conv(layers.input(1, 4, 9, 3), (20, 1, 1, 3)), const([2, 360])
        )
        x = layers.op("RESHAPE", layers.op("TRANSPOSE", x, const([1, 0])), const([720]))
        return net.model(layers.op("ADD", layers.op("MUL", x, layers.input(1)), x))

    check(Case("flattened", build, LITERT), ["jit"])


def routines_of(each):
    program = compiled_program(write_model(each.built[0]), each.built[1][0])
    return [line.split()[0] for line in str(program).splitlines() if line.startswith(" ")]


def test_an_activation_between_two_transposes_joins_the_convolution_before():
    """As PyTorch's converter writes a network of Conv1d."""

    def build(net):
        layers = Layers(net, "float32")
        x = layers.conv(layers.input(1, 1, 30, 4), (16, 1, 1, 4))
        x = layers.op("TRANSPOSE", x, const([0, 3, 1, 2]))
        x = layers.op("TANH", layers.op("RESHAPE", x, const([1, 16, 30])))
        x = layers.op("RESHAPE", x, const([1, 16, 1, 30]))
        x = layers.op("TRANSPOSE", x, const([0, 2, 3, 1]))
        return net.model(layers.conv(x, (8, 1, 1, 16)))

    each = Case("conv1d", build, LITERT)
    check(each, ["jit"])
    assert routines_of(each) == ["MatrixProduct", "MatrixProduct"]


@pytest.mark.parametrize("type_", ["float32", "int8", "int16", "int64"])
@pytest.mark.parametrize("shape", [(2, 37, 3), (3, 2, 600), (1, 19, 70), (2, 600, 17)])
def test_a_transpose_works_in_tiles_between_guard_pages(type_, shape, monkeypatch):
    inputs = [rand(type_, shape), const([0, 2, 1])]
    each = case("TRANSPOSE", inputs, out(type_), wheels=(), expected=lambda x: [x.swapaxes(1, 2)])
    assert routines_of(each) == ["Transposing"]
    for side in ("before", "after"):
        with monkeypatch.context() as patch:
            guard(patch, side)
            check(each, ["jit"])
