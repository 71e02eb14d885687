"""Weights of four bits in native code, and the packed weights that signatures share."""

from dataclasses import replace

import numpy as np
import pytest

import pytflite
from pytflite.format.packing import unpack
from pytflite.format.records import Signature
from pytflite.format.writer import write_model
from pytflite.jit import backend as jit_backend
from pytflite.jit.native import targets
from pytflite.jit.plan import recipes
from tests.jit.guards import guard
from tests.jit.test_targets import WIDEST, emulated
from tests.support.build import Net, const, given, out, rand
from tests.support.cases import run_compiled, run_ours
from tests.support.storage import blockwise

FC = "FULLY_CONNECTED"
TARGETS = [targets.TARGETS[name] for name in targets.available_targets()]
TARGETS += [emulated(targets.TARGETS[name]) for name in (WIDEST, "neon-dot")]


def dense(net, x, weights):
    return net.op(FC, [x, weights, None], out("float32"), asymmetric_quantize_inputs=True)


def whole_steps(rows, depth):
    """Rows that quantise to themselves. The first makes the largest sums that there can be."""
    x = np.random.default_rng(0).integers(0, 256, (rows, depth))
    x[0], x[:, :2] = 255, (0, 255)
    return x - 90 * (np.arange(rows)[:, None] % 3)


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
@pytest.mark.parametrize(
    ("type_", "rows", "shape", "block_size"),
    [
        ("int4", 1, (37, 96), 32),
        ("int4", 7, (16, 256), 128),
        ("int4", 3, (3, 48), 24),
        ("int2", 2, (9, 32), 16),
        ("int4", 5, (35, 160), None),
    ],
)
def test_nibbles_give_the_exact_product(type_, rows, shape, block_size, target, monkeypatch):
    net, x = Net(), whole_steps(rows, shape[1])
    values = rand(type_, shape).draw(net.rng)
    values[0], values[1] = rand(type_, shape).bounds()
    if block_size:
        weights = replace(blockwise(net, type_, shape, block_size), values=values)
        scales = unpack(net.tensors[0], net.tensors[0].data).repeat(block_size, axis=1)
    else:
        weights, scales = const(given(type_, values, scale=0.25)), 0.25
    content = write_model(net.model(dense(net, given("float32", x), weights)))
    monkeypatch.setattr(jit_backend, "choose_target", lambda: target)
    guard(monkeypatch, "after")
    ((got,),) = run_compiled(content, net.feeds(1))
    np.testing.assert_array_equal(got, x @ (values * np.float64(scales)).T)


@pytest.mark.parametrize("numerics", ["litert", "xnnpack"])
def test_rows_too_small_to_scale_give_zeros(backend, numerics):
    net, x = Net(), np.zeros((2, 32))
    x[1, :2] = 1e-38, -1e-39
    y = dense(net, given("float32", x), blockwise(net, "int4", (4, 32), 32))
    ((got,),) = run_ours(
        write_model(net.model(y)), net.feeds(1), backend=backend, numerics=numerics
    )
    assert not got.any()


def with_two_signatures(type_):
    subgraphs, signatures = [], []
    for rows in (1, 20):
        net, shape = Net(), (128, 256)
        weights = rand(type_, shape, scale=None if type_ == "float32" else 0.1)
        weights = blockwise(net, type_, shape, 32) if type_ == "int4" else const(weights)
        x = net.input(rand("float32", (rows, 256)))
        y = dense(net, x, weights)
        signatures.append(Signature(f"rows_{rows}", len(subgraphs), {"x": x}, {"y": y}))
        graph = net.subgraph(y)
        if subgraphs:  # the same buffers
            twins = zip(graph.tensors, subgraphs[0].tensors, strict=True)
            graph = replace(graph, tensors=tuple(replace(t, data=first.data) for t, first in twins))
        subgraphs.append(graph)
    return write_model(
        replace(Net().model(), subgraphs=tuple(subgraphs), signatures=tuple(signatures))
    )


@pytest.mark.parametrize(
    ("type_", "recipe"),
    [
        ("int4", recipes.PackedNibbles),
        ("int8", recipes.PackedWeights),
        ("float32", recipes.PackedWeights),
    ],
)
def test_signatures_share_one_packed_copy_and_nothing_is_unpacked(type_, recipe, monkeypatch):
    made, make = [], recipe.make
    monkeypatch.setattr(recipe, "make", lambda *given: made.append(given[1]) or make(*given))
    content, results = with_two_signatures(type_), {}
    for backend in ("numpy", "jit"):
        interpreter = pytflite.Interpreter(model_content=content, backend=backend)
        runners = {rows: interpreter.get_signature_runner(f"rows_{rows}") for rows in (1, 20)}
        outputs = [run(x=np.float32(whole_steps(rows, 256)))["y"] for rows, run in runners.items()]
        results[backend] = np.concatenate(outputs)
    np.testing.assert_allclose(results["jit"], results["numpy"], atol=0.05)
    (weights,) = made
    for program in interpreter._graph.backend.programs.values():
        assert program.nbytes > weights.size // 2 > sum(array.nbytes for array in program.constants)
    assert ("data" in vars(weights)) == (type_ != "int4")
