"""Indices that are data, in native code: their checks, updates in place, and searches."""

import numpy as np
import pytest

import pytflite
from pytflite.format.writer import write_model
from tests.jit.guards import guard
from tests.support.build import Net, const, given, out, rand
from tests.support.cases import LITERT, Case, case, check, run_compiled, run_ours

TABLE = rand("float32", (5, 4, 3))
FAR = 2**31 - 1


def real(op, *inputs, **options):
    return case(op, list(inputs), out("float32"), **options)


def integer(op, *inputs):
    return case(op, list(inputs), out("int32"))


FAULTS = [
    real("GATHER", TABLE, given("int32", [0, 5, -1])),
    real("GATHER", TABLE, given("int64", [[2**40], [1]]), axis=2),
    real("GATHER", TABLE, given("int16", [-(2**15)]), axis=1),
    real("GATHER", TABLE, const([1, FAR])),
    real("GATHER_ND", TABLE, given("int32", [[0, 4], [-FAR, 0]])),
    real("GATHER_ND", TABLE, given("int64", [[4, 3, 3]])),
    real("EMBEDDING_LOOKUP", given("int32", [4, 5]), TABLE),
    real("EMBEDDING_LOOKUP", given("int32", [-1]), const(rand("int4", (3, 8), scale=0.1))),
    real("SLICE", TABLE, given("int32", [0, 3, 0]), const([5, 2, 3])),
    real("SLICE", TABLE, given("int64", [0, 0, -1]), const([1, 1, 3])),
    integer("DIV", given("int32", [1, 2]), given("int32", [-1, 0])),
    integer("FLOOR_MOD", given("int32", [-FAR - 1, 2]), given("int32", [-1, 0])),
    real("FLOOR_DIV", TABLE, given("float32", [1, -0.0, 2])),
    case("RSQRT", [given("int8", [3, -1])], out("int8")),
]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_bad_data_raises_the_error_that_numpy_does(fault, monkeypatch):
    content, feeds = write_model(fault.built[0]), fault.built[1]
    with pytest.raises(pytflite.Error, match=r"^node 0") as on_numpy:
        run_ours(content, feeds, backend="numpy")
    guard(monkeypatch, "after")
    interpreter = pytflite.Interpreter(model_content=content, backend="jit")
    with pytest.raises(type(on_numpy.value)) as compiled:
        interpreter.run(*feeds[0])
    assert str(compiled.value) == str(on_numpy.value)
    assert interpreter._graph.backend.compile_report() == {(0, 0): None}


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("begin", [[0, 0, 0], [3, 0, 2]])
def test_a_slice_slides_to_either_end(begin, side, monkeypatch):
    guard(monkeypatch, side)
    check(real("SLICE", TABLE, given("int32", begin), const([2, 4, 1]), wheels=LITERT))


def updates(reads_between):
    def build(net):
        versions = [net.input(rand("float32", (6, 8)))]
        for _ in range(3):
            start, update = rand("int32", (2,), low=-2, high=9), rand("float32", (2, 3))
            operands = [versions[-1], update, start]
            versions.append(net.op("DYNAMIC_UPDATE_SLICE", operands, out("float32")))
        if reads_between:
            return net.model(net.op("SUB", [versions[1], versions[3]], out("float32")), versions[2])
        return net.model(versions[-1])

    return Case("updates", build, LITERT, invokes=4)


@pytest.mark.parametrize(("reads_between", "copies"), [(False, 1), (True, 3)])
def test_an_update_copies_only_what_is_still_needed(reads_between, copies):
    chain = updates(reads_between)
    check(chain)
    interpreter = pytflite.Interpreter(model_content=write_model(chain.built[0]), backend="jit")
    interpreter.run(*chain.built[1][0])
    stages = str(interpreter._graph.backend.programs[0]).count("Elementwise")
    assert stages == copies + 3 + reads_between  # each update also clamps its start


@pytest.mark.parametrize("count", [1, 2, 7, 8, 100, 1000])
def test_top_k_orders_ties_by_position_and_puts_nan_last(count):
    rows = np.random.default_rng(0).choice([np.nan, -np.inf, -1, -0.0, 0, 2.5, np.inf], (3, 1000))
    rows[2] = np.arange(1000)
    net = Net()
    outputs = net.op(
        "TOPK_V2", [given("float32", rows), const(count)], [out("float32"), out("int32")]
    )
    ((values, indices),) = run_compiled(write_model(net.model(*outputs)), net.feeds(1))
    for row, best, places in zip(rows, values, indices, strict=True):
        want = sorted(
            range(1000), key=lambda i, row=row: (np.isnan(row[i]), -np.nan_to_num(row[i]))
        )
        assert places.tolist() == want[:count]
        np.testing.assert_array_equal(best, row[places])
