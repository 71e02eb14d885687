"""The size of the arena's head, against the wheel's."""

from dataclasses import replace

import numpy as np
import pytest

import pytflite
from pytflite.format.options import Options
from pytflite.format.reader import load_model
from pytflite.format.records import Model, OperatorRecord, SubgraphRecord
from pytflite.format.writer import write_model
from pytflite.micro.plan import plan_head
from pytflite.micro.scratch import SCRATCH_RULES
from tests.kernels.cases import collect
from tests.micro.wheel import head_bytes
from tests.support.build import Net, const, out, rand, variable
from tests.support.cases import with_inferred_shapes

CASES = collect("CASES")
CONTROL_FLOW = ["CALL_ONCE", "IF", "VAR_HANDLE"]


def disagreements(contents):
    """How many of these models the wheel loads, and the two sizes wherever they differ."""
    theirs = {name: head_bytes(content) for name, content in contents.items()}
    loaded = [name for name, size in theirs.items() if size is not None]
    ours = {name: pytflite.memory(contents[name], target="micro").head_bytes for name in loaded}
    return len(loaded), {n: (ours[n], theirs[n]) for n in loaded if ours[n] != theirs[n]}


def assert_matches(model):
    assert disagreements({"model": write_model(model)}) == (1, {})


@pytest.mark.parametrize("folder", ["tiny", "micro", "zoo", "ops", "seanet"])
def test_every_corpus_model_that_the_wheel_loads(corpus, folder):
    paths = (corpus / folder).glob("*.tflite")
    loaded, wrong = disagreements({path.name: path.read_bytes() for path in paths})
    assert loaded >= 10
    assert wrong == {}


@pytest.mark.parametrize("op", [*SCRATCH_RULES, *CONTROL_FLOW])
def test_the_cases_of_each_operator_with_scratch_or_subgraphs(op):
    contents = {
        name: write_model(with_inferred_shapes(case.built[0], "micro"))
        for name, case in CASES.items()
        if any(operator.op == op for operator in case.built[0].subgraphs[0].operators)
    }
    loaded, wrong = disagreements(contents)
    assert loaded
    assert wrong == {}


def test_int4_weights_are_unpacked_into_scratch():
    net = Net()
    weights = const(rand("int4", (5, 40), scale=0.1))
    y = net.op("FULLY_CONNECTED", [rand("int8", (1, 40)), weights, None], out("int8", (1, 5)))
    assert_matches(net.model(y))
    assert plan_head(net.model(y)).size == 48 + 16 + 208


def tangle(seed):
    """Tensors of a few sizes, with lifetimes that cross, one of them a variable and two unused."""
    net, rng = Net(), np.random.default_rng(seed)
    sizes = {net.input(rand("float32", (n,))): n for n in (3, 8)}
    sizes[net.tensor(variable("float32", (9,)))] = 9
    net.tensor(out("float32", (30,)))
    net.tensor(out("float32", (int(rng.integers(200)),)))
    for _ in range(9):
        a, b = rng.choice(list(sizes), 2).tolist()
        size = sizes[a] + sizes[b]
        y = net.op("CONCATENATION", [a, b], out("float32", (size,)), axis=0)
        sizes[y] = size
    return net.model(y, a), rng


def with_offline_plan(model, offsets):
    words = np.array([1, len(model.subgraphs), len(offsets), *offsets], "<i4")
    return replace(model, metadata={"OfflineMemoryAllocation": words.tobytes()})


@pytest.mark.parametrize("seed", range(20))
def test_drawn_graphs_with_and_without_offline_offsets(seed):
    model, rng = tangle(seed)
    count = len(model.subgraphs[0].tensors)
    offsets = np.where(rng.random(count) < 0.4, 4 * rng.integers(0, 120, count), -1)
    assert_matches(model)
    assert_matches(with_offline_plan(model, offsets))


def test_an_offline_plan_of_the_wrong_length_is_refused_by_both():
    content = write_model(with_offline_plan(tangle(0)[0], [0, -1]))
    assert head_bytes(content) is None
    with pytest.raises(pytflite.ModelError, match="each of the 14 tensors"):
        plan_head(load_model(content))


def test_a_loop_with_scratch_in_its_body_and_a_branch_that_is_called_twice():
    count, row = rand("int32", (1,)), rand("float32", (40,))
    condition, body, branch, main = Net(), Net(), Net(), Net()
    i, _ = condition.input(count), condition.input(row)
    goes_on = condition.op("LESS", [i, const([3])], out("bool", (1,)))
    i, x = body.input(count), body.input(row)
    ends = body.op("ADD", [i, const([1])], count), body.op("ADD_N", [x, x, x], row)
    negated = branch.op("NEG", [branch.op("ABS", [row], row)], row)
    _, y = main.op(
        "WHILE", [count, row], [count, row], cond_subgraph_index=1, body_subgraph_index=2
    )
    for _ in range(2):
        y = main.op(
            "IF", [rand("bool", (1,)), y], row, then_subgraph_index=3, else_subgraph_index=3
        )
    callees = condition.subgraph(goes_on), body.subgraph(*ends), branch.subgraph(negated)
    assert_matches(main.model(y, callees=callees))


def calling(then, otherwise):
    options = Options("IfOptions", then_subgraph_index=then, else_subgraph_index=otherwise)
    return SubgraphRecord((), (OperatorRecord("IF", (), (), options),), (), ())


def test_calls_that_never_end_or_that_double_at_each_level_are_refused():
    doubling = (*(calling(i + 1, i + 1) for i in range(40)), Net().subgraph())
    for subgraphs in ((calling(0, 0),), doubling):
        with pytest.raises(pytflite.LimitError, match="call each other"):
            plan_head(Model(subgraphs))


def test_an_operator_without_its_inputs_is_named():
    net = Net()
    model = net.model(net.op("MEAN", [rand("int8", (4,))], out("int8", (1,))))
    with pytest.raises(pytflite.ModelError, match=r"node 0 \('MEAN'\)"):
        plan_head(model)
