import re
import warnings
from dataclasses import replace

import numpy as np
import pytest

import pytflite
from pytflite.commands.check.deviations import DEVIATIONS
from pytflite.commands.check.rules import RULES
from pytflite.format.offline_plan import with_offline_plan
from pytflite.format.reader import salvage_model
from pytflite.format.writer import write_model
from pytflite.micro.targets import TARGETS
from pytflite.runtime.registry import REGISTRY
from tests.commands.check.planted import (
    BIAS,
    FLOAT,
    INT8,
    INT16,
    PLANTED,
    POOLED,
    ROWS,
    SCORES,
    WEIGHTS,
    dense,
    filled,
    joined,
    planned,
    repeated,
    requantized,
    single,
    with_tensor,
)
from tests.format.files import Editable
from tests.kernels.cases import collect
from tests.support.build import Net, const, out, rand
from tests.support.flow import COUNTER, counted, like, loop, program
from tests.support.manual import page_text
from tests.support.wheels import needs_wheel
from tools import make_deviation_table


def findings(model, **options):
    content = model if isinstance(model, bytes) else write_model(model)
    return pytflite.check(content, **options).findings


def places(model, **options):
    return [(finding.rule, finding.node) for finding in findings(model, **options)]


@pytest.mark.parametrize("planted", PLANTED, ids=lambda planted: planted.rule)
def test_a_rule_finds_its_fault_and_passes_the_healthy_twin(planted):
    assert findings(planted.healthy, target=planted.target) == []
    found = findings(planted.broken, target=planted.target)
    assert (planted.rule, planted.node, planted.tensor) in [
        (f.rule, f.node, f.tensor) for f in found
    ]


def test_every_rule_is_planted_and_documented():
    assert {planted.rule for planted in PLANTED} | {"operator-code", "kernel-warning"} == set(RULES)
    page = page_text("docs/checking.md")
    listed = re.findall(r"^\| `([\w-]+)` \| (error|warning|info) \|", page, re.MULTILINE)
    assert sorted(listed) == sorted((rule.name, rule.severity) for rule in RULES.values())


def test_it_goes_on_after_a_fault_and_reports_each_once():
    model = with_tensor(INT8, WEIGHTS, data=b"short")
    model = with_tensor(model, POOLED, shape=(1, 2, 3, 3))
    model = requantized(model, SCORES, zero_point=0)
    assert places(model) == [("buffer-size", 0), ("stored-shape", 1), ("fixed-parameters", 2)]


@pytest.mark.parametrize("target", ["litert", "micro"])
def test_records_that_the_reader_refuses_are_findings(target):
    file = Editable(requantized(INT8, SCORES, zero_point=0))
    file.tensors[WEIGHTS].buffer, file.tensors[BIAS].type = 99, 99
    file.graph.operators[1].opcodeIndex = 99
    assert [(f.rule, f.node, f.tensor) for f in findings(file.content(), target=target)] == [
        ("invalid-tensor", 0, WEIGHTS),
        ("invalid-tensor", 0, BIAS),
        ("operator-code", 1, None),
        ("fixed-parameters", 2, SCORES),
    ]


def test_a_fault_in_a_loop_s_body_names_its_subgraph():
    model = repeated("plain")
    body = with_tensor(replace(model, subgraphs=model.subgraphs[2:]), -1, shape=(4, 2))
    [found] = findings(replace(model, subgraphs=model.subgraphs[:2] + body.subgraphs))
    assert (found.rule, found.subgraph, found.node, found.op) == ("stored-shape", 2, 1, "NEG")


def test_a_body_need_not_store_its_inputs_shapes():
    def transposed(net, x):
        return [net.op("TRANSPOSE", [x, const([0, 1])], out("float32"))]

    callees = counted(transposed, out("float32"))
    build = program(lambda net, *inputs: loop(net, inputs, [ROWS]), COUNTER, ROWS, callees=callees)
    assert findings(build(Net())) == []


def test_nan_is_found_in_float16_weights():
    net = Net()
    weights = net.op("DEQUANTIZE", [const([[np.nan] * 4], "float16")], out("float32", (1, 4)))
    model = net.model(net.op("FULLY_CONNECTED", [ROWS, weights, None], out("float32", (2, 1))))
    assert places(model) == [("non-finite-weights", 1)]


