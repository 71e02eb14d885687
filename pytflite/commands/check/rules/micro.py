"""What TFLite Micro refuses, or runs wrongly without a word."""

import math

from pytflite.commands.check.prepared_subgraph import Survey, has_open_axes
from pytflite.commands.check.rules.nodes import contradicts_stored_shape, misshapen_outputs
from pytflite.commands.check.rules.rule import RECONVERT, Fault, Faults, at, named, rule
from pytflite.errors import Error
from pytflite.format.enums import TensorType as T
from pytflite.micro.operators import (
    CONSTANT_INPUTS,
    UNKNOWN_TYPES,
    data_input,
    micro_has,
    type_limits,
)
from pytflite.micro.variants import missing_variants
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

_FIX_SHAPES = "Convert the model with every size fixed, the batch's too."
_WEIGHTS = {
    **dict.fromkeys(["BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"], 1),
    **dict.fromkeys(["SVDF", "TRANSPOSE_CONV"], 1),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": 2,
}


@rule(
    "micro-operator",
    "error",
    "Replace the operator. If your firmware has a kernel for a custom one, name it with --ops.",
    target="micro",
)
def micro_operator(survey: Survey) -> Faults:
    for index, operator in enumerate(survey.record.operators):
        is_provided = operator.is_custom and operator.op in survey.subject.custom_ops
        if not (micro_has(operator) or is_provided):
            yield Fault(f"TFLite Micro has no kernel for {operator.op!r}", index)


@rule("micro-type", "error", "Convert the model to int8, or replace the node.", target="micro")
def micro_type(survey: Survey) -> Faults:
    for tensor in survey.tensors:
        if tensor.type in UNKNOWN_TYPES:
            message = f"{named(tensor)} is {tensor.type}, a type that TFLite Micro lacks"
            yield at(survey.site_of(tensor), tensor, message)
    for site in survey.sites:
        if not micro_has(site.node.record) or _hybrid_weights(site.node):
            continue
        for tensor, allowed in type_limits(site.node):
            if tensor.type not in (*allowed, *UNKNOWN_TYPES):
                takes = f"only {', '.join(map(str, allowed))} there"
                message = f"{named(tensor)} is {tensor.type}, and TFLite Micro takes {takes}"
                yield at(site, tensor, message)
                break


@rule(
    "micro-hybrid",
    "error",
    "Quantise the activations too, with a representative data set, or keep the weights in float.",
    target="micro",
)
def micro_hybrid(survey: Survey) -> Faults:
    for site in survey.sites:
        if weights := _hybrid_weights(site.node):
            found = f"the layer is hybrid, with a float32 input and {weights.type} weights"
            yield at(site, weights, f"{found}, which TFLite Micro cannot run")


def _hybrid_weights(node: Node) -> Tensor | None:
    if node.op not in _WEIGHTS:
        return None
    x, weights = node.optional(data_input(node.op)), node.optional(_WEIGHTS[node.op])
    return weights if x and weights and x.type is T.FLOAT32 and weights.dtype.kind in "iu" else None


@rule("micro-variant", "error", "Convert a plainer form of the layer.", target="micro")
def micro_variant(survey: Survey) -> Faults:
    for site in survey.sites:
        variants = missing_variants(site.node) if micro_has(site.node.record) else ()
        if listed := " or with ".join(variants):
            yield at(site, None, f"TFLite Micro cannot compute this operator with {listed}")


@rule("micro-constant-input", "error", _FIX_SHAPES, target="micro")
def micro_constant_input(survey: Survey) -> Faults:
    for site in survey.sites:
        for tensor in filter(None, map(site.node.optional, CONSTANT_INPUTS.get(site.op, ()))):
            if tensor.size and not tensor.record.data:
                message = f"{named(tensor)} decides a shape, and TFLite Micro needs it constant"
                yield at(site, tensor, message)


@rule("micro-dynamic-tensor", "warning", _FIX_SHAPES, target="micro")
def micro_dynamic_tensor(survey: Survey) -> Faults:
    for site in survey.sites:
        # Those further on are dynamic only because the first is.
        if not site.is_prepared or any(tensor.is_dynamic for tensor in site.inputs):
            continue
        # These are dynamic in pytflite for want of knowing better.
        if site.op == "READ_VARIABLE" or site.op in survey.subject.custom_ops:
            continue
        for output in site.outputs:
            if output.is_dynamic:
                found = f"the shape of {named(output)} depends on values"
                stored = list(output.record.shape)
                yield at(site, output, f"{found}, and TFLite Micro holds it at {stored}")


@rule("micro-empty-tensor", "error", _FIX_SHAPES, target="micro")
def micro_empty_tensor(survey: Survey) -> Faults:
    for tensor, site in survey.writer.items():
        stored = list(tensor.record.shape)
        if 0 in stored and stored != [0]:  # which is how old converters wrote a scalar
            message = f"{named(tensor)} is stored as {stored}, which TFLite Micro takes for dynamic"
            yield at(site, tensor, message)


@rule("micro-open-axis", "warning", _FIX_SHAPES, target="micro")
def micro_open_axis(survey: Survey) -> Faults:
    for tensor in survey.tensors:
        if survey.index == 0 and tensor.index in survey.record.inputs and has_open_axes(tensor):
            found = f"the input {named(tensor)} has open axes"
            message = f"{found}, which TFLite Micro holds at {list(tensor.shape)}"
            yield at(survey.site_of(tensor), tensor, message)


@rule("micro-stored-shape", "error", _FIX_SHAPES, target="micro")
def micro_stored_shape(survey: Survey) -> Faults:
    for site, output, message in misshapen_outputs(survey):
        is_same_size = math.prod(output.record.shape) == output.size
        if not contradicts_stored_shape(output) and not is_same_size:
            yield at(site, output, f"{message}, but TFLite Micro trusts the stored shape")


@rule("micro-arena", "error", RECONVERT, target="micro")
def micro_arena(survey: Survey) -> Faults:
    if survey.index == 0 and isinstance(error := survey.subject.micro_head, Error):
        yield Fault(f"the arena cannot be planned: {error}")
