"""What TFLite Micro asks of operators, types, shapes and memory. `pytflite.micro` has the facts."""

import math

from pytflite.commands.check.checked_subgraph import CheckedSubgraph, has_open_axes
from pytflite.commands.check.rules.nodes import contradicts_stored_shape, misshapen_outputs
from pytflite.commands.check.rules.rule import RECONVERT, Fault, Faults, at, in_tensor, named, rule
from pytflite.errors import Error
from pytflite.micro import operators

_FIX_SHAPES = "Convert the model with every size fixed, the batch's too."


@rule(
    "micro-operator",
    "error",
    "Replace the operator. If your firmware has a kernel for a custom one, name it with --ops.",
    target="micro",
)
def micro_operator(subgraph: CheckedSubgraph) -> Faults:
    for index, operator in enumerate(subgraph.record.operators):
        if not (operators.micro_has(operator) or subgraph.parent.is_provided(operator)):
            yield Fault(f"TFLite Micro has no kernel for {operator.op!r}", index)


@rule("micro-type", "error", "Convert the model to int8, or replace the node.", target="micro")
def micro_type(subgraph: CheckedSubgraph) -> Faults:
    for tensor in subgraph.tensors:
        if tensor.type in operators.UNKNOWN_TYPES:
            message = f"{named(tensor)} is {tensor.type}, a type that TFLite Micro lacks"
            yield in_tensor(subgraph, tensor, message)
    for node in subgraph.nodes:
        if refused := operators.first_refused_type(node):
            tensor, allowed = refused
            takes = f"TFLite Micro takes only {', '.join(map(str, allowed))} there"
            yield at(node, tensor, f"{named(tensor)} is {tensor.type}, and {takes}")


@rule(
    "micro-hybrid",
    "error",
    "Quantise the activations too, with a representative data set, or keep the weights in float.",
    target="micro",
)
def micro_hybrid(subgraph: CheckedSubgraph) -> Faults:
    for node in subgraph.nodes:
        if weights := operators.hybrid_weights(node):
            found = f"the layer is hybrid, with a float32 input and {weights.type} weights"
            yield at(node, weights, f"{found}, which TFLite Micro cannot run")


@rule("micro-constant-input", "error", _FIX_SHAPES, target="micro")
def micro_constant_input(subgraph: CheckedSubgraph) -> Faults:
    for node in subgraph.nodes:
        for tensor in operators.inputs_that_must_be_constant(node):
            if tensor.size and not tensor.record.data:
                message = f"{named(tensor)} decides a shape, and TFLite Micro needs it constant"
                yield at(node, tensor, message)


@rule("micro-dynamic-tensor", "warning", _FIX_SHAPES, target="micro")
def micro_dynamic_tensor(subgraph: CheckedSubgraph) -> Faults:
    for node in subgraph.nodes:
        # Only the first dynamic node is reported, as it makes those after it dynamic.
        if not node.is_prepared or any(tensor.is_dynamic for tensor in node.present_inputs):
            continue
        # pytflite may be unable to infer these shapes ahead, though they never change.
        if node.op == "READ_VARIABLE" or node.op in subgraph.parent.custom_ops:
            continue
        for output in node.outputs:
            if output.is_dynamic:
                found = f"the shape of {named(output)} depends on values"
                stored = list(output.record.shape)
                yield at(node, output, f"{found}, and TFLite Micro holds it at {stored}")


@rule("micro-empty-tensor", "error", _FIX_SHAPES, target="micro")
def micro_empty_tensor(subgraph: CheckedSubgraph) -> Faults:
    for tensor, node in subgraph.writer.items():
        stored = list(tensor.record.shape)
        if operators.is_taken_for_dynamic(tensor.record.shape):
            message = f"{named(tensor)} is stored as {stored}, which TFLite Micro takes for dynamic"
            yield at(node, tensor, message)


@rule("micro-open-axis", "warning", _FIX_SHAPES, target="micro")
def micro_open_axis(subgraph: CheckedSubgraph) -> Faults:
    for tensor in subgraph.tensors:
        if subgraph.index == 0 and tensor.index in subgraph.record.inputs and has_open_axes(tensor):
            found = f"the input {named(tensor)} has open axes"
            message = f"{found}, which TFLite Micro holds at {list(tensor.shape)}"
            yield in_tensor(subgraph, tensor, message)


@rule("micro-stored-shape", "error", _FIX_SHAPES, target="micro")
def micro_stored_shape(subgraph: CheckedSubgraph) -> Faults:
    for output, fault in misshapen_outputs(subgraph):
        is_same_size = math.prod(output.record.shape) == output.size
        if not contradicts_stored_shape(output) and not is_same_size:
            message = f"{fault.message}, but TFLite Micro trusts the stored shape"
            yield fault._replace(message=message)


@rule("micro-arena", "error", RECONVERT, target="micro")
def micro_arena(subgraph: CheckedSubgraph) -> Faults:
    if subgraph.index == 0 and isinstance(error := subgraph.parent.micro_head, Error):
        yield Fault(f"the arena cannot be planned: {error}")


@rule("micro-overlap", "error", "Plan the memory again, or remove the plan.", target="micro")
def micro_overlap(subgraph: CheckedSubgraph) -> Faults:
    for first, second in subgraph.parent.micro_overlaps:
        if second.subgraph == subgraph.index and second.tensor is not None:
            tensor = subgraph.tensors[second.tensor]
            other = f" of subgraph {first.subgraph}" * (first.subgraph != second.subgraph)
            message = (
                f"the offline plan puts {named(tensor)} at offset {second.offset:,}, over tensor "
                f"{first.tensor}{other} at {first.offset:,}, which is still in use"
            )
            yield in_tensor(subgraph, tensor, message)
