"""The program as data: what it says, and how it prints."""

import importlib
import pkgutil

import pytest

import pytflite
from pytflite.format.writer import write_model
from pytflite.jit import lower
from pytflite.jit.lower import dispatch, partition
from pytflite.jit.plan.program import NativeCall, NumpyCall, WorkspaceBuffer
from tests.jit.nets import INT8_NET, NETS
from tests.support.build import Net, const, out, rand
from tests.support.cases import case, check


def ready(content, backend="jit"):
    interpreter = pytflite.Interpreter(model_content=content, backend=backend)
    interpreter.allocate_tensors()
    return interpreter


def invoked_backend(content):
    interpreter = ready(content)
    interpreter.invoke()
    return interpreter._graph.backend


def with_an_arctangent_between():
    net = Net()
    x = net.input(rand("float32", (2, 8)))
    for op in ("ABS", "SQRT", "ATAN2", "NEG"):
        x = net.op(op, [x, x] if op == "ATAN2" else [x], out("float32"))
    return write_model(net.model(x))


def test_a_declined_node_splits_the_program_and_says_why():
    backend = invoked_backend(with_an_arctangent_between())
    first, declined, last = backend.programs[0].calls
    assert (type(first), first.nodes, len(first.steps)) == (NativeCall, ((0, 0), (0, 1)), 1)
    assert declined == NumpyCall((0, 2), "its function has no compiled form")
    assert last.nodes == ((0, 3),)
    assert backend.compile_report() == {
        (0, 0): None,
        (0, 1): None,
        (0, 2): declined.reason,
        (0, 3): None,
    }


def test_a_program_prints_its_calls_stages_and_buffers():
    assert str(invoked_backend(with_an_arctangent_between()).programs[0]).splitlines() == [
        "nodes 0 to 1 in native code:",
        "  Elementwise 0 (b0, b1)",
        "node 2 on NumPy: its function has no compiled form",
        "nodes 3 to 3 in native code:",
        "  Elementwise 1 (b2, b3)",
        *(f"b{b}: tensor {tensor} of subgraph 0" for b, tensor in enumerate((0, 2, 3, 4))),
    ]


def test_the_buffers_of_a_stage_lie_apart_in_the_workspace():
    program = invoked_backend(INT8_NET).programs[0]
    assert program.workspace_size
    for stage in program.calls[0].steps:
        buffers = [program.buffers[number] for number in {a.buffer for a in stage.arguments}]
        spans = sorted((b.offset, b.size) for b in buffers if isinstance(b, WorkspaceBuffer))
        end = 0
        for offset, size in spans:
            assert offset >= end
            end = offset + size
        assert end <= program.workspace_size


def test_each_lowering_is_found_from_its_kernel():
    for module in pkgutil.iter_modules(lower.__path__, f"{lower.__name__}."):
        importlib.import_module(module.name)
    for kernel, function in dispatch.lower.registry.items():
        modules = [base.__module__.removeprefix("pytflite.kernels.") for base in kernel.__mro__]
        listed = {"dispatch", *map(dispatch.LOWERED_IN.get, modules)}
        assert function.__module__.rpartition(".")[2] in listed, kernel


def test_a_case_fails_if_its_nodes_are_not_compiled(monkeypatch, empty_cache):
    def decline(node, builder):
        raise dispatch.Declined("lowering is turned off")

    monkeypatch.setattr(partition, "lower_node", decline)
    with pytest.raises(AssertionError, match="was not compiled: lowering is turned off"):
        check(NETS[0], ["jit"])


@pytest.mark.parametrize("exponent", [2, 3, 4])
def test_a_small_constant_power_is_compiled(exponent):
    inputs = [rand("float32", (3, 19)), const([exponent], "float32")]
    check(case("POW", inputs, out("float32"), wheels=("litert",)))
