"""The whole of TFLite Micro's arena on a Cortex-M, by following what AllocateTensors asks for.

The tail grows down from the arena's end. The head grows up from its start, and holds working
records until the plan is made. The arena must be large enough at every moment, and not only the
last. Sizes are those of arm-none-eabi-gcc with TF_LITE_STATIC_MEMORY.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pytflite.format.offline_plan import offline_offsets
from pytflite.format.records import Model, OperatorRecord, TensorRecord
from pytflite.micro.cmsis_nn_scratch import Build, cmsis_nn_scratch
from pytflite.micro.footprints import EVAL_TENSOR, Footprint, Kept, footprint
from pytflite.micro.plan import ALIGNMENT, Head, plan_head, tensor_bytes
from pytflite.micro.scratch import StoredNode, reading_node, scratch_sizes
from pytflite.runtime.planner import aligned

_WORD = 4  # a pointer, an int or a size_t, and the alignment of each record below
_ALLOCATORS = 36 + 44 + 36  # SingleArenaBufferAllocator, GreedyMemoryPlanner and MicroAllocator
_OPTIONS_ALLOCATOR = 8  # MicroBuiltinDataAllocator
_SUBGRAPH = 8  # SubgraphAllocations
_NODE = 32  # NodeAndRegistration
_TENSOR = 32  # TfLiteTensor
_QUANTIZATION = 12  # TfLiteAffineQuantization
_VARIABLES, _VARIABLE = 12, 20  # MicroResourceVariables, and each of its entries
_SCRATCH_REQUEST = 12  # ScratchBufferRequest
_SPARE_REQUESTS = 12  # for the next node
_LIFETIME = 24  # AllocationInfo
_PLANNED_BUFFER = 40  # GreedyMemoryPlanner::per_buffer_size

_COMPRESSION = "COMPRESSION_METADATA"

VariableName = tuple[str, str]


@dataclass(frozen=True)
class TailBlock:
    """A variable tensor, or something that a node keeps."""

    subgraph: int
    tensor: int | None
    node: int | None
    is_state: bool
    depth: int  # from its start to the arena's end
    size: int  # with the padding that aligns it


@dataclass(frozen=True)
class Arena:
    size: int  # the least that works
    head: Head
    tail_size: int
    tail: list[TailBlock]  # all but the interpreter's own records
    unknown_operators: list[str]  # if there are any, `size` is a lower bound


def size_arena(model: Model, build: Build) -> Arena:
    """Resource variables are taken to be in the same arena."""
    head = plan_head(model, cmsis_nn_scratch(build))
    nodes = list(_nodes(model, build))
    tail = _Tail()
    _start(tail, model, nodes)
    needs = [*_prepare(tail, model, nodes), _plan(tail, model, nodes, head)]
    main = model.subgraph(0)
    for indices in main.inputs, main.outputs:
        tail.take(_WORD * len(indices), ALIGNMENT)
        tail.take(_opened_bytes(main.tensors[index] for index in indices))
    size = aligned(max(*needs, head.size + tail.size), ALIGNMENT)
    unknown = sorted({node.operator.op for node in nodes if not node.needs.is_known})
    unknown += ["compressed weights"] * (_COMPRESSION in model.metadata)
    return Arena(size, head, tail.size, tail.blocks, unknown)


def size_for_speed(model: Model, build: Build) -> int:
    """The arena if KERNELS_OPTIMIZED_FOR_SPEED is defined, as TFLite Micro's Makefile does."""
    return size_arena(model, replace(build, is_for_speed=True)).size


def resource_variables(model: Model) -> set[VariableName]:
    operators = (operator for subgraph in model.subgraphs for operator in subgraph.operators)
    return {_variable_name(operator) for operator in operators if operator.op == "VAR_HANDLE"}


def _variable_name(handle: OperatorRecord) -> VariableName:
    return handle.options.get("container") or "", handle.options.get("shared_name") or ""


@dataclass(frozen=True)
class _Node:
    subgraph: int
    index: int
    operator: OperatorRecord
    needs: Footprint
    scratch: list[int]


def _nodes(model: Model, build: Build) -> Iterator[_Node]:
    rules = cmsis_nn_scratch(build)
    for position, subgraph in enumerate(model.subgraphs):
        for index, operator in enumerate(subgraph.operators):
            stored = StoredNode(operator, subgraph.tensors)
            with reading_node(index, operator):
                needs, scratch = footprint(stored, build), scratch_sizes(stored, rules)
            yield _Node(position, index, operator, needs, scratch)


