from dataclasses import replace

import pytest

import pytflite
from pytflite.format.writer import write_model
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.program import NativeCall
from tests.jit.nets import NETS
from tests.jit.test_targets import marked_cases
from tests.support.cases import check


def calls_of(**arguments):
    interpreter = pytflite.Interpreter(**arguments, backend="jit")
    interpreter.allocate_tensors()
    interpreter.invoke()
    return [type(call) for call in interpreter._graph.backend.programs[0].calls]


@pytest.mark.parametrize("net", NETS, ids=lambda net: net.name)
def test_a_fused_network_is_right_and_is_one_call(net):
    check(net, ["jit"])
    assert calls_of(model_content=write_model(net.built[0])) == [NativeCall]


@pytest.mark.usefixtures("empty_cache")
@pytest.mark.parametrize("case", list(marked_cases()))
def test_a_case_is_right_when_each_step_reads_its_operands_from_memory(case, monkeypatch):
    """A full epilogue, or an operand that is ready late, can part any two steps."""
    monkeypatch.setattr(Builder, "_stage_to_join", lambda *_: None)
    check(replace(case, wheels=case.wheels[:1]), ["jit"])


def test_each_mlperf_tiny_model_is_one_call(corpus):
    calls = {path.stem: calls_of(model_path=path) for path in corpus.glob("tiny/*.tflite")}
    assert calls
    assert calls == {name: [NativeCall] for name in calls}
