from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import pytest

import pytflite
from pytflite.format.writer import write_model
from tests.micro.firmware_models import firmware_model
from tests.support.build import Net, given, out, rand

SVG = "{http://www.w3.org/2000/svg}"
targets = pytest.mark.parametrize("target", ["pytflite", "micro", "cortex-m55"])


def widening(name="x"):
    """Tensors of 64, 128, 256 and 256 bytes, each made from the one before."""
    net = Net()
    y = net.input(rand("float32", (16,), record_fields={"name": name}))
    for size in (32, 64):
        y = net.op("CONCATENATION", [y, y], out("float32", (size,)), axis=0)
    return net.model(net.op("RELU", [y], out("float32", (64,))))


def test_micros_plan_of_a_chain(cli, save):
    plan = cli.json("memory", save(widening()), "--target", "micro")
    placed = [(b["offset"], b["size"], b["first"], b["last"]) for b in plan["head"]]
    assert placed == [(128, 64, 0, 1), (0, 128, 1, 2), (256, 256, 2, 3), (0, 256, 3, 3)]
    assert [moment["live_bytes"] for moment in plan["timeline"]] == [64, 192, 384, 512]
    assert (plan["head_bytes"], plan["lower_bound_bytes"], plan["tail_bytes"]) == (512, 512, None)
    assert (plan["peak"]["node"], plan["peak"]["op"]) == (2, "RELU")


def test_our_own_plan_keeps_the_input_alive(cli, save):
    plan = cli.json("memory", save(widening()))
    assert (plan["head_bytes"], plan["head"][0]["last"], plan["tail_bytes"]) == (512 + 64, 3, 0)


@targets
def test_buffers_that_are_alive_together_do_not_overlap(models, target):
    plan = pytflite.memory(models / "digits_int8.tflite", target=target)
    pairs = combinations(plan.head, 2)
    together = [(a, b) for a, b in pairs if a.first <= b.last and b.first <= a.last]
    assert together
    assert all(a.offset + a.size <= b.offset or b.offset + b.size <= a.offset for a, b in together)
    assert plan.lower_bound_bytes <= plan.head_bytes == max(b.offset + b.size for b in plan.head)


def test_head_and_tail_are_the_arena_size_that_allocation_needs():
    net = Net()
    y = net.op("SignalDelay", [rand("int16", (8,))], out("int16"), delay_length=100)
    content = write_model(net.model(y))
    plan = pytflite.memory(content)
    assert {(buffer.kind, buffer.node) for buffer in plan.tail} == {("state", 0)}
    needed = plan.head_bytes + plan.tail_bytes
    pytflite.Interpreter(model_content=content, arena_size=needed).allocate_tensors()
    with pytest.raises(pytflite.LimitError, match=f"needs {needed} bytes"):
        pytflite.Interpreter(model_content=content, arena_size=needed - 1).allocate_tensors()


def test_dynamic_tensors_are_said_to_be_outside_the_plan(cli, save):
    net = Net()
    y = net.op("RESHAPE", [rand("float32", (4,)), given("int32", [2, 2])], out("float32"))
    path = save(net.model(y))
    assert cli.json("memory", path)["dynamic_tensors"] == [y]
    assert "outside the plan" in cli("memory", path).out


def test_the_text_gives_the_peak_and_says_that_micros_tail_is_left_out(cli, save):
    brief, full = (
        cli("memory", save(widening()), "--target", "micro", *f) for f in ([], ["--full"])
    )
    assert "head: 512 bytes, with its peak at node 2 (RELU)" in brief.out
    assert "tail: left out" in brief.out
    assert (brief.out.count(" tensor "), full.out.count(" tensor ")) == (2, 4)


@targets
def test_the_chart_has_a_box_for_each_buffer_and_names_stay_text(cli, save, tmp_path, target):
    name = '<script>"&\x1b[2J</script>'
    picture = tmp_path / "plan.svg"
    outcome = cli("memory", save(widening(name)), "--target", target, "--full", "-o", picture)
    assert (outcome.status, "\x1b" in outcome.out) == (0, False)
    root = ElementTree.parse(picture).getroot()
    boxes = root.findall(f"{SVG}rect[{SVG}title]")
    heights = [float(box.get("height")) for box in boxes]
    assert [height / heights[0] for height in heights] == pytest.approx([1, 2, 4, 4], rel=1e-4)
    assert r'<script>"&\x1b[2J</script>' in boxes[0].find(f"{SVG}title").text
    assert not root.findall(f".//{SVG}script")


@targets
def test_a_model_with_nothing_to_plan(cli, save, tmp_path, target):
    path = save(Net().model())
    assert cli.json("memory", path, "--target", target, "-o", tmp_path / "p.svg")["head_bytes"] == 0


def test_mistakes_are_named_and_leave_an_old_chart_alone(cli, save, tmp_path):
    path, picture = save(widening()), tmp_path / "plan.svg"
    picture.write_text("old")
    assert "pytflite, micro, cortex-m4" in cli.refusal(
        "memory", path, "--target", "esp32", "-o", picture
    )
    assert ".svg" in cli.refusal("memory", path, "-o", tmp_path / "plan.png")
    assert "no signatures" in cli.refusal("memory", path, "--target", "micro", "--signature", "k")
    damaged = save(replace(widening(), metadata={"OfflineMemoryAllocation": b"\0" * 5}))
    assert "each of the 4 tensors" in cli.refusal("memory", damaged, "--target", "micro")
    assert picture.read_text() == "old"


def test_memory_and_check_give_a_processors_whole_arena(cli, save):
    path = save(firmware_model("dense with many scales"))
    plan, checked = (cli.json(c, path, "--target", "cortex-m55") for c in ("memory", "check"))
    assert plan["arena_bytes"] == checked["micro"]["arena_bytes"] == 26448  # as the firmware needs
    assert (plan["target"], checked["target"]) == ("cortex-m55", "cortex-m55")
    for command in "memory", "check":
        printed = cli(command, path, "--target", "cortex-m55").out
        assert "arena: 26,448 bytes" in printed
        assert "KERNELS_OPTIMIZED_FOR_SPEED" in printed


def test_an_unknown_operator_makes_the_arena_a_lower_bound(cli, save):
    net = Net()
    path = save(net.model(net.op("Mine", [rand("int8", (4,))], out("int8", (4,)))))
    printed = cli("memory", path, "--target", "cortex-m4").out
    assert "arena: at least" in printed
    assert "lower bound: the needs of 'Mine'" in printed
