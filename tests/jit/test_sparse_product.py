"""A product that leaves out the zeros of a rectified input gives what the full product does."""

import numpy as np
import pytest

import pytflite
from pytflite.format.enums import Activation
from pytflite.format.writer import write_model
from pytflite.jit import backend
from pytflite.jit.native import targets
from tests.jit.guards import guard
from tests.jit.nets import Layers
from tests.jit.test_targets import WIDEST, emulated
from tests.support.build import const, out, rand
from tests.support.cases import LITERT, Case, assert_same, check, compiled_program, run_ours

pytestmark = pytest.mark.skipif("avx2" not in targets.available_targets(), reason="x86 only")


def rectified(layers, *shape, share=0.3):
    """An input after a RELU, of which about this `share` is not zero."""
    return layers.op("RELU", rand("float32", shape, low=share - 1, high=share))


def dense(rows, depth, channels, share=0.3):
    def build(net):
        layers = Layers(net, "float32")
        x = rectified(layers, rows, depth, share=share)
        return net.model(layers.weighted("FULLY_CONNECTED", x, (channels, depth)))

    return Case(f"{rows}x{depth}x{channels}-{share}", build, LITERT)


def conv(shape, weights, **options):
    def build(net):
        layers = Layers(net, "float32")
        y = layers.conv(rectified(layers, *shape), weights, activation=Activation.RELU6, **options)
        return net.model(layers.depthwise(y, weights[0]))

    return Case(f"{shape}-{weights}", build, LITERT)


CASES = [
    dense(1, 64, 33),
    dense(1, 257, 100),
    dense(7, 127, 48),
    dense(20, 1100, 150, share=0.02),
    dense(3, 128, 64, share=0),
    dense(3, 128, 64, share=1),
    conv((2, 5, 7, 70), (35, 1, 1, 70)),
    conv((1, 9, 9, 65), (40, 1, 1, 65), stride=(2, 2)),
    conv((1, 2, 9, 24), (48, 1, 3, 24)),
    conv((1, 3, 4, 130), (80, 1, 1, 65)),
]


def skips_zeros(each):
    return "SparseProduct" in str(compiled_program(write_model(each.built[0]), each.built[1][0]))


@pytest.mark.parametrize("each", CASES, ids=lambda each: each.name)
def test_it_gives_the_wheels_results_between_guard_pages(each, monkeypatch):
    narrow, wide = targets.TARGETS["avx2"], emulated(targets.TARGETS[WIDEST])
    for target, side in (narrow, "before"), (narrow, "after"), (wide, "after"):
        with monkeypatch.context() as patch:
            patch.setattr(backend, "choose_target", lambda target=target: target)
            guard(patch, side)
            assert skips_zeros(each)
            check(each, ["jit"])


@pytest.mark.parametrize("each", CASES[1:4], ids=lambda each: each.name)
def test_a_stepped_invoke_takes_every_step_and_gives_the_same_bits(each):
    interpreter = pytflite.Interpreter(model_content=write_model(each.built[0]), backend="jit")
    (whole,) = interpreter.run(*each.built[1][0])
    list(interpreter.steps())
    stepped = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    assert stepped.tobytes() == whole.tobytes()


@pytest.mark.parametrize("value", [np.nan, np.inf, -0.0, 1e-45])
def test_a_strange_input_is_not_taken_for_a_zero(value):
    model, ((x,), _) = dense(7, 127, 48, share=0).built
    x[3, 126] = value
    content = write_model(model)
    assert_same(*(run_ours(content, [[x]], backend=name) for name in ("jit", "numpy")))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_weight_that_is_not_finite_spoils_even_a_product_with_zero(value):
    def build(net):
        weights, x = np.ones((40, 64)), rectified(Layers(net, "float32"), 2, 64, share=0)
        weights[5, 9] = value
        operands = [x, const(weights, "float32"), None]
        return net.model(net.op("FULLY_CONNECTED", operands, out("float32")))

    model, feeds = Case("", build).built
    (result,), _ = run_ours(write_model(model), feeds, backend="jit")
    np.testing.assert_array_equal(result, [np.where(np.arange(40) == 5, np.nan, 0)] * 2)


def test_an_input_that_no_relu_made_takes_the_full_product():
    def build(net):
        layers = Layers(net, "float32")
        return net.model(layers.weighted("FULLY_CONNECTED", layers.input(2, 128), (64, 128)))

    assert not skips_zeros(Case("", build))
