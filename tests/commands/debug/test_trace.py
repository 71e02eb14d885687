import hashlib
import json
import tracemalloc
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import pytflite
from pytflite.format.writer import write_model
from tests.commands.debug.examples import (
    HOSTILE,
    RAMP,
    X,
    doubled_row,
    doubling_loop,
    edited,
    with_nan_weight,
    words,
)
from tests.support.build import Net, const, given, out, rand
from tests.support.flow import accumulate, initialiser, program

SCHEMA = json.loads((Path(__file__).parents[3] / "schema/trace.schema.json").read_text())
VERSION_1 = Path(__file__).with_name("trace_version_1.npz")
LOOP_INPUTS = pytflite.Inputs([np.int32([3]), RAMP])


def traced(model, inputs, **options):
    return pytflite.trace(write_model(model), inputs, **{"backend": "numpy"} | options)


def statistics_of(spec):
    net = Net()
    model = net.model(net.op("RESHAPE", [spec, const([-1])], spec))
    [node] = traced(model, pytflite.Inputs(net.feeds(1)[0])).nodes
    return node.outputs[0].statistics


def test_statistics_are_in_real_units():
    s = statistics_of(given("int8", [-128, 2, 6, 127], scale=0.5, zero_point=2))
    assert (s.minimum, s.maximum, s.mean) == (-65, 62.5, -0.125)
    assert (s.zero_share, s.saturated_share) == (0.25, 0.5)


def test_zeros_at_the_lower_limit_are_not_saturated():
    s = statistics_of(given("int8", [-128, -128, 0, 127], zero_point=-128))
    assert (s.zero_share, s.saturated_share) == (0.5, 0.25)


def test_the_range_leaves_out_what_is_not_finite():
    s = statistics_of(given("float32", [np.nan, np.inf, -np.inf, 1, 3]))
    assert (s.minimum, s.maximum, s.mean, s.nan_count, s.inf_count) == (1, 3, 2, 1, 2)
    s = statistics_of(given("float32", [np.nan]))
    assert (s.minimum, s.maximum, s.mean) == (None, None, None)


@pytest.mark.parametrize("node", [0, 1, 2, 5, 7])
def test_a_nan_in_the_weights_is_traced_to_its_node(models, node, backend):
    model = with_nan_weight(models / "digits_float32.tflite", node)
    first = traced(model, pytflite.Inputs(random=True), backend=backend).first_non_finite
    assert first.node.index == node
    assert [tensor.statistics.nan_count for tensor in first.inputs] == [0, 1, 0]


def check_loop(trace, numerics="default"):
    passes = [node for node in trace.nodes if (node.subgraph, node.index) == (2, 1)]
    assert [node.visit for node in passes] == [0, 1, 2]
    values = [trace.values(node.outputs[0]) for node in passes]
    np.testing.assert_array_equal(values, [(RAMP + 1) * 2**n for n in (1, 2, 3)])
    np.testing.assert_array_equal(trace.values(trace.inputs["t1"]), RAMP)
    [result] = trace.outputs.values()
    np.testing.assert_array_equal(trace.values(result), (RAMP + 1) * 80)
    assert (result.shape, result.statistics.maximum, trace.numerics) == ((2, 3), 480, numerics)


def test_a_saved_trace_holds_every_pass_of_a_loop(tmp_path):
    made = traced(doubling_loop(), LOOP_INPUTS, output=tmp_path / "t.npz")
    assert pytflite.load_trace(tmp_path / "t.npz") == made
    assert made.model_sha256 == hashlib.sha256(write_model(doubling_loop())).hexdigest()
    check_loop(made)


def test_a_trace_of_version_1_still_opens():
    """The file stands for those that users have saved, so it is never made again."""
    check_loop(pytflite.load_trace(VERSION_1), "litert")


def test_only_a_trace_that_was_compressed_meets_the_unpacked_limit(tmp_path):
    np.savez_compressed(tmp_path / "t.npz", **np.load(VERSION_1))
    check_loop(pytflite.load_trace(tmp_path / "t.npz"), "litert")
    with pytflite.Limits(unpacked=100):
        check_loop(pytflite.load_trace(VERSION_1), "litert")
        with pytest.raises(pytflite.LimitError, match="unpacked"):
            pytflite.load_trace(tmp_path / "t.npz")


def test_a_trace_stands_for_its_inputs():
    again = traced(doubling_loop(), pytflite.Inputs([VERSION_1]))
    [result] = again.outputs.values()
    assert (result.statistics.minimum, result.statistics.maximum) == (80, 480)


def test_a_handle_has_no_statistics():
    model = program(accumulate(X), X, callees=[initialiser(X)])(Net())
    nodes = traced(model, pytflite.Inputs([RAMP])).nodes
    assert [n.outputs[0].statistics for n in nodes if n.op == "VAR_HANDLE"] == [None, None]


