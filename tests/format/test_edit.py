"""An edited model runs on the wheels, and the rest of its file still tells the truth."""

from dataclasses import replace

import numpy as np
import pytest

import pytflite
from pytflite.format import edit
from pytflite.format.layout import layout
from pytflite.format.offline_plan import OFFLINE_PLAN, offline_offsets, with_offline_plan
from pytflite.format.options import UNIONS, Options
from pytflite.format.reader import load_model
from pytflite.format.records import (
    BlockQuantization,
    Model,
    OperatorRecord,
    Signature,
    SubgraphRecord,
)
from pytflite.format.topology import CALLEE_OPTIONS, callees, consumers, producers
from pytflite.format.writer import write_model
from tests.format.files import X, Y, dense
from tests.support.build import Net, out, rand
from tests.support.manual import ROOT
from tests.support.metadata import described, metadata, scaled
from tests.support.wheels import run_wheel

EDGES = "model_control_dependencies"
CARDS = "TFLITE_METADATA"
wheels = pytest.mark.parametrize("wheel", ["litert", "micro"])


@pytest.fixture
def model():
    """`dense`, with all that can describe it."""
    read = load_model(described(dense(), metadata([scaled([1], [2])], [{0: "y"}])))
    signature = Signature("main", 0, {"x": 0}, {"y": 2})
    read = replace(read, signatures=(signature,), metadata={**read.metadata, EDGES: b"\1\1\0"})
    return with_offline_plan(read, [[32, None, 0]])


def cards(model):
    return [[tensor.card for tensor in graph.tensors] for graph in model.subgraphs]


def written(model):
    """The file. Its cards are read afresh, so they show whether the records' were kept true."""
    content = write_model(model)
    read = load_model(content)
    assert (read.card, read.card_damage) == (model.card, None)
    assert cards(read) == cards(model)
    return content


def test_producers_and_consumers():
    operators = [OperatorRecord("ADD", (0, 0), (1,)), OperatorRecord("ADD", (1, -1, 0), (2, 3))]
    assert producers(operators) == {1: 0, 2: 1, 3: 1}
    assert consumers(operators) == {0: [0, 1], 1: [1]}


def test_every_option_that_the_schema_names_after_a_subgraph_is_a_callee():
    tables = {table for union in UNIONS.values() for table in union} - {"NONE"}
    named = {(t, f) for t in tables for f in layout(t) if "subgraph" in f or "computation" in f}
    assert named == {(table, name) for table, names in CALLEE_OPTIONS.items() for name in names}


@pytest.mark.parametrize("table", CALLEE_OPTIONS)
def test_pruning_keeps_and_renumbers_the_callees_of_any_operator(table):
    def graph(name, *options):
        operators = tuple(OperatorRecord("CALL", (), (), each) for each in options)
        return SubgraphRecord((), operators, (), (), name)

    values = {n: (2,) if layout(table)[n].element else 2 for n in CALLEE_OPTIONS[table]}
    main, callee = graph("main", Options(table, **values)), Options("CallOptions", subgraph=4)
    subgraphs = main, graph("unused"), graph("callee", callee), graph("unused"), graph("inner")
    pruned = load_model(write_model(edit.prune(Model(subgraphs)))).subgraphs
    assert [subgraph.name for subgraph in pruned] == ["main", "callee", "inner"]
    assert callees(pruned[0].operators[0].options) == [1] * len(values)
    assert callees(pruned[1].operators[0].options) == [2]


@wheels
def test_everything_follows_renumbered_tensors(model, wheel):
    edited = edit.renumber_tensors(model, [[2, 0, 1]])
    assert edited.signatures == (Signature("main", 0, {"x": 1}, {"y": 0}),)
    assert offline_offsets(edited) == [[0, 32, None]]
    assert set(edited.metadata) == {CARDS, EDGES, OFFLINE_PLAN}
    np.testing.assert_equal(run_wheel(wheel, written(edited), [[X]]), [[Y]])


def test_a_tensor_in_use_cannot_be_left_out(model):
    with pytest.raises(pytflite.ModelError, match="tensor 1 is left out"):
        edit.renumber_tensors(model, [[0, 2]])


