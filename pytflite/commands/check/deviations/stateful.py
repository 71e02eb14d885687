"""Control flow, resource variables and random numbers."""

from pytflite.commands.check.checked_subgraph import CheckedNode
from pytflite.commands.check.deviations.operands import constant
from pytflite.commands.check.deviations.table import AN_ERROR, CRASHES, GARBAGE, REFUSES, Family
from pytflite.commands.check.variable_uses import VariableUses
from pytflite.format.enums import TensorType as T
from pytflite.format.records import SubgraphRecord
from pytflite.format.topology import called_subgraphs, callees

row = Family("Control flow and state")

_COPY = "Pass the tensor through an operator that copies it, such as a RESHAPE."
_INITIALISE = "Freeze the variable, or assign it in a subgraph that CALL_ONCE runs."


def _callees(node: CheckedNode) -> list[SubgraphRecord]:
    return [node.context.model.subgraph(index) for index in callees(node.options)]


def _has_static_outputs(node: CheckedNode) -> bool:
    """Otherwise LiteRT copies the values, and does not share their memory."""
    return not any(output.is_dynamic for output in node.outputs)


def _returns_a_tensor_twice(node: CheckedNode) -> bool:
    for callee in _callees(node):
        written = {index for operator in callee.operators for index in operator.outputs}
        computed = [index for index in callee.outputs if index in written]
        if len(set(computed)) < len(computed):
            return _has_static_outputs(node)
    return False


def _returns_an_overwritten_input(node: CheckedNode) -> bool:
    """LiteRT copies the body's results over its inputs, one after another."""
    body, overwritten = _callees(node)[1], set()
    for parameter, result in zip(body.inputs, body.outputs, strict=False):
        if result in overwritten:
            return _has_static_outputs(node)
        if result != parameter:
            overwritten.add(parameter)
    return False


def _passes_a_string(node: CheckedNode) -> bool:
    return any(
        0 <= index < len(callee.tensors) and callee.tensors[index].type is T.STRING
        for callee in _callees(node)
        for index in set(callee.inputs).intersection(callee.outputs)
    )


def _condition_calls_the_body(node: CheckedNode) -> bool:
    (condition, body), model = callees(node.options), node.context.model
    return body in (condition, *called_subgraphs(model, model.subgraph(condition).operators))


def _has_several_conditions(node: CheckedNode) -> bool:
    graph = node.subgraph.parent.graph
    if not (graph and node.is_prepared and all(map(node.subgraph.has_sure_shape, node.inputs))):
        return False
    results = graph.subgraph(node.options.cond_subgraph_index).outputs
    return any(not result.is_dynamic and result.size != 1 for result in results)


def _slices_a_changing_size(node: CheckedNode) -> bool:
    """Whether the size follows from the values that a loop passes, and not just from shapes."""
    subgraph, (_, begin, size) = node.subgraph, node.inputs
    if subgraph.index not in subgraph.parent.loop_bodies:
        return False
    sources = [size, *([begin] if -1 in constant(size) else [])]
    for tensor in sources:  # which grows as it is walked
        if tensor.index in subgraph.record.inputs:
            return True
        writer = subgraph.writer.get(tensor)
        if writer and not tensor.is_constant and not writer.declared.reads_only_shapes:
            sources += (x for x in writer.present_inputs if x not in sources)
    return False


def _has_a_subgraph_unlike_its_branches(node: CheckedNode) -> bool:
    counts = len(node.inputs) - 1, len(node.outputs)
    return any((len(s.inputs), len(s.outputs)) != counts for s in node.context.model.subgraphs[1:])


def _uses(node: CheckedNode) -> VariableUses:
    return node.subgraph.parent.variable_uses


def _has_no_handle(node: CheckedNode) -> bool:
    return node.inputs[0].type is not T.RESOURCE


row(
    "IF STABLEHLO_CASE STABLEHLO_COMPOSITE",
    "a subgraph that lists one result twice",
    _COPY,
    litert="writes only the last of those outputs",
    when=_returns_a_tensor_twice,
)
row(
    "WHILE",
    "a body that returns one of its inputs in a later position, as when two are swapped",
    _COPY,
    litert="overwrites the input first",
    when=_returns_an_overwritten_input,
)
row(
    "IF WHILE",
    "a string tensor that is passed straight through",
    "Keep the tensor out of the subgraph.",
    litert="can crash, or give an unreadable tensor",
    depends_on_values=True,
    when=_passes_a_string,
)
row(
    "WHILE",
    "a condition that runs the body's subgraph",
    "Give the condition a copy of that subgraph.",
    litert=REFUSES,
    when=_condition_calls_the_body,
)
row(
    "WHILE",
    "a condition of several values",
    "Reduce the condition to one value.",
    litert=REFUSES,
    micro=REFUSES,
    ours=AN_ERROR,
    when=_has_several_conditions,
)
row(
    "SLICE",
    "a size that changes in each pass of a loop, as when a Keras RNN returns its sequence",
    "Unroll the layer (unroll=True), or convert it to the fused LSTM operator.",
    micro="keeps the stored shape, and returns garbage",
    when=_slices_a_changing_size,
)
row(
    "WHILE",
    "any other tensor whose shape changes from one pass to the next",
    micro="keeps the stored shape, and returns garbage",
    depends_on_values=True,
    rule="micro-dynamic-tensor",
)
row(
    "STABLEHLO_CASE",
    "another subgraph in the model that has other counts of inputs and outputs than its branches",
    "Use IF.",
    litert=REFUSES,
    when=_has_a_subgraph_unlike_its_branches,
)
row(
    "READ_VARIABLE",
    "a variable that nothing assigns",
    _INITIALISE,
    litert=REFUSES,
    xnnpack=GARBAGE,
    micro="returns zeros",
    ours=AN_ERROR,
    when=lambda node: _uses(node).is_never_assigned(node.place),
)
row(
    "READ_VARIABLE",
    "a variable that is first assigned after this node",
    _INITIALISE,
    litert=REFUSES,
    xnnpack=GARBAGE,
    ours="zeros, as in TFLite Micro",
    when=lambda node: _uses(node).is_assigned_only_later(node.place),
)
row(
    "READ_VARIABLE",
    "a variable that is assigned another type",
    "Cast the value before it is assigned.",
    litert=REFUSES,
    micro=GARBAGE,
    ours=AN_ERROR,
    when=lambda node: node.outputs[0].type not in (_uses(node).assigned_types(node.place) or T),
)
row(
    "ASSIGN_VARIABLE READ_VARIABLE",
    "a variable whose size changes",
    "Give the variable one size.",
    xnnpack=CRASHES,
    micro=GARBAGE,
    when=lambda node: len(_uses(node).stored_sizes(node.place)) > 1,
)
row(
    "ASSIGN_VARIABLE",
    "another shape than the model declares for the variable",
    litert="copies the declared number of bytes",
    micro="copies the declared number of bytes",
    ours=AN_ERROR,
    rule="prepare",
)
row(
    "ASSIGN_VARIABLE READ_VARIABLE",
    "a number in the place of a handle, as old converters wrote",
    "Convert the model with a newer converter.",
    micro=f"{REFUSES} or {CRASHES}",
    when=_has_no_handle,
)
row(
    "MULTINOMIAL",
    "a row that has no finite logit",
    litert="draws a class that does not exist",
    ours=AN_ERROR,
    depends_on_values=True,
)
