"""Do the file's parts fit together?"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from pytflite.commands.check.prepared_subgraph import Site, Survey
from pytflite.commands.check.rules.rule import RECONVERT, Fault, Faults, at, named, rule
from pytflite.errors import LimitError
from pytflite.format.enums import TensorType as T
from pytflite.format.records import Signature, SubgraphRecord
from pytflite.runtime.support import tensor_gap
from pytflite.runtime.tensor import Storage, Tensor

_LACKING = "The model may be sound. Run it with a native runtime, or pass a kernel with --ops."
_OPS_WITH_WEIGHTS = {
    "BATCH_MATMUL",
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    "BIDIRECTIONAL_SEQUENCE_RNN",
    "CONV_2D",
    "CONV_3D",
    "CONV_3D_TRANSPOSE",
    "DEPTHWISE_CONV_2D",
    "FULLY_CONNECTED",
    "LSTM",
    "PRELU",
    "RNN",
    "SVDF",
    "TRANSPOSE_CONV",
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    "UNIDIRECTIONAL_SEQUENCE_RNN",
}


def _wiring(survey: Survey, name: str) -> Faults:
    return (Fault(f.message, f.node, f.tensor) for f in survey.wiring_faults if f.rule == name)


@rule("tensor-index", "error", RECONVERT)
def tensor_index(survey: Survey) -> Faults:
    return _wiring(survey, "tensor-index")


@rule("operator-code", "error", RECONVERT)
def operator_code(survey: Survey) -> Faults:
    for index, operator in enumerate(survey.record.operators):
        if operator.damage:
            yield Fault(operator.damage, index)


@rule("written-twice", "error", "Give each node output tensors of its own.")
def written_twice(survey: Survey) -> Faults:
    return _wiring(survey, "written-twice")


@rule("read-before-written", "error", "Order the nodes so that each follows those that feed it.")
def read_before_written(survey: Survey) -> Faults:
    return _wiring(survey, "read-before-written")


@rule(
    "never-written", "error", "Give the tensor data or a node that writes it, or make it an input."
)
def never_written(survey: Survey) -> Faults:
    yield from _wiring(survey, "never-written")
    record = survey.record
    written = {index for operator in record.operators for index in operator.outputs}
    for index, tensor in enumerate(record.tensors):
        if index in record.outputs and index not in written and index not in record.inputs:
            has_source = (
                tensor.data or tensor.sparsity or tensor.is_variable or tensor.unread_feature
            )
            if not has_source and 0 not in tensor.shape:
                yield Fault(
                    f"no node writes the output tensor {index} {tensor.name!r}", None, index
                )


@rule("invalid-tensor", "error", RECONVERT)
def invalid_tensor(survey: Survey) -> Faults:
    for tensor, cause in survey.invalid.items():
        yield at(survey.site_of(tensor), tensor, cause)


@rule("buffer-size", "error", RECONVERT)
def buffer_size(survey: Survey) -> Faults:
    for tensor, cause in survey.unreadable.items():
        if not isinstance(cause, LimitError):
            yield at(survey.site_of(tensor), tensor, str(cause))


@rule("buffer-too-long", "warning", "See that the tensor's shape and type are the intended ones.")
def buffer_too_long(survey: Survey) -> Faults:
    for tensor in survey.tensors:
        data = tensor.record.data
        if (
            data
            and tensor.is_constant
            and tensor.type is not T.STRING
            and len(data) > tensor.nbytes
        ):
            message = f"{tensor} needs {tensor.nbytes:,} bytes, and its buffer has {len(data):,}"
            yield at(survey.site_of(tensor), tensor, message)


@rule("signature", "error", RECONVERT)
def signature(survey: Survey) -> Faults:
    signatures, count = survey.subject.model.signatures, len(survey.subject.model.subgraphs)
    for entry in signatures:
        if entry.subgraph == survey.index:
            yield from _signature_faults(entry, survey.record)
        elif entry.subgraph >= count and survey.index == 0:
            yield Fault(f"signature {entry.key!r} runs subgraph {entry.subgraph} of {count}")
    for key, uses in Counter(entry.key for entry in signatures).items():
        if uses > 1 and survey.index == 0:
            yield Fault(f"{uses} signatures have the key {key!r}")


def _signature_faults(entry: Signature, subgraph: SubgraphRecord) -> Faults:
    for side, names in (("input", entry.inputs), ("output", entry.outputs)):
        for name, index in names.items():
            mapping = f"signature {entry.key!r} maps the {side} {name!r} to tensor {index}"
            if index >= len(subgraph.tensors):
                yield Fault(f"{mapping}, but there are {len(subgraph.tensors)} tensors")
            elif side == "input" and index not in subgraph.inputs:
                yield Fault(f"{mapping}, which is not an input of the subgraph", None, index)


@rule("subgraph-calls", "error", "Turn the recursion into a loop, or correct the index.")
def subgraph_calls(survey: Survey) -> Faults:
    fault = survey.subject.call_fault
    if survey.index == 0 and fault and not isinstance(fault, LimitError):
        yield Fault(str(fault))


@rule("unsupported-operator", "warning", _LACKING)
def unsupported_operator(survey: Survey) -> Faults:
    for index, operator in enumerate(survey.record.operators):
        if gap := survey.subject.gap(operator):
            yield Fault(f"{gap}, so pytflite cannot run or fully check this node", index)


@rule("unsupported-tensor", "warning", "The model may be sound. Run it with a native runtime.")
def unsupported_tensor(survey: Survey) -> Faults:
    for tensor in survey.tensors:
        if gap := tensor_gap(tensor.record):
            yield at(survey.site_of(tensor), tensor, f"{named(tensor)}: {gap}")


@rule("dead-node", "warning", "Remove the node, or make its result an output.")
def dead_node(survey: Survey) -> Faults:
    if survey.wiring_faults:  # which leave nodes dangling, and are the cause to report
        return
    needed = set(survey.record.outputs)
    for entry in survey.subject.model.signatures:
        needed.update(entry.outputs.values() if entry.subgraph == survey.index else ())
    for site in reversed(survey.sites):
        if _may_have_effects(survey, site) or any(
            output.index in needed for output in site.outputs
        ):
            needed.update(tensor.index for tensor in site.inputs)
        else:
            yield at(site, None, "no output depends on this node")


def _may_have_effects(survey: Survey, site: Site) -> bool:
    writes_state = any(output.record.is_variable for output in site.outputs)
    return bool(
        site.node.kernel.has_effects or writes_state or survey.subject.gap(site.node.record)
    )


@rule("non-finite-weights", "error", "See if training diverged, or a weight overflowed float16.")
def non_finite_weights(survey: Survey) -> Faults:
    for tensor, message in _non_finite_constants(survey):
        if layer := _layer_weighted_by(survey, tensor):
            yield at(layer, tensor, message)


@rule("non-finite-constant", "info", "Nothing, if it is a mask or a bound. It cannot be quantised.")
def non_finite_constant(survey: Survey) -> Faults:
    for tensor, message in _non_finite_constants(survey):
        if not _layer_weighted_by(survey, tensor):
            yield at(survey.site_of(tensor), tensor, message)


def _non_finite_constants(survey: Survey) -> Iterator[tuple[Tensor, str]]:
    for tensor in survey.tensors:
        is_stored_float = tensor.storage is Storage.CONSTANT and tensor.dtype.kind in "fc"
        if is_stored_float and not np.isfinite(tensor.data).all():
            nans, infinities = np.isnan(tensor.data).sum(), np.isinf(tensor.data).sum()
            yield tensor, f"{named(tensor)} holds {nans:,} NaN and {infinities:,} infinite values"


def _layer_weighted_by(survey: Survey, constant: Tensor) -> Site | None:
    readers = survey.readers[constant]
    widened = [t for site in readers if site.op in ("DEQUANTIZE", "DENSIFY") for t in site.outputs]
    readers = readers + [site for tensor in widened for site in survey.readers[tensor]]
    return next((site for site in readers if site.op in _OPS_WITH_WEIGHTS), None)
