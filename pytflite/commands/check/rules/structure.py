"""Rules on whether the file's parts fit together."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from pytflite.commands.check.checked_subgraph import CheckedNode, CheckedSubgraph
from pytflite.commands.check.rules.rule import RECONVERT, Fault, Faults, at, in_tensor, named, rule
from pytflite.errors import LimitError
from pytflite.format.enums import TensorType as T
from pytflite.format.topology import producers
from pytflite.runtime.support import tensor_gap
from pytflite.runtime.tensor import Storage, Tensor
from pytflite.runtime.wiring import signature_faults

_RUN_ELSEWHERE = "Run it with a runtime that has the operator, or pass a kernel with --ops."


def _wiring(name: str, subgraph: CheckedSubgraph) -> Faults:
    return (Fault(f.message, f.node, f.tensor) for f in subgraph.wiring_faults if f.rule == name)


for _name, _remedy in (
    ("tensor-index", RECONVERT),
    ("written-twice", "Give each node output tensors of its own."),
    ("read-before-written", "Order the nodes so that each follows those that feed it."),
):
    rule(_name, "error", _remedy)(partial(_wiring, _name))


@rule("operator-code", "error", RECONVERT)
def operator_code(subgraph: CheckedSubgraph) -> Faults:
    for index, operator in enumerate(subgraph.record.operators):
        if operator.damage:
            yield Fault(operator.damage, index)


@rule(
    "never-written", "error", "Give the tensor data or a node that writes it, or make it an input."
)
def never_written(subgraph: CheckedSubgraph) -> Faults:
    yield from _wiring("never-written", subgraph)
    record = subgraph.record
    unwritten = set(record.outputs).difference(record.inputs, producers(record.operators))
    for index, tensor in enumerate(record.tensors):
        has_source = tensor.data or tensor.sparsity or tensor.is_variable or tensor.unread_feature
        if index in unwritten and not has_source and 0 not in tensor.shape:
            yield Fault(f"no node writes the output tensor {index} {tensor.name!r}", None, index)


@rule("invalid-tensor", "error", RECONVERT)
def invalid_tensor(subgraph: CheckedSubgraph) -> Faults:
    for tensor, cause in subgraph.invalid.items():
        yield in_tensor(subgraph, tensor, cause)


@rule("buffer-size", "error", RECONVERT)
def buffer_size(subgraph: CheckedSubgraph) -> Faults:
    for tensor, cause in subgraph.unreadable.items():
        if not isinstance(cause, LimitError):
            yield in_tensor(subgraph, tensor, str(cause))


@rule("buffer-too-long", "warning", "See that the tensor's shape and type are the intended ones.")
def buffer_too_long(subgraph: CheckedSubgraph) -> Faults:
    for tensor in subgraph.tensors:
        data = tensor.record.data or b""
        if tensor.is_constant and tensor.type is not T.STRING and len(data) > tensor.nbytes:
            message = f"{tensor} needs {tensor.nbytes:,} bytes, and its buffer has {len(data):,}"
            yield in_tensor(subgraph, tensor, message)


@rule("signature", "error", RECONVERT)
def signature(subgraph: CheckedSubgraph) -> Faults:
    model = subgraph.parent.model
    for entry in model.signatures:
        is_here = entry.subgraph == subgraph.index
        if is_here or (subgraph.index == 0 and entry.subgraph >= len(model.subgraphs)):
            yield from map(Fault, signature_faults(model, entry))
        for name, index in entry.inputs.items() if is_here else ():
            if index < len(subgraph.tensors) and index not in subgraph.record.inputs:
                mapping = f"signature {entry.key!r} maps the input {name!r} to tensor {index}"
                yield Fault(f"{mapping}, which is not an input of the subgraph", None, index)
    for key, uses in Counter(entry.key for entry in model.signatures).items():
        if uses > 1 and subgraph.index == 0:
            yield Fault(f"{uses} signatures have the key {key!r}")


@rule("subgraph-calls", "error", "Turn the recursion into a loop, or correct the index.")
def subgraph_calls(subgraph: CheckedSubgraph) -> Faults:
    fault = subgraph.parent.call_fault
    if subgraph.index == 0 and fault and not isinstance(fault, LimitError):
        yield Fault(str(fault))


@rule("unsupported-operator", "warning", _RUN_ELSEWHERE)
def unsupported_operator(subgraph: CheckedSubgraph) -> Faults:
    for index, operator in enumerate(subgraph.record.operators):
        if gap := subgraph.parent.gap(operator):
            yield Fault(f"{gap}, so pytflite cannot run or fully check this node", index)


@rule("unsupported-tensor", "warning", "The model may be sound. Run it with a native runtime.")
def unsupported_tensor(subgraph: CheckedSubgraph) -> Faults:
    for tensor in subgraph.tensors:
        if gap := tensor_gap(tensor.record):
            yield in_tensor(subgraph, tensor, f"{named(tensor)}: {gap}")


@rule("dead-node", "warning", "Remove the node, or make its result an output.")
def dead_node(subgraph: CheckedSubgraph) -> Faults:
    if subgraph.wiring_faults:  # which leave nodes dangling, and are the cause to report
        return
    needed = set(subgraph.record.outputs)
    for entry in subgraph.parent.model.signatures:
        needed.update(entry.outputs.values() if entry.subgraph == subgraph.index else ())
    for node in reversed(subgraph.nodes):
        is_needed = any(t.index in needed or t.record.is_variable for t in node.outputs)
        if is_needed or node.kernel.has_effects or subgraph.parent.gap(node.record):
            needed.update(tensor.index for tensor in node.present_inputs)
        else:
            yield at(node, None, "no output depends on this node")


@rule(
    "non-finite-weights",
    "error",
    "See if training diverged, or a value overflowed float16. For a mask, use a finite value.",
)
def non_finite_weights(subgraph: CheckedSubgraph) -> Faults:
    """A constant that is multiplied counts as weights: infinity times 0 is NaN."""
    return (fault for is_weight, fault in _non_finite_constants(subgraph) if is_weight)


@rule("non-finite-constant", "info", "Nothing, if it is a mask or a bound. It cannot be quantised.")
def non_finite_constant(subgraph: CheckedSubgraph) -> Faults:
    return (fault for is_weight, fault in _non_finite_constants(subgraph) if not is_weight)


def _non_finite_constants(subgraph: CheckedSubgraph) -> Iterator[tuple[bool, Fault]]:
    for tensor in subgraph.tensors:
        is_stored_float = tensor.storage is Storage.CONSTANT and tensor.dtype.kind in "fc"
        if is_stored_float and not np.isfinite(tensor.data).all():
            nans, infinities = np.isnan(tensor.data).sum(), np.isinf(tensor.data).sum()
            message = f"{named(tensor)} holds {nans:,} NaN and {infinities:,} infinite values"
            layer = _layer_weighted_by(subgraph, tensor)
            yield layer is not None, at(layer or subgraph.node_of(tensor), tensor, message)


def _layer_weighted_by(subgraph: CheckedSubgraph, constant: Tensor) -> CheckedNode | None:
    readers, seen = list(subgraph.readers[constant]), set()
    for node in readers:  # which grows by those that read a converted or reshaped copy
        if node not in seen and all(output.is_constant for output in node.outputs):
            seen.add(node)
            copies = (
                t for t in node.outputs if t.dtype.kind in "fc" and not np.isfinite(t.data).all()
            )
            readers += (reader for copy in copies for reader in subgraph.readers[copy])
    multiplying = (n for n in readers if n.declared.weights_input is not None or n.op == "MUL")
    return next(multiplying, None)
