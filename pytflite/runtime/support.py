"""Names everything in a model that pytflite cannot run, all at once."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping

from pytflite.errors import ModelError, UnsupportedError
from pytflite.format.enums import TensorType
from pytflite.format.records import Model, OperatorRecord, SubgraphRecord, TensorRecord
from pytflite.runtime.declarations import ALL_INPUTS
from pytflite.runtime.node import Kernel
from pytflite.runtime.registry import REGISTRY, find_kernel
from pytflite.runtime.wiring import WiringFault, order_faults

_UNSUPPORTED_TYPES = {TensorType.FLOAT8_E4M3FN, TensorType.FLOAT8_E5M2}
_FLEX_PREFIX = "Flex"
_ACCELERATORS = {"edgetpu-custom-op": "an Edge TPU", "ethos-u": "an Ethos-U"}
_ETHOS_U_SCRATCH = (2, 3)  # Vela puts them after the command stream and the weights
_WRITE_IT = "write a kernel in Python and pass it with custom_ops= or --ops"


def require_supported(model: Model, custom_ops: Mapping[str, type[Kernel]]) -> None:
    gaps_by_remedy: defaultdict[str, list[str]] = defaultdict(list)
    for gap, remedy in dict.fromkeys(_gaps(model, custom_ops)):
        gaps_by_remedy[remedy].append(gap)
    if gaps_by_remedy:
        lines = ["pytflite cannot run this model:"]
        for remedy, gaps in gaps_by_remedy.items():
            lines += [*(f"  {gap}" for gap in gaps), f"    {remedy}"]
        raise UnsupportedError("\n".join(lines))


def require_sound_order(model: Model, custom_ops: Container[str]) -> None:
    for index, subgraph in enumerate(model.subgraphs):
        for fault in unexcused_order_faults(subgraph, custom_ops):
            raise ModelError(f"subgraph {index}: {fault.message}")


def operator_gap(operator: OperatorRecord) -> str | None:
    """Why no built-in kernel runs this operator."""
    if operator.unread_feature:
        return f"{operator.op!r} uses {operator.unread_feature}, which is not supported"
    return None if find_kernel(operator) else missing_kernel(operator)


def missing_kernel(operator: OperatorRecord) -> str:
    """What an operator is, for which the registry has no kernel."""
    op = operator.op
    if op in REGISTRY and REGISTRY[op].is_custom == operator.is_custom:
        newest = REGISTRY[op].max_version
        return f"{op} has version {operator.version}, and the newest supported is {newest}"
    if not operator.is_custom:
        return f"{op!r} is a builtin operator that has no kernel"
    if op.startswith(_FLEX_PREFIX):
        return f"{op!r} is a TensorFlow operator, which only the Flex delegate runs"
    if op in _ACCELERATORS:
        return f"{op!r} is a program that was compiled for {_ACCELERATORS[op]}"
    return f"{op!r} is a custom operator that has no kernel"


def operator_remedy(operator: OperatorRecord) -> str:
    """What to do about an operator's gap."""
    if not operator.is_custom:
        return f"Convert the model with an older converter or other operators, or {_WRITE_IT}."
    if operator.op.startswith(_FLEX_PREFIX):
        return f"Convert the model without SELECT_TF_OPS, or {_WRITE_IT}."
    if operator.op in _ACCELERATORS:
        return "Run the .tflite file that was given to the compiler."
    return f"To run it, {_WRITE_IT}."


def is_accelerator_program(operator: OperatorRecord) -> bool:
    return operator.is_custom and operator.op in _ACCELERATORS


def unexcused_order_faults(
    subgraph: SubgraphRecord, custom_ops: Container[str]
) -> Iterator[WiringFault]:
    """The faults of order, less the unwritten inputs that may be a node's working memory."""
    for fault in order_faults(subgraph):
        if fault.rule == "never-written" and fault.node is not None:
            operator = subgraph.operators[fault.node]
            scratch = possible_scratch_inputs(operator, custom_ops)
            if all(at in scratch for at, i in enumerate(operator.inputs) if i == fault.tensor):
                continue
        yield fault


def possible_scratch_inputs(operator: OperatorRecord, custom_ops: Container[str]) -> Container[int]:
    """The positions of inputs that may be working memory, which needs no data and no writer.

    An accelerator's compiler reserves memory in the arena in this way. Of a custom operator that
    has no kernel, nothing says which inputs those are.
    """
    if operator.is_custom and operator.op == "ethos-u":
        return _ETHOS_U_SCRATCH
    is_known = operator.op in custom_ops or operator.op.startswith(_FLEX_PREFIX)
    return ALL_INPUTS if operator.is_custom and not (is_known or find_kernel(operator)) else ()


def tensor_gap(tensor: TensorRecord) -> str | None:
    """Why pytflite cannot hold this tensor."""
    if tensor.unread_feature:
        return f"a tensor uses {tensor.unread_feature}, which is not supported"
    if tensor.type is TensorType.VARIANT and tensor.data:
        return f"{tensor.type} constants are not supported"
    if tensor.type in _UNSUPPORTED_TYPES:
        return f"the tensor type {tensor.type.name} is not supported"
    return None


def _gaps(model: Model, custom_ops: Mapping[str, type[Kernel]]) -> Iterator[tuple[str, str]]:
    for subgraph in model.subgraphs:
        for operator in subgraph.operators:
            if operator.op not in custom_ops and (gap := operator_gap(operator)):
                yield gap, operator_remedy(operator)
        for gap in filter(None, map(tensor_gap, subgraph.tensors)):
            yield gap, "Convert the model with its tensors stored in another way."
