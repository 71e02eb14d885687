"""What preparing each node shows: its options, its refusals and the shapes that it makes."""

from collections.abc import Iterator

from pytflite.commands.check.checked_subgraph import Blame, CheckedSubgraph
from pytflite.commands.check.rules.rule import RECONVERT, Fault, Faults, at, in_tensor, named, rule
from pytflite.errors import LimitError
from pytflite.format.enums import Activation
from pytflite.runtime.tensor import Tensor


@rule("prepare", "error", "Correct the node's options, or the shapes and types of its tensors.")
def prepare(subgraph: CheckedSubgraph) -> Faults:
    return _refusals(subgraph, Blame.MODEL)


@rule(
    "needs-resize", "warning", "Resize the inputs before allocating, or convert with fixed sizes."
)
def needs_resize(subgraph: CheckedSubgraph) -> Faults:
    return _refusals(subgraph, Blame.OPEN_AXES, "with the stored sizes of the open axes, ")


@rule("past-limit", "warning", "If the sizes are meant, raise the limit so that all is checked.")
def past_limit(subgraph: CheckedSubgraph) -> Faults:
    if subgraph.index == 0 and isinstance(subgraph.parent.call_fault, LimitError):
        yield Fault(str(subgraph.parent.call_fault))
    for tensor, cause in subgraph.unreadable.items():
        if isinstance(cause, LimitError):
            yield in_tensor(subgraph, tensor, str(cause))
    yield from _refusals(subgraph, Blame.LIMIT)


def _refusals(subgraph: CheckedSubgraph, blame: Blame, preface: str = "") -> Faults:
    return (at(s, None, f"{preface}{s.refusal}") for s in subgraph.nodes if s.blame is blame)


@rule("options-table", "warning", RECONVERT)
def options_table(subgraph: CheckedSubgraph) -> Faults:
    for node in subgraph.nodes:
        stored, wanted = node.record.options.table, node.kernel.options
        if stored and wanted and stored != wanted and node.options:
            yield at(node, None, f"it has {stored}, so all its {wanted} are taken as zero")


@rule("unknown-activation", "error", RECONVERT, fails_prepare=True)
def unknown_activation(subgraph: CheckedSubgraph) -> Faults:
    for node in subgraph.nodes:
        code = node.record.options.get("fused_activation_function", Activation.NONE)
        if code not in list(Activation):
            yield at(node, None, f"its fused activation has the code {code}, which means nothing")


@rule("kernel-warning", "warning", "Compare the node's results with those of the source model.")
def kernel_warning(subgraph: CheckedSubgraph) -> Faults:
    return (at(node, None, warning) for node in subgraph.nodes for warning in node.kernel_warnings)


def misshapen_outputs(subgraph: CheckedSubgraph) -> Iterator[tuple[Tensor, Fault]]:
    """The outputs to which Prepare gave another shape than the stored one."""
    for node in subgraph.nodes:
        for position, output in enumerate(node.outputs if node.is_prepared else ()):
            is_known = not output.is_dynamic and position not in node.declared.scratch_outputs
            if is_known and output.shape != output.record.shape:
                stored, inferred = list(output.record.shape), list(output.shape)
                message = f"{named(output)} is stored as {stored}, and the node makes {inferred}"
                yield output, at(node, output, message)


def contradicts_stored_shape(tensor: Tensor) -> bool:
    """A shape that is missing, or that differs only on open axes, claims nothing false."""
    stored, signature = tensor.record.shape, tensor.record.shape_signature or ()
    if len(stored) != tensor.ndim:
        return bool(stored)
    fixed = (axis for axis in range(tensor.ndim) if signature[axis : axis + 1] != (-1,))
    return any(stored[axis] != tensor.shape[axis] for axis in fixed)


@rule("stored-shape", "error", "Store the inferred shape. TFLite Micro trusts the stored one.")
def stored_shape(subgraph: CheckedSubgraph) -> Faults:
    return (fault for t, fault in misshapen_outputs(subgraph) if contradicts_stored_shape(t))
