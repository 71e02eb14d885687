"""When a subgraph is compiled, and that one input always gives an interpreter the same bits."""

import itertools

import numpy as np
import pytest

import pytflite
from pytflite.format.writer import write_model
from pytflite.interpreter.options import run_options
from pytflite.jit import costs, policy
from pytflite.kernels.linear.fully_connected import FullyConnected
from pytflite.numerics.profile import numerics_names
from pytflite.runtime.entry import Entry
from tests.jit.nets import INT8_NET
from tests.support.build import Net, const, given, out, rand
from tests.support.flow import subgraph

RNG = np.random.default_rng(0)
ROWS, MATRIX = RNG.normal(size=(40, 70)).astype(np.float32), RNG.normal(size=(9, 70))


def dense(net, x):
    return net.op("FULLY_CONNECTED", [x, const(MATRIX, "float32"), None], out("float32"))


def floats():
    net = Net()
    return write_model(net.model(dense(net, net.input(rand("float32", (1, 70))))))


def first_rows(net):
    x = rand("float32", ROWS.shape)
    return net.op("SLICE", [x, const([0, 0]), given("int32", [1, -1])], out("float32"))


def opened(content, backend="auto"):
    return pytflite.Interpreter(model_content=content, backend=backend)


def is_compiled(interpreter):
    return bool(interpreter._graph.backend.compile_report())


def image(height):
    return np.random.default_rng(height).integers(-128, 128, (1, height, 11, 3), np.int8)


@pytest.fixture
def slow_clock(monkeypatch, empty_cache):
    """Each invoke seems to take a second."""
    monkeypatch.setattr(policy.time, "perf_counter", itertools.count().__next__)


@pytest.fixture
def forgetful(monkeypatch):
    """Two shapes are compiled, and none is shelved. A dense layer shows when it is on NumPy."""
    evaluate = FullyConnected.eval

    def round_otherwise(kernel, node):
        evaluate(kernel, node)
        node.outputs[0].data *= np.float32(1.000001)

    monkeypatch.setattr(FullyConnected, "eval", round_otherwise)
    monkeypatch.setattr("pytflite.runtime.shelf.MOST_SHELVED", 0)
    monkeypatch.setattr("pytflite.jit.stretches.MOST_VARIANTS", 2)
    monkeypatch.setattr(policy, "SHAPES_ON_TRUST", 2)


def assert_repeatable(run, cases):
    """`run` is given the cases in order, then backwards, and then again."""
    first = {case: run(case)[0].tobytes() for case in cases}
    assert {case: run(case)[0].tobytes() for case in cases[::-1] * 2} == first
    return list(first.values())


def on_numpy(content, *inputs):
    return opened(content, "numpy").run(*inputs)[0].tobytes()


def test_floats_keep_their_bits_across_resizes(forgetful, slow_clock):
    interpreter, counts = opened(floats()), [3, 4, 5, 6]
    results = assert_repeatable(lambda count: interpreter.run(ROWS[:count]), counts)
    same = [a == on_numpy(floats(), ROWS[:n]) for a, n in zip(results, counts, strict=True)]
    assert same == [False, False, True, True]


@pytest.mark.parametrize(("backend", "repeats"), [("jit", 1), ("auto", 32)])
def test_each_shape_is_compiled_on_request_or_if_shapes_stay(forgetful, backend, repeats):
    interpreter = opened(floats(), backend)
    for count in 3, 4, 5, 6:
        for _ in range(repeats):
            interpreter.run(ROWS[:count])
            assert is_compiled(interpreter)


def test_run_time_shapes_keep_their_bits_across_resizes(forgetful):
    net = Net()
    content = write_model(net.model(dense(net, first_rows(net))))
    interpreter = opened(content, "jit")

    def run(count):
        interpreter.run(ROWS[:20], np.int32([1, -1]))
        return interpreter.run(ROWS, np.int32([count, -1]))

    results = assert_repeatable(run, [3, 4, 5, 6])
    assert results[0] != on_numpy(content, ROWS, np.int32([3, -1]))


