import itertools
import time

from tests.support.build import Net, const, out, rand


def two_splits():
    net = Net()
    x = net.input(rand("float32", (4,)))
    for size in (4, 2):
        sizes = const([size // 2] * 2)
        x, _ = net.op("SPLIT_V", [x, sizes, const(0)], [out("float32")] * 2, num_splits=2)
    return net.model(x)


def test_figures_come_from_the_clock(cli, save, monkeypatch):
    ticks = itertools.count(step=0.25)
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks))
    document = cli.json("bench", save(two_splits()), "--runs=7", "--backend=numpy")
    assert (document["runs"], document["backend"]) == (7, "numpy")
    assert (document["median_seconds"], document["startup_seconds"]) == (0.25, 0.75)
    nodes = [(n["index"], n["op"], n["calls"], n["seconds"]) for n in document["nodes"]]
    assert nodes == [(0, "SPLIT_V", 1, 0.25), (1, "SPLIT_V", 1, 0.25)]
    rows = [line.split() for line in cli("bench", save(two_splits())).out.splitlines()]
    assert ["SPLIT_V", "2", "500.00", "ms", "100.0%"] in rows


def test_every_node_is_profiled(cli, models, backend):
    model = models / "digits_int8.tflite"
    document = cli.json("bench", model, "--runs=2", "--backend", backend)
    [graph] = cli.json("info", model)["subgraphs"]
    assert [node["op"] for node in document["nodes"]] == [node["op"] for node in graph["nodes"]]


def test_no_runs_are_refused(cli, models):
    assert "--runs" in cli.refusal("bench", models / "digits_int8.tflite", "--runs=0")


def test_nodes_that_are_not_compiled_are_named_with_the_reason(cli, save):
    net = Net()
    x = net.op("NEG", [rand("float32", (4,))], out("float32"))
    model = save(net.model(net.op("ATAN2", [x, x], out("float32"))))
    reason = "its function has no compiled form"
    for backend, reasons in ("jit", [None, reason]), ("numpy", [None, None]):
        document = cli.json("bench", model, "--runs=1", "--backend", backend)
        assert [node["not_compiled"] for node in document["nodes"]] == reasons
    last = cli("bench", model, "--runs=1", "--backend=jit").out.splitlines()[-1]
    assert last.split()[:2] == ["ATAN2", "1"]
    assert last.endswith(reason)