class _Tail:
    def __init__(self) -> None:
        self.size = 0
        self.blocks: list[TailBlock] = []

    def take(self, size: int, alignment: int = _WORD) -> int:
        """Gives the bytes that this took, with padding."""
        before, self.size = self.size, aligned(self.size + size, alignment)
        return self.size - before

    def keep(self, node: _Node, buffers: Iterable[Kept]) -> None:
        for kept in buffers:
            others = aligned(kept.size, ALIGNMENT) * (kept.copies - 1)
            if kept.copies and (size := self.take(kept.size + others, ALIGNMENT)):
                block = TailBlock(node.subgraph, None, node.index, kept.is_state, self.size, size)
                self.blocks.append(block)


def _start(tail: _Tail, model: Model, nodes: list[_Node]) -> None:
    """The interpreter's records, then every node's options, and then what each Init takes."""
    tail.take(_ALLOCATORS)
    if count := len(resource_variables(model)):
        tail.take(_VARIABLES, ALIGNMENT)
        tail.take(_VARIABLE * count, ALIGNMENT)
    tail.take(_OPTIONS_ALLOCATOR + _SUBGRAPH * len(model.subgraphs))
    tail.take(EVAL_TENSOR * _tensor_count(model) + _NODE * len(nodes))
    for node in nodes:
        tail.take(*node.needs.options)
    for node in nodes:
        tail.keep(node, node.needs.kept_by_init)


def _prepare(tail: _Tail, model: Model, nodes: list[_Node]) -> Iterator[int]:
    """The arena that each Prepare needs. It opens its tensors in the head, and frees none."""
    requests = 0
    handles: dict[tuple[int, int], VariableName] = {}
    allocated: set[VariableName] = set()
    for node in nodes:
        operator = node.operator
        tail.keep(node, node.needs.kept_by_prepare)
        if operator.op == "VAR_HANDLE":
            handles |= {(node.subgraph, i): _variable_name(operator) for i in operator.outputs}
        elif operator.op == "ASSIGN_VARIABLE":
            with reading_node(node.index, operator):
                handle, value = operator.inputs
            if (name := handles.get((node.subgraph, handle))) and name not in allocated:
                allocated.add(name)
                size = tensor_bytes(model.subgraphs[node.subgraph].tensors[value])
                tail.keep(node, [Kept(size, is_state=True)])
        yield _request_bytes(requests) + _opened_bytes(node.needs.opened) + tail.size
        requests += len(node.scratch)


def _plan(tail: _Tail, model: Model, nodes: list[_Node], head: Head) -> int:
    """The arena that planning needs. Variable tensors get their memory meanwhile."""
    requests = sum(len(node.scratch) for node in nodes)
    tail.take(_WORD * requests)
    offsets = [offset for row in offline_offsets(model) for offset in row]
    for position, subgraph in enumerate(model.subgraphs):
        for index, tensor in enumerate(subgraph.tensors):
            if tensor.is_variable and offsets[index] is None:  # Micro forgets the subgraph here
                size = tail.take(tensor_bytes(tensor), ALIGNMENT)
                tail.blocks.append(TailBlock(position, index, None, True, tail.size, size))
    lifetimes = _WORD * len(model.subgraphs) + _LIFETIME * (_tensor_count(model) + requests)
    buffers = requests + sum(block.tensor is not None for block in head.blocks)
    parts = _request_bytes(requests) + lifetimes, _PLANNED_BUFFER * buffers, tail.size
    return sum(aligned(part, ALIGNMENT) for part in parts)


def _tensor_count(model: Model) -> int:
    return sum(len(subgraph.tensors) for subgraph in model.subgraphs)


def _request_bytes(requests: int) -> int:
    return _SCRATCH_REQUEST * (requests + _SPARE_REQUESTS)


def _opened_bytes(tensors: Iterable[TensorRecord]) -> int:
    """A TfLiteTensor for each, with a copy of its zero points."""
    return sum(
        _TENSOR + (_QUANTIZATION + _WORD * (1 + len(q.scales)) if (q := t.quantization) else 0)
        for t in tensors
    )
