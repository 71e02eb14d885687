"""The whole arena of a Cortex-M, against the smallest in which firmware could allocate."""

import csv
from dataclasses import astuple, replace

import pytest

import pytflite
from pytflite.format.writer import write_model
from tests.micro.firmware_models import BUILDERS, firmware_model
from tests.support.build import Net, out, rand

PROCESSORS = ("cortex-m4", "cortex-m55", "cortex-m55-speed")
# Found by bisection, with TFLite Micro and CMSIS-NN built by arm-none-eabi-gcc 12 and run under
# emulation. The Helium builds had CMSIS-NN's sizes for Helium, and its DSP kernels.
SMALLEST_ARENAS = {
    "conv": (2576, 2576, 2576),
    "pointwise conv": (3104, 3104, 3104),
    "conv of one row": (2368, 1984, 1984),
    "int16 conv": (4448, 4640, 4640),
    "3x3 depthwise": (5184, 9648, 9648),
    "5x5 depthwise": (5984, 17584, 17584),
    "depthwise of one channel": (1808, 2144, 2144),
    "transpose conv by rows": (4304, 4304, 4304),
    "transpose conv by a reversed filter": (4688, 4704, 4704),
    "dense": (1008, 3008, 3008),
    "dense with many scales": (24576, 26448, 32576),
    "dense as a conv": (3616, 3616, 3616),
    "batch matmul": (4576, 4784, 4784),
    "average pool": (4624, 3824, 3824),
    "int16 softmax": (2624, 2624, 2624),
    "mean": (4544, 4544, 4544),
    "framer": (9632, 9632, 9632),
    "rfft": (4912, 4912, 4912),
    "svdf": (1936, 2192, 2192),
    "resource variable": (5504, 5504, 5504),
    "branch with state": (9232, 9232, 9232),
    "many small nodes": (4688, 4688, 4688),
}
# AllocateTensors also succeeds with the tail over the last bytes of a tensor that Prepare has open.
OVERLAPS_UNNOTICED = {"dense with many scales": 16}


@pytest.mark.parametrize("name", BUILDERS)
def test_each_kind_of_need(name):
    content = write_model(firmware_model(name))
    for target, smallest in zip(PROCESSORS, SMALLEST_ARENAS[name], strict=True):
        plan = pytflite.memory(content, target=target)
        assert 0 <= plan.arena_bytes - smallest <= OVERLAPS_UNNOTICED.get(name, 0), target
        assert sum(astuple(plan.arena_parts)) == plan.arena_bytes
        assert min(astuple(plan.arena_parts)) >= 0
        assert plan.unknown_operators == []


def test_the_recorded_boards_to_the_byte(corpus):
    rows = list(
        csv.DictReader((corpus / "boards/arenas.tsv").read_text().splitlines(), delimiter="\t")
    )
    assert rows
    for row in rows:
        plan = pytflite.memory(corpus / f"{row['model']}.tflite", target=f"cortex-{row['board']}")
        ours = plan.head_bytes + plan.tail_bytes, plan.arena_bytes
        assert ours == (int(row["arena_used_bytes"]), int(row["smallest_arena"])), row


def test_the_parts_are_what_they_are_called():
    def parts(name, target="cortex-m4"):
        return pytflite.memory(write_model(firmware_model(name)), target=target).arena_parts

    assert parts("average pool").scratch == 200 * 4
    assert parts("average pool", "cortex-m55").scratch == 0
    assert parts("resource variable").state == 300 * 4
    assert parts("batch matmul").kernels > 64 * 50
    assert parts("many small nodes").planning > parts("many small nodes").tensors


def test_a_build_for_speed_is_reported_beside_the_other():
    plan = pytflite.memory(
        write_model(firmware_model("dense with many scales")), target="cortex-m55"
    )
    assert (
        plan.arena_bytes_for_speed
        >= SMALLEST_ARENAS["dense with many scales"][2]
        > plan.arena_bytes
    )


def test_unknown_operators_are_named():
    net, row = Net(), rand("float32", (4,))
    y = net.op("NEG", [net.op("Mine", [net.op("GELU", [row], row)], row)], row)
    model = net.model(y)
    assert pytflite.memory(write_model(model), target="cortex-m4").unknown_operators == [
        "GELU",
        "Mine",
    ]
    *others, last = model.subgraphs[0].operators
    operators = (*others, replace(last, is_custom=True))
    disguised = replace(model, subgraphs=(replace(model.subgraphs[0], operators=operators),))
    assert "NEG" in pytflite.memory(write_model(disguised), target="cortex-m4").unknown_operators


@pytest.mark.parametrize("op", ["CONV_2D", "SignalFramer", "ASSIGN_VARIABLE", "BATCH_MATMUL"])
def test_a_node_without_its_operands_is_named(op):
    net = Net()
    model = net.model(net.op(op, [rand("int8", (4,))], out("int8", (4,))))
    with pytest.raises(pytflite.ModelError, match=rf"node 0 \('{op}'\)"):
        pytflite.memory(write_model(model), target="cortex-m55")