def test_plain_numpy_opens_a_trace_and_strings_keep_their_zero_bytes(tmp_path):
    trace = traced(words(), pytflite.Inputs([np.array(["é"])]), output=tmp_path / "t.npz")
    stored = dict(np.load(tmp_path / "t.npz", allow_pickle=False))
    manifest = json.loads(stored["manifest"].item(), parse_constant=pytest.fail)
    jsonschema.validate(manifest, SCHEMA)
    assert stored[manifest["nodes"][0]["outputs"][0]["key"]][0] == "é".encode()
    assert trace.values(trace.nodes[0].outputs[0]).tolist() == ["é".encode(), b"nul\0", b"\0\0"]


def manifest_with(**changes):
    manifest = json.loads(np.load(VERSION_1)["manifest"].item()) | changes
    return {"manifest": np.array(json.dumps(manifest).encode())}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (lambda: manifest_with(version=3), "version 3.*upgrade"),
        (lambda: manifest_with(nodes=[{}]), "damaged"),
        (lambda: manifest_with(format="other"), "not a trace"),
        (lambda: {"manifest": np.arange(3)}, "not a trace"),
        (lambda: {"x": RAMP}, "not a trace"),
    ],
)
def test_other_archives_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "t.npz", **arrays())
    with pytest.raises(pytflite.UsageError, match=message):
        pytflite.load_trace(tmp_path / "t.npz")


def test_a_trace_that_is_cut_short_or_has_no_values_says_so(tmp_path):
    (tmp_path / "cut.npz").write_bytes(VERSION_1.read_bytes()[:-100])
    with pytest.raises(pytflite.UsageError, match="not a whole"):
        pytflite.load_trace(tmp_path / "cut.npz")
    np.savez(tmp_path / "bare.npz", **manifest_with())
    for trace, message in (
        (pytflite.load_trace(tmp_path / "bare.npz"), "has no array"),
        (traced(doubling_loop(), LOOP_INPUTS), "only statistics"),
    ):
        with pytest.raises(pytflite.UsageError, match=message):
            trace.values(trace.inputs["t1"])


def test_a_failed_invoke_leaves_the_old_file(tmp_path):
    (tmp_path / "t.npz").write_bytes(b"old")
    out_of_range = pytflite.Inputs([np.int32([9]), RAMP])
    with pytest.raises(pytflite.OperatorError, match="GATHER"):
        traced(doubled_row(), out_of_range, output=tmp_path / "t.npz")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_tensors_stream_to_disk(tmp_path):
    net = Net()
    x = net.input(rand("float32", (2**15,)))
    for _ in range(100):
        x = net.op("RELU", [x], out("float32"))
    model = net.model(x)
    traced(words(), pytflite.Inputs(random=True))  # so that imports are not counted
    tracemalloc.start()
    traced(model, pytflite.Inputs(random=True), output=tmp_path / "t.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "t.npz").stat().st_size / 4


@pytest.mark.parametrize(
    "show",
    [
        lambda content: pytflite.Interpreter(model_content=content),
        pytflite.info,
        lambda content: pytflite.trace(content, LOOP_INPUTS, backend="numpy"),
    ],
)
def test_notebook_tables_escape_names(show):
    page = show(write_model(edited(doubling_loop(), 3, name=HOSTILE)))._repr_html_()
    assert "&lt;script&gt;alert(1)&lt;/script&gt;&amp;" in page
    assert "<script" not in page
    assert all(f">{op}</td>" in page for op in ("WHILE", "LESS", "SUB"))


def test_the_passes_of_a_loop_count_towards_the_memory_limit():
    model, inputs = write_model(doubling_loop()), pytflite.Inputs([np.int32([50])], random=True)
    with pytflite.Limits(memory=100_000):
        pytflite.run(model, inputs, backend="numpy")
        with pytest.raises(pytflite.LimitError, match="the trace of every pass"):
            pytflite.trace(model, inputs, backend="numpy")


@pytest.mark.parametrize("name", ["t", "t" * 20_000], ids=["short", "long"])
def test_a_trace_takes_no_more_memory_than_it_counts(tmp_path, name):
    model, inputs = doubling_loop(), pytflite.Inputs([np.int32([200]), RAMP * 0])
    subgraphs = [
        replace(graph, tensors=tuple(replace(t, name=name) for t in graph.tensors))
        for graph in model.subgraphs
    ]
    model = replace(model, subgraphs=tuple(subgraphs))
    traced(model, LOOP_INPUTS)  # so that imports do not count
    tracemalloc.start()
    traced(model, inputs, output=tmp_path / "whole.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with pytflite.Limits(memory=peak), pytest.raises(pytflite.LimitError, match="the trace"):
        traced(model, inputs)
