"""Reports the rows of the table of deviations that a file shows, and what LiteRT lacks."""

from collections.abc import Iterator
from functools import cache, lru_cache, partial

from pytflite.commands.check.checked_subgraph import CheckedNode, CheckedSubgraph
from pytflite.commands.check.deviations import DEVIATIONS
from pytflite.commands.check.deviations.table import Deviation, Kernels
from pytflite.commands.check.rules.rule import Fault, Faults, at, named, rule
from pytflite.errors import Error
from pytflite.micro.operators import micro_has
from pytflite.numerics.profile import XNNPACK, Profile
from pytflite.runtime.registry import find_kernel
from pytflite.runtime.support import missing_kernel
from pytflite.runtime.tensor import Tensor

_ERRORS = ("litert-variant", "micro-variant", "micro-only")
_WARNINGS = ("native-risk", "micro-old-release")


def kernels_of(subgraph: CheckedSubgraph, node: CheckedNode | None, profile: Profile) -> Kernels:
    """Those that run the node under a profile."""
    if profile.runtime == "micro":
        return Kernels.CMSIS_NN if profile.delegate else Kernels.MICRO
    if not profile.delegate:
        return Kernels.REFERENCE
    is_taken = node and subgraph.reasons_to_leave(profile.delegate)[node.index] is None
    return Kernels.XNNPACK if is_taken else Kernels.OPTIMISED


def shown_deviations(
    subgraph: CheckedSubgraph, rule_name: str
) -> Iterator[tuple[Deviation, Kernels, CheckedNode | None, Tensor | None]]:
    """Those of a rule's rows that the target meets in the subgraph, with where it meets them."""
    profile = subgraph.parent.context.profile
    for row in _tensor_rows(rule_name):
        for tensor in filter(row.when_tensor, subgraph.tensors):
            node = subgraph.node_of(tensor)
            kernels = kernels_of(subgraph, node, profile)
            if kernels in row.effects and row.rule_for(kernels) == rule_name:
                yield row, kernels, node, tensor
    for node in subgraph.nodes:
        kernels = kernels_of(subgraph, node, profile)
        for row in _node_rows(node.op, kernels, rule_name):
            if _is_native(node) and _shows(node, row):
                yield row, kernels, node, None


def deviation_at(subgraph: CheckedSubgraph, index: int) -> str | None:
    """A row that the target meets at a node, in words. A certain one comes before a risk."""
    for name in (*_ERRORS, "native-risk"):
        for row, kernels, node, _ in shown_deviations(subgraph, name):
            if node and node.index == index:
                return row.describe(kernels)
    return None


@cache
def _tensor_rows(rule_name: str) -> list[Deviation]:
    return [r for r in DEVIATIONS if r.when_tensor and rule_name in map(r.rule_for, r.effects)]


@lru_cache(maxsize=4096)  # a model may name any number of custom operators
def _node_rows(op: str, kernels: Kernels, rule_name: str) -> list[Deviation]:
    rows = (row for row in DEVIATIONS if op in (row.ops or (op,)) and kernels in row.effects)
    return [row for row in rows if row.when and row.rule_for(kernels) == rule_name]


def _is_native(node: CheckedNode) -> bool:
    """Whether the target runs its own kernel, on operands that make sense."""
    if node.op in node.subgraph.parent.custom_ops or not node.is_well_formed:
        return False
    return node.context.profile.runtime != "micro" or micro_has(node.record)


def _shows(node: CheckedNode, row: Deviation) -> bool:
    try:
        return bool(row.when and row.when(node))
    except Error:  # such as a missing scale, which another rule reports
        return False


def _faults(name: str, subgraph: CheckedSubgraph) -> Faults:
    for row, kernels, node, tensor in shown_deviations(subgraph, name):
        message = row.describe(kernels)
        if tensor:
            message = f"{named(tensor)}: {message}"
        elif node and kernels is Kernels.REFERENCE and not row.depends_on_values:
            message += _way_out(node)
        yield at(node, tensor, message)._replace(remedy=row.remedy)


def _way_out(node: CheckedNode) -> str:
    """A fault of the reference kernels alone does not touch most users of LiteRT."""
    kernels = kernels_of(node.subgraph, node, XNNPACK)
    rows = (row for name in _ERRORS for row in _node_rows(node.op, kernels, name))
    is_wrong_too = any(_shows(node, row) for row in rows)
    return "" if is_wrong_too else ". With no options LiteRT runs it: see --target xnnpack"


# Each row has a remedy of its own.
for _name in (*_ERRORS, *_WARNINGS):
    rule(_name, "error" if _name in _ERRORS else "warning", "")(partial(_faults, _name))


@rule(
    "litert-operator",
    "error",
    "Replace the operator. If your program registers a kernel for it, name it with --ops.",
    target="litert",
)
def litert_operator(subgraph: CheckedSubgraph) -> Faults:
    """pytflite has every operator that LiteRT has, up to the same version."""
    for index, operator in enumerate(subgraph.record.operators):
        if not (subgraph.parent.is_provided(operator) or find_kernel(operator)):
            yield Fault(f"LiteRT refuses it: {missing_kernel(operator)}", index)


@rule(
    "leaves-delegate",
    "warning",
    "Nothing, if the node is cheap. Otherwise convert it in a form that the delegate takes.",
    target="litert",
)
def leaves_delegate(subgraph: CheckedSubgraph) -> Faults:
    if delegate := subgraph.parent.context.profile.delegate:
        for index, reason in enumerate(subgraph.reasons_to_leave(delegate)):
            if reason:
                yield Fault(f"it runs on LiteRT's own, slower kernel, because {reason}", index)
