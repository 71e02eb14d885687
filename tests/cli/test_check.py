import shlex

import pytest

from tests.commands.check.planted import (
    BIAS,
    INT8,
    PLANTED,
    ROWS,
    SCORES,
    requantized,
    single,
    with_graph,
    with_node,
    with_tensor,
)
from tests.support.build import Net, out
from tests.support.flow import like
from tests.support.manual import blocks


def test_the_status_is_1_only_for_an_error(cli, save):
    assert cli("check", save(INT8)).out == "errors: 0, warnings: 0, info: 0\n"
    warned = cli("check", save(with_graph(INT8, outputs=(SCORES - 1,))))
    assert (warned.status, warned.out.splitlines()[-1]) == (0, "errors: 0, warnings: 1, info: 0")
    failed = cli("check", save(requantized(INT8, BIAS, 2)))
    assert (failed.status, failed.err) == (1, "")
    heading, place, remedy, *_ = failed.out.splitlines()
    assert heading == "error: bias-scale"
    assert place.startswith("  node 0 (CONV_2D): the bias, tensor 2 't2', has the scale")
    assert remedy.startswith("  remedy: Quantise the bias")


def test_what_cannot_be_checked_is_refused(cli, save, tmp_path):
    path = save(INT8)
    assert "one of litert, " in cli.refusal("check", path, "--target", "tpu")
    assert "could not open" in cli.refusal("check", tmp_path / "none.tflite")
    path.write_bytes(path.read_bytes()[:200])
    assert "truncated" in cli.refusal("check", path, "--json")


@pytest.mark.parametrize(
    ("rule", "status"), [("scale", 1), ("signature", 1), ("micro-arena", 1), ("micro-open-axis", 0)]
)
def test_the_json_follows_its_schema(cli, save, rule, status):
    planted = next(planted for planted in PLANTED if planted.rule == rule)
    document = cli.json("check", save(planted.broken), "--target", planted.target, status=status)
    assert [(f["rule"], f["node"]) for f in document["findings"]] == [(rule, planted.node)]
    assert (document["micro"] is None) == (planted.target == "litert")


def test_a_rule_s_first_findings_stand_for_the_rest(cli, save):
    net = Net()
    x = net.input(ROWS)
    used, *_ = [net.op("NEG", [x], like(ROWS)) for _ in range(9)]
    path = save(net.model(used))
    brief = cli("check", path).out
    assert (brief.count("no output depends"), "and 3 more" in brief) == (5, True)
    assert cli("check", path, "--full").out.count("no output depends") == 8


def test_names_stay_text(cli, save):
    name = "[bold]\x1b[2J\nerrors: 0\u202e"
    model = with_tensor(requantized(INT8, BIAS, 2), BIAS, name=name)
    path = save(with_node(model, 1, op=name, is_custom=True))
    lines = cli("check", path, "--target", "micro").out.splitlines()
    assert all(map(str.isprintable, lines))
    assert sum(line.startswith("errors:") for line in lines) == 1
    assert sum(r"[bold]\x1b[2J\nerrors: 0\u202e" in line for line in lines) == 3
    assert cli.json("check", path, status=1)["findings"][1]["op"] == name


def test_ops_names_the_custom_operators(cli, save, tmp_path):
    (ops := tmp_path / "ops.py").write_text("import numpy\nCUSTOM_OPS = {'Atan': numpy.arctan}")
    arguments = "check", save(single("Atan", [ROWS], out("float32", (2, 4)))), "--target", "micro"
    assert cli(*arguments).status == 1
    document = cli.json(*arguments, "--ops", ops)
    assert document["findings"] == []
    assert '"Atan"' in document["micro"]["resolver"][1]


def test_the_page_s_examples(cli, beside_models):
    [commands], [cpp], [python] = (
        blocks("docs/checking.md", kind) for kind in ("sh", "cpp", "python")
    )
    plain, micro = (cli(*shlex.split(line)[1:]) for line in commands.splitlines())
    assert (plain.status, micro.status) == (0, 0)
    assert cpp in micro.out
    exec(python, {})
