"""The cases of compiled operators, on other targets, and with guard pages around all memory."""

import platform
import re
from dataclasses import replace

import llvmlite.binding as llvm
import pytest

import pytflite
from pytflite.jit import backend
from pytflite.jit.codegen.module import module_text
from pytflite.jit.lower.dispatch import has_lowering
from pytflite.jit.lower.partition import lower_nodes
from pytflite.jit.native import targets
from pytflite.jit.native.compiler import target_machine
from pytflite.jit.plan.assemble import assemble
from pytflite.runtime.options import RunOptions
from pytflite.runtime.registry import REGISTRY
from tests.jit.guards import guard
from tests.jit.nets import INT8_NET, NETS
from tests.kernels.cases import collect
from tests.support.cases import check


def operators(case):
    return {operator.op for operator in case.built[0].subgraphs[0].operators}


def emulated(target):
    """The same layouts and tiles, with each instruction spelled in portable IR."""
    dots = {
        field: getattr(target, field)._replace(intrinsic=None)
        for field in ("word_dot", "byte_dot")
        if getattr(target, field)
    }
    features = targets.TARGETS[BEST].features
    return replace(target, name=f"emulated {target.name}", features=features, **dots)


COMPILED = {
    name: case
    for name, case in collect("CASES").items()
    if any(has_lowering(REGISTRY[op].kernel) for op in operators(case))
} | {net.name: net for net in NETS}
PRODUCTS = {"CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL", "TRANSPOSE_CONV", "DEPTHWISE_CONV_2D"}
PRODUCTS |= {"CONV_3D"}
POOLS = {"MAX_POOL_2D", "AVERAGE_POOL_2D"}
INDEXED = {"GATHER", "GATHER_ND", "EMBEDDING_LOOKUP", "DYNAMIC_UPDATE_SLICE", "TOPK_V2"}
INDEXED |= {"NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "CUMSUM", "MaxUnpooling2D"}
INDEXED |= {"SCATTER_ND", "SEGMENT_SUM", "UNSORTED_SEGMENT_SUM", "MaxPoolingWithArgmax2D"}
BEST, *LESSER = targets.available_targets()
WIDEST = "avx512vnni"


def targets_for(case):
    """Each processor's target that makes code of its own for the case, and a side to guard."""
    has_products = bool(PRODUCTS & operators(case))
    for name in LESSER:
        if name != "avxvnni" or has_products:  # nothing else tells it from avx2
            yield targets.TARGETS[name], "after"
    if (PRODUCTS | POOLS | INDEXED) & operators(case) or not LESSER:
        yield from ((targets.TARGETS[BEST], side) for side in ("before", "after"))
        if BEST != WIDEST and not INDEXED & operators(case):
            yield emulated(targets.TARGETS[WIDEST]), "after"


def marked_cases():
    """Any later case of the same operators and types is left to the exhaustive run."""
    seen = set()
    for name, case in COMPILED.items():
        types = (tensor.type for tensor in case.built[0].subgraphs[0].tensors)
        kind = frozenset([*operators(case), *types])
        is_quick = kind not in seen or any(case is net for net in NETS)
        yield pytest.param(case, id=name, marks=() if is_quick else pytest.mark.exhaustive)
        seen.add(kind)


@pytest.mark.parametrize("case", list(marked_cases()))
def test_case_on_other_targets_and_beside_guard_pages(case, monkeypatch):
    case = replace(case, wheels=case.wheels[:1])
    for target, side in targets_for(case):
        print(target, side)  # shown if it fails
        with monkeypatch.context() as patch:
            patch.setattr(backend, "choose_target", lambda target=target: target)
            guard(patch, side)
            check(case, ["jit"])


def test_the_environment_names_a_target(monkeypatch):
    monkeypatch.setenv(targets.TARGET_VARIABLE, "portable")
    assert backend.JitBackend(RunOptions(), is_auto=False).target.name == "portable"


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="LLVM has one back end")
@pytest.mark.parametrize("name", ["avx512vnni", "avxvnni"])
def test_the_byte_dot_product_becomes_one_instruction(name):
    target, interpreter = targets.TARGETS[name], pytflite.Interpreter(model_content=INT8_NET)
    interpreter.allocate_tensors()
    graph = interpreter._main
    _, routines = assemble(list(lower_nodes(graph.nodes, graph.outputs, target)))
    module = llvm.parse_assembly(module_text(routines, target))
    register = "zmm" if target.lanes == 16 else "ymm"
    assert re.search(
        rf"vpdpbusd\s.*{register}", target_machine(target.features).emit_assembly(module)
    )


def test_glibc_and_llvm_find_the_same_features():
    if not targets.elf.IS_SUPPORTED or (found := targets._features_from_glibc()) is None:
        pytest.skip("needs glibc 2.33 on x86-64")
    wanted = {*targets.TARGETS["avx512vnni"].features, *targets.TARGETS["avxvnni"].features}
    assert wanted == targets._GLIBC_BITS.keys()
    assert found == {name for name in wanted if llvm.get_host_cpu_features()[name]}


def test_a_target_that_the_processor_lacks_is_refused(monkeypatch):
    monkeypatch.setenv(targets.TARGET_VARIABLE, "abacus")
    with pytest.raises(pytflite.UsageError, match=r"'abacus'.*portable"):
        pytflite.Interpreter(model_content=INT8_NET, backend="jit")
