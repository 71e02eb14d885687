"""A fault that native code reports stops the call, and is raised as it is on NumPy."""

import numpy as np
import pytest

import pytflite
from pytflite.errors import OperatorError
from pytflite.format.writer import write_model
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.vector import tables
from pytflite.jit.lower import dispatch, partition
from pytflite.jit.lower.checks import checked_indices
from pytflite.jit.plan.views import View
from tests.support.build import Net, const, out, rand

COUNT = 2**20  # enough to wake a second thread


def lower_with_a_bare_gather(node, builder):
    """Without its check, this one would read far outside its table."""
    if node.op != "GATHER":
        dispatch.lower_node(node, builder)
        return
    table, indices = node.inputs
    checked = checked_indices(builder, node, builder[indices], table.size)
    step = formula(tables.look_up, checked.dtype)
    builder[node.outputs[0]] = builder.apply(
        step, checked, table=View.table(table.data), dtype=table.dtype
    )


@pytest.mark.parametrize("threads", [1, 2])
def test_a_bad_index_stops_the_call_and_spoils_no_later_one(monkeypatch, empty_cache, threads):
    monkeypatch.setattr(partition, "lower_node", lower_with_a_bare_gather)
    net = Net()
    x = net.input(rand("int32", (COUNT,)))
    doubled = net.op("ADD", [x, x], out("int32"))
    gathered = net.op("GATHER", [const(rand("float32", (10,))), doubled], out("float32"))
    content = write_model(net.model(net.op("EXP", [gathered], out("float32"))))
    good = np.arange(COUNT, dtype=np.int32) % 5
    bad = good.copy()
    bad[[7, -1]] = -(2**29), 5
    messages, results = [], []
    for backend in "numpy", "jit":
        interpreter = pytflite.Interpreter(
            model_content=content, backend=backend, num_threads=threads
        )
        interpreter.allocate_tensors()
        with pytest.raises(OperatorError, match="the index -1073741824 is out") as caught:
            interpreter.run(bad)
        messages.append(str(caught.value))
        results += interpreter.run(good)
    assert set(interpreter._graph.backend.compile_report().values()) == {None}
    assert messages[0] == messages[1]
    np.testing.assert_allclose(*results, rtol=1e-6)