@wheels
def test_operators_are_inserted_around_a_layer(model, wheel):
    [graph] = model.subgraphs
    edited, (before, after) = edit.insert_tensors(model, 0, [graph.tensors[0], graph.tensors[2]])
    layer = replace(graph.operators[0], inputs=(before, 1, -1), outputs=(after,))
    run = [OperatorRecord("SQUARE", (0,), (before,)), layer, OperatorRecord("NEG", (after,), (2,))]
    edited = edit.replace_operators(edited, 0, {0: run})
    assert (edited.signatures, list(edited.metadata)) == (model.signatures, [CARDS])
    np.testing.assert_equal(run_wheel(wheel, written(edited), [[X]]), [[[[-36, -99]]]])


def test_a_plan_outlives_only_changes_that_keep_every_size(model):
    x = dense().subgraphs[0].tensors[0]
    renamed = edit.replace_tensors(model, 0, {0: replace(x, name="")})
    assert renamed.metadata == model.metadata
    assert load_model(written(renamed)).subgraphs[0].tensors[0].card.std == (2,)
    wider = edit.replace_tensors(model, 0, {0: replace(x, shape=(9, 3))})
    assert set(wider.metadata) == {CARDS, EDGES}


def test_a_signature_outlives_more_outputs_and_not_fewer(model):
    more, other = (edit.replace_ends(model, 0, [0], outputs) for outputs in ([2, 1], [1]))
    assert (more.signatures, other.signatures) == (model.signatures, ())
    assert list(load_model(written(more)).metadata) == [EDGES]


def test_pruning_keeps_what_signatures_and_block_scales_need(model):
    net = Net()
    net.tensor(rand("float32", (1,)))
    second = net.subgraph(net.input(rand("float32", (1,))))
    model = replace(
        model,
        subgraphs=(*model.subgraphs, second, second),
        signatures=(*model.signatures, Signature("second", 2, {"x": 1}, {"y": 1})),
    )
    weights = model.subgraphs[0].tensors[1]
    model, (_, scales) = edit.insert_tensors(model, 0, [weights, replace(weights, name="scales")])
    blocks = BlockQuantization(scales, -1, 3)
    model = edit.replace_tensors(model, 0, {1: replace(weights, block_quantization=blocks)})
    pruned = edit.prune(with_offline_plan(model, [[32, None, 0, None, None], [1, 2], [16, 48]]))
    tensors = load_model(written(pruned)).subgraphs[0].tensors
    assert (tensors[1].block_quantization.scales_tensor, tensors[3].name) == (3, "scales")
    assert pruned.signatures[1] == Signature("second", 1, {"x": 0}, {"y": 0})
    assert offline_offsets(pruned) == [[32, None, 0, None], [48]]
    assert set(pruned.metadata) == {CARDS, OFFLINE_PLAN}


def test_another_first_subgraph_leaves_no_cards_and_no_plan(model):
    model = replace(model, subgraphs=(*model.subgraphs, *dense().subgraphs))
    swapped = edit.renumber_subgraphs(with_offline_plan(model, [[None] * 3] * 2), [1, 0])
    assert not load_model(written(swapped)).metadata
    assert swapped.signatures[0].subgraph == 1


@pytest.mark.parametrize("name", ["cnn.int8", "cnn.dynamic", "unet.int8"])
def test_versions_are_never_above_the_converters(name):
    model = load_model(ROOT / f"tests/converted/{name}.tflite")
    graph = model.subgraphs[0]
    lowered = {node: [replace(o, version=1)] for node, o in enumerate(graph.operators)}
    updated = edit.update_versions(edit.replace_operators(model, 0, lowered), 0)
    versions = zip(updated.subgraphs[0].operators, graph.operators, strict=True)
    for ours, theirs in versions:
        is_plain = ours.op in ("CONV_2D", "ADD", "SOFTMAX") and name != "cnn.dynamic"
        assert ours.version == theirs.version if is_plain else ours.version <= theirs.version
    assert updated.metadata["min_runtime_version"] == model.metadata["min_runtime_version"]


def test_int16_raises_the_versions_and_the_least_runtime():
    net = Net()
    x = net.input(rand("int16", (1, 4)))
    model = net.model(net.op("RELU", [x], out("int16", (1, 4))))
    model = replace(model, metadata={"min_runtime_version": b"1.14.0".ljust(16, b"\0")})
    updated = edit.update_versions(model, 0)
    assert updated.subgraphs[0].operators[0].version == 3
    assert updated.metadata["min_runtime_version"] == b"2.5.0".ljust(16, b"\0")
    assert (
        run_wheel("litert", write_model(updated), [[np.int16([[-2, 0, 1, 9]])]])[0][0].sum() == 10
    )
