"""Checks that a subgraph's operators and tensors fit together."""

from collections.abc import Iterator

from pytflite.errors import ModelError
from pytflite.format.records import ABSENT, Model, Signature, SubgraphRecord, TensorRecord
from pytflite.plain_data import plain_data


@plain_data()
class WiringFault:
    rule: str
    message: str
    node: int | None = None
    tensor: int | None = None


def require_sound_indices(model: Model) -> None:
    """Refuse a model that refers to a tensor or a subgraph that it lacks."""
    for index, subgraph in enumerate(model.subgraphs):
        for fault in index_faults(subgraph):
            raise ModelError(f"subgraph {index}: {fault.message}")
    for signature in model.signatures:
        for message in signature_faults(model, signature):
            raise ModelError(message)


def signature_faults(model: Model, signature: Signature) -> Iterator[str]:
    name, subgraphs = f"signature {signature.key!r}", model.subgraphs
    if signature.subgraph >= len(subgraphs):
        yield f"{name}: there is no subgraph {signature.subgraph}, only {len(subgraphs)}"
        return
    count = len(subgraphs[signature.subgraph].tensors)
    for end, index in (*signature.inputs.items(), *signature.outputs.items()):
        if index >= count:
            yield f"{name} maps {end!r} to tensor {index}, but there are {count} tensors"


def index_faults(subgraph: SubgraphRecord) -> Iterator[WiringFault]:
    """References to tensors that do not exist."""
    count = len(subgraph.tensors)
    users: list[tuple[int | None, str, tuple[int, ...]]] = [
        (None, "the subgraph", subgraph.inputs + subgraph.outputs)
    ]
    for node, operator in enumerate(subgraph.operators):
        inputs = tuple(index for index in operator.inputs if index != ABSENT)
        users.append((node, f"node {node}", inputs + operator.outputs + operator.intermediates))
    for position, tensor in enumerate(subgraph.tensors):
        if blocks := tensor.block_quantization:
            zeros = () if blocks.zero_points_tensor == ABSENT else (blocks.zero_points_tensor,)
            users.append((None, f"tensor {position}", (blocks.scales_tensor, *zeros)))
    for user, name, indices in users:
        for index in indices:
            if not 0 <= index < count:
                message = f"{name} refers to tensor {index}, but there are {count} tensors"
                yield WiringFault("tensor-index", message, user)


def order_faults(subgraph: SubgraphRecord) -> Iterator[WiringFault]:
    """Tensors that are written twice, or read before they are written."""
    tensors = dict(enumerate(subgraph.tensors))
    sources = {index: "is a constant" for index, tensor in tensors.items() if tensor.data}
    sources |= dict.fromkeys(subgraph.inputs, "is an input of the subgraph")
    writers: dict[int, int] = {}
    for node, operator in enumerate(subgraph.operators):
        for index in operator.outputs:
            if index not in tensors or tensors[index].is_variable:
                continue
            if index in sources:
                message = f"node {node} writes tensor {index}, which {sources[index]}"
                yield WiringFault("written-twice", message, node, index)
            else:
                sources[index], writers[index] = f"node {node} also writes", node
    for node, operator in enumerate(subgraph.operators):
        for index in operator.inputs:
            if index not in tensors or tensors[index].is_variable:
                continue
            if index in sources and writers.get(index, -1) < node:
                continue
            reads = f"node {node} reads tensor {index} {tensors[index].name!r}"
            if writers.get(index, -1) >= node:
                message = f"{reads} before node {writers[index]} writes it"
                yield WiringFault("read-before-written", message, node, index)
            elif _needs_a_source(tensors[index]):
                message = f"{reads}, which has no data and which no node writes"
                yield WiringFault("never-written", message, node, index)


def _needs_a_source(tensor: TensorRecord) -> bool:
    """An unread feature, such as an external buffer, may be what provides the data.

    A sparse tensor of zeros needs none.
    """
    return 0 not in tensor.shape and not tensor.unread_feature and not tensor.sparsity