def test_no_kernel_raises_a_false_alarm_beside_an_operator_that_we_lack():
    """Such a model has no graph, and some kernels ask the graph about other nodes."""
    by_ops = {}
    for example in collect("CASES").values():
        model = example.built[0]
        ops = frozenset(operator.op for graph in model.subgraphs for operator in graph.operators)
        by_ops.setdefault(ops, model)
    lacking = single("Unknown", [ROWS], like(ROWS)).subgraphs
    for ops, model in by_ops.items():
        found = findings(replace(model, subgraphs=model.subgraphs + lacking))
        assert not [f for f in found if f.rule == "prepare"], ops


class Halves(pytflite.Kernel):
    def prepare(self, node):
        node.outputs[0].resize((node.inputs[0].shape[0] // 2,))


def test_a_custom_kernel_is_prepared():
    right, wrong = (single("Halve", [rand("float32", (4,))], out("float32", (n,))) for n in (2, 3))
    assert places(wrong) == [("litert-operator", 0), ("unsupported-operator", 0)]
    assert places(wrong, custom_ops={"Halve": Halves}) == [("stored-shape", 0)]
    for kernel in Halves, lambda x: x[:2]:
        assert places(right, custom_ops={"Halve": kernel}, target="micro") == []


def test_a_custom_kernel_s_warning_is_a_finding():
    class Doubts(Halves):
        def prepare(self, node):
            warnings.warn("an odd length", stacklevel=1)
            super().prepare(node)

    model = single("Halve", [rand("float32", (5,))], out("float32", (2,)))
    assert places(model, custom_ops={"Halve": Doubts}) == [("kernel-warning", 0)]


def test_a_python_kernel_gives_micro_no_builtin():
    model = single("SIGN", [ROWS], like(ROWS))
    assert places(model, custom_ops={"SIGN": np.sign}, target="micro") == [("micro-operator", 0)]


@pytest.mark.parametrize("model", [INT8, FLOAT, repeated("plain")], ids=["int8", "float", "loop"])
def test_a_damaged_file_is_unreadable_or_gives_findings(model):
    content, rng, errors = write_model(model), np.random.default_rng(0), 0
    for trial in range(120):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(len(content), size=2)] = rng.choice([0, 1, 3, 127, 255], 2)
        try:
            salvage_model(damaged.tobytes())
        except pytflite.ModelError:
            continue
        found = findings(damaged.tobytes(), target=[*TARGETS][trial % len(TARGETS)])
        errors += any(finding.severity == "error" for finding in found)
    assert errors


def test_a_wrong_target_is_refused():
    with pytest.raises(pytflite.UsageError, match=r"litert, .*micro, .*not 'tpu'"):
        findings(INT8, target="tpu")


def test_the_corpus_s_planted_faults_are_found_at_their_nodes(corpus):
    paths = list((corpus / "faults").glob("*.tflite"))
    assert len(paths) == 9
    for path in paths:
        assert pytflite.check(path).errors[0].node == int(path.stem.rpartition("node")[2]), path


@pytest.mark.parametrize(
    "folder, target",
    [
        *((f, "litert") for f in ("tiny", "seanet", "zoo")),
        ("micro", "micro"),
        ("ops", "xnnpack"),
    ],
)
def test_no_public_model_has_an_error(corpus, folder, target):
    paths = list((corpus / folder).glob("*.tflite"))
    assert paths
    found = [(path.name, f) for path in paths for f in findings(path.read_bytes(), target=target)]
    failed = {name for name, finding in found if finding.severity == "error"}
    # These multiply by weights with a scale for each column, and LiteRT gives zeros.
    assert failed == {path.name for path in paths if path.match("static_w8_a16_*_einsum.tflite")}


def test_a_mask_that_the_quantiser_erased_is_found(corpus):
    errors = pytflite.check(corpus / "pytorch/bert_int8_lost_mask.tflite").errors
    assert {error.rule for error in errors} == {"lost-mask"}


def test_a_model_that_is_named_float_is_hybrid(corpus):
    result = pytflite.check(corpus / "tiny/kws_ref_model_float32.tflite", target="micro")
    assert {finding.rule for finding in result.errors} == {"micro-hybrid"}


def test_the_head_is_the_one_that_memory_plans(models):
    path = models / "digits_int8.tflite"
    planned = pytflite.memory(path, target="micro").head_bytes
    assert pytflite.check(path, target="micro").micro.head_bytes == planned


def test_an_accelerator_s_working_memory_needs_no_writer():
    def unwritten(op, position, **options):
        model = single(op, [const(ROWS) for _ in range(5)], like(ROWS))
        model = with_tensor(model, model.subgraphs[0].operators[0].inputs[position], data=None)
        return ("never-written", 0) in places(model, **options)

    # The command stream, the weights, two scratch areas and the first real input.
    assert [unwritten("ethos-u", at) for at in range(5)] == [True, True, False, False, True]
    assert not unwritten("SomeAccelerator", 4)
    assert unwritten("SomeAccelerator", 4, custom_ops={"SomeAccelerator": Halves})
    assert unwritten("FlexAddN", 4)


@pytest.mark.parametrize("scale, expected", [(0.1, []), (0.2, [("same-parameters", 0)])])
def test_an_update_in_place_must_have_its_output_s_scale(scale, expected):
    x, update = rand("int8", (4,), scale=0.1), rand("int8", (2,), scale=scale)
    model = single("DYNAMIC_UPDATE_SLICE", [x, update, const([1])], out("int8", (4,), scale=0.1))
    assert places(model) == expected


def test_a_bias_of_zeros_may_have_any_scale():
    rescaled = requantized(INT8, BIAS, 7)
    assert places(filled(rescaled, BIAS, 0)) == []
    assert places(filled(rescaled, BIAS, 1)) == [("bias-scale", 0)]


def test_a_fault_of_the_reference_kernels_alone_names_the_way_out():
    options = {"radius": 1, "bias": 1.0, "alpha": 1.0, "beta": 0.5}
    x = rand("float32", (1, 2, 2, 5))
    model = single("LOCAL_RESPONSE_NORMALIZATION", [x], like(x), **options)
    [found] = findings(model)
    assert found.severity == "error" and "--target xnnpack" in found.message
    assert places(model, target="xnnpack") == [("leaves-delegate", 0)]


def test_a_node_that_leaves_the_delegate_says_why():
    found = findings(INT16, target="xnnpack")
    assert [f.node for f in found] == [0, 1, 2]
    assert all("int16" in f.message for f in found)


@pytest.mark.parametrize("target", ["cmsis-nn", "cmsis-nn-single-rounding"])
def test_cmsis_nn_has_micro_s_rules_and_its_own(target):
    assert places(dense(per_channel=True), target=target) == [("micro-old-release", 0)]
    assert places(joined(11), target=target) == [("micro-variant", 0)]
    stacked = rand("float32", (1, 1, 1, 2, 2))
    model = single("BATCH_MATMUL", [stacked, stacked], like(stacked))
    assert places(model, target="micro") == []
    assert places(model, target=target) == [("micro-variant", 0)]


def test_the_page_of_native_faults_is_the_table():
    stored = make_deviation_table.PAGE.read_text(encoding="utf-8")
    assert stored == make_deviation_table.page(), "run: python tools/make_deviation_table.py"


def test_each_row_names_real_operators_and_a_real_rule():
    for row in DEVIATIONS:
        assert set(row.ops) <= REGISTRY.keys(), row.case
        assert {row.rule_for(kernels) for kernels in row.effects} <= {*RULES, None}, row.case
        assert bool(row.remedy) == bool(row.when or row.when_tensor), row.case


def ethos_u():
    """As Vela writes it: the scratch areas span the arena, and the input and output lie in them."""
    scratch, stream = rand("uint8", (256,)), const(rand("uint8", (16,)))
    net = Net()
    inputs = [stream, stream, net.tensor(scratch), net.tensor(scratch), rand("int8", (64,))]
    model = net.model(net.op("ethos-u", inputs, out("int8", (32,))))
    return write_model(with_offline_plan(model, [[0, 0, None, None, 64, 80]]))


def test_a_model_for_an_ethos_u_is_sound_and_says_what_it_is():
    assert pytflite.check(ethos_u(), target="micro").errors == []
    plan = pytflite.memory(ethos_u(), target="micro")
    assert plan.lower_bound_bytes == plan.head_bytes == 256
    with pytest.raises(pytflite.Error, match="compiled for an Ethos-U"):
        pytflite.Interpreter(model_content=ethos_u()).allocate_tensors()


@needs_wheel("micro")
@pytest.mark.parametrize("offsets, is_sound", [((0, 0, 32, 32), True), ((0, 0, 0, 32), False)])
def test_the_micro_wheel_follows_an_offline_plan(tmp_path, offsets, is_sound):
    path = tmp_path / "planned.tflite"
    path.write_bytes(write_model(planned(*offsets)))
    result = pytflite.compare(
        f"{path}@micro", f"{path}@native-micro", np.float32([[1, 2, 3, 4], [5, 6, 7, 8]])
    )
    assert result.passed == is_sound