def test_a_callee_keeps_its_bits_when_its_inputs_become_dynamic(forgetful):
    net, callee = Net(), subgraph(lambda net, x: [dense(net, x)], rand("float32", (3, 70)))
    branches = {"then_subgraph_index": 1, "else_subgraph_index": 1}
    result = net.op("IF", [const([True], "bool"), first_rows(net)], out("float32"), **branches)
    content = write_model(net.model(result, callees=[callee]))
    interpreter = opened(content, "jit")
    results = assert_repeatable(lambda n: interpreter.run(ROWS, np.int32([n, -1])), [3, 4, 5, 6])
    assert results[0] != on_numpy(content, ROWS, np.int32([3, -1]))


def test_integers_are_not_compiled_for_a_caller_who_keeps_resizing(empty_cache):
    interpreter, compiled = opened(INT8_NET, "jit"), []
    for height in 3, 4, 5:
        interpreter.run(image(height))
        compiled.append(is_compiled(interpreter))
    assert compiled == [True, False, False]


def history(interpreter, height):
    """Whether each of three invokes was compiled. All must give NumPy's integers."""
    compiled = []
    for _ in range(3):
        assert interpreter.run(image(height))[0].tobytes() == on_numpy(INT8_NET, image(height))
        compiled.append(is_compiled(interpreter))
    return compiled


def test_integers_are_compiled_once_a_new_shape_has_stayed(slow_clock):
    interpreter = opened(INT8_NET)
    assert history(interpreter, 9) == [True, True, True]
    assert history(interpreter, 5) == [False, True, True]


def test_a_long_compile_is_put_off_only_by_auto_and_only_if_exact(slow_clock, monkeypatch):
    monkeypatch.setattr(policy, "LONGEST_WAIT", 0)
    assert history(opened(INT8_NET), 9) == [False, True, True]
    assert history(opened(INT8_NET), 9) == [True, True, True]  # as it is now in the cache
    assert history(opened(INT8_NET, "jit"), 5) == [True, True, True]
    (interpreter := opened(floats())).run(ROWS)
    assert is_compiled(interpreter)


@pytest.mark.parametrize(
    ("backend", "invokes", "compiles"),
    [("jit", 1, True), ("auto", 1, False), ("auto", 10**6, True)],
)
def test_a_known_number_of_invokes_decides_whatever_the_cache_holds(backend, invokes, compiles):
    opened(floats(), "jit").run(ROWS)
    entry = Entry.open(floats(), run_options(backend=backend, invokes=invokes))
    entry.feed_tensors({entry.subgraph.inputs[0]: ROWS})
    entry.subgraph.invoke()
    assert bool(entry.graph.backend.compile_report()) == compiles


def test_short_commands_compile_nothing_and_bench_does(models, tmp_path, empty_cache):
    model, inputs = models / "digits_int8.tflite", pytflite.Inputs(random=True)
    pytflite.run(model, inputs)
    pytflite.trace(model, inputs)
    pytflite.compare(model, model, inputs, samples=2)
    assert not list(tmp_path.glob("cache/*"))
    assert all(node.not_compiled is None for node in pytflite.bench(model, runs=1).nodes)
    assert list(tmp_path.glob("cache/*"))


@pytest.mark.parametrize("numerics", numerics_names())
@pytest.mark.parametrize("type_", ["int8", "uint8", "int16"])
def test_conversions_count_as_exact_and_are(numerics, type_):
    net, zero_point = Net(), {"int8": -7, "uint8": 131, "int16": 0}[type_]
    stored = out(type_, scale=0.0137, zero_point=zero_point)
    quantized = net.op("QUANTIZE", [rand("float32", ROWS.shape)], stored)
    content = write_model(net.model(net.op("DEQUANTIZE", [quantized], out("float32"))))
    sides = [
        pytflite.Interpreter(model_content=content, backend=backend, numerics=numerics)
        for backend in ("jit", "numpy")
    ]
    assert len({side.run(ROWS)[0].tobytes() for side in sides}) == 1
    assert all(map(costs.is_exact, sides[0]._main.nodes))
