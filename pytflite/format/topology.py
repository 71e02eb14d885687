"""What is connected to what: nodes through tensors, and subgraphs through calls.

A node is an operator's position in its subgraph, and nodes run in that order.
"""

from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from pytflite.errors import ModelError
from pytflite.format.options import Options
from pytflite.format.records import ABSENT, Model, OperatorRecord, SubgraphRecord

# Every option of the schema that holds the index of a subgraph, or a vector of them. A kernel
# declares its table of options, and with that its callees.
CALLEE_OPTIONS = {
    "CallOnceOptions": ("init_subgraph_index",),
    "CallOptions": ("subgraph",),
    "IfOptions": ("then_subgraph_index", "else_subgraph_index"),
    "WhileOptions": ("cond_subgraph_index", "body_subgraph_index"),
    "StableHLOCompositeOptions": ("decomposition_subgraph_index",),
    "StablehloCaseOptions": ("branch_subgraph_indices",),
    "StablehloCustomCallOptions": ("called_computations",),
    "StablehloReduceOptions": ("body_subgraph_index",),
    "StablehloReduceWindowOptions": ("body_subgraph_index",),
    "StablehloScatterOptions": ("update_computation_subgraph_index",),
    "StablehloSortOptions": ("comparator_subgraph_index",),
    "StablehloWhileOptions": ("cond_subgraph_index", "body_subgraph_index"),
}


def producers(operators: Iterable[OperatorRecord]) -> dict[int, int]:
    """For each tensor that is written, the first node that writes it, in order of writing."""
    found: dict[int, int] = {}
    for node, operator in enumerate(operators):
        for tensor in operator.outputs:
            found.setdefault(tensor, node)
    return found


def consumers(operators: Iterable[OperatorRecord]) -> dict[int, list[int]]:
    """For each tensor that is read, the nodes that read it, in order of first reading."""
    found: dict[int, list[int]] = {}
    for node, operator in enumerate(operators):
        for tensor in dict.fromkeys(operator.inputs):
            found.setdefault(tensor, []).append(node)
    found.pop(ABSENT, None)
    return found


def used_tensors(subgraph: SubgraphRecord) -> set[int]:
    """The inputs and outputs, the nodes' tensors, and those that hold the scales of any of them."""
    used = {*subgraph.inputs, *subgraph.outputs}
    for operator in subgraph.operators:
        used.update(operator.inputs, operator.outputs, operator.intermediates)
    for index, tensor in enumerate(subgraph.tensors):
        if index in used and (blocks := tensor.block_quantization):
            used |= {blocks.scales_tensor, blocks.zero_points_tensor}
    return used - {ABSENT}


def callees(options: Options) -> list[int]:
    """The subgraphs that an operator with these options refers to, in the schema's order."""
    found: list[int] = []
    for name in CALLEE_OPTIONS.get(options.table, ()):
        value = options.get(name, 0)
        found += value if isinstance(value, tuple | list) else [value]
    return found


def called_subgraphs(model: Model, operators: Iterable[OperatorRecord]) -> list[int]:
    """The subgraphs that the operators call, directly or not, with the nearest first."""
    found: dict[int, None] = {}
    pending = list(operators)
    for operator in pending:  # which grows as it is walked
        for index in callees(operator.options):
            if index not in found:
                found[index] = None
                pending += model.subgraph(index).operators
    return list(found)


def call_order(calls: Mapping[int, Collection[int]]) -> list[int]:
    """Each subgraph after all that it calls. `calls` gives each subgraph's own callees."""
    try:
        return list(TopologicalSorter(calls).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise ModelError(
            f"subgraph {cycle[0]} calls itself ({' -> '.join(map(str, cycle))}), "
            "and a subgraph has memory for only one call at a time"
        ) from None
