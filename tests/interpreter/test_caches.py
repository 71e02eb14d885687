"""A signature reads and writes a KV cache in the caller's arrays, and never changes one."""

from dataclasses import replace

import numpy as np
import pytest

import pytflite
from pytflite.format.records import Signature
from pytflite.format.writer import write_model
from tests.support.build import Net, const, out, rand

SHAPE = 128, 64


def decoder():
    """Writes a row of keys and of values. ATAN2 splits the compiled program in two."""
    net = Net()
    inputs = {name: net.input(rand("float32", SHAPE)) for name in "kv"}
    inputs |= {"row": net.input(rand("float32", (1, 64))), "at": net.input(rand("int32", (2,)))}
    joined = net.op("CONCATENATION", [inputs["k"], inputs["v"]], out("float32"), axis=0)
    outputs = {"old_sums": net.op("SUM", [joined, const([1])], out("float32"))}
    outputs["angle"] = net.op("ATAN2", [inputs["row"], inputs["row"]], out("float32"))
    for name in "kv":
        operands = [inputs[name], inputs["row"], inputs["at"]]
        outputs[name] = net.op("DYNAMIC_UPDATE_SLICE", operands, out("float32", SHAPE))
    signature = Signature("decode", 0, inputs, outputs)
    return write_model(replace(net.model(*outputs.values()), signatures=(signature,)))


@pytest.fixture
def interpreter(backend):
    return pytflite.Interpreter(model_content=decoder(), backend=backend)


def step(runner, position, k, v):
    row = np.full((1, 64), position + 1, np.float32)
    return runner(k=k, v=v, row=row, at=np.int32([position, 0]))


def filled(rows, start=0):
    cache = np.full(SHAPE, start, np.float32)
    cache[:rows] = np.arange(1, rows + 1)[:, None]
    return cache


def test_no_later_call_changes_an_input_or_a_result(interpreter):
    runner, zeros = interpreter.get_signature_runner(), filled(0)
    step(runner, 0, zeros, zeros)
    held = [{"k": zeros, "v": filled(0, 7)}]
    for position in range(4):
        held.append(step(runner, position, held[-1]["k"], held[-1]["v"]))
    part_of_a_result = step(runner, 0, zeros, zeros)["k"][:2]
    step(runner, 1, np.asfortranarray(zeros), zeros)
    interpreter.set_tensor(0, filled(9))
    interpreter.invoke()
    step(runner, 1, zeros, filled(0))
    for rows, result in enumerate(held):
        np.testing.assert_array_equal([result["k"], result["v"]], [filled(rows), filled(rows, 7)])
    np.testing.assert_array_equal(held[-1]["old_sums"], np.vstack([filled(3), filled(3, 7)]).sum(1))
    np.testing.assert_array_equal(part_of_a_result, filled(1)[:2])


def test_the_tensors_can_still_be_read_and_invoked_on(interpreter):
    runner = interpreter.get_signature_runner()
    step(runner, 2, filled(2), filled(0))
    keys = runner.get_output_details()["k"]["index"]
    np.testing.assert_array_equal(interpreter.get_tensor(keys), filled(3))
    interpreter.set_tensor(runner.get_input_details()["at"]["index"], np.int32([0, 0]))
    interpreter.invoke()
    assert interpreter.get_tensor(keys)[:3, 0].tolist() == [3, 2, 0]


def test_decoding_copies_no_cache_and_uses_the_memory_of_dropped_results(interpreter):
    runner, addresses = interpreter.get_signature_runner(), set()
    result = step(runner, 0, filled(0), filled(0))
    subgraph = interpreter._main
    subgraph.arena.memory[: subgraph.arena.head_size] = 0
    for position in range(1, 12):
        result = step(runner, position, result["k"], result["v"])
        addresses |= {result[name].ctypes.data for name in "kv"}
    np.testing.assert_array_equal(result["k"], filled(12))
    assert len(addresses) <= 6
    assert not subgraph.arena.memory[subgraph.arena.offsets[subgraph.inputs[0]] :][:256].any()
