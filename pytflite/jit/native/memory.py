"""Finds the memory that a program's buffers stand for."""

from collections.abc import Sequence

import numpy as np

from pytflite.arrays import Array
from pytflite.jit.native.derived import DerivedArrays
from pytflite.jit.plan.program import (
    Buffer,
    ConstantBuffer,
    DerivedBuffer,
    Program,
    TensorBuffer,
    VariableBuffer,
    WorkspaceBuffer,
)
from pytflite.kernels.stateful.variables import Variables
from pytflite.runtime.arena import aligned_bytes
from pytflite.runtime.node import Node
from pytflite.runtime.subgraph import subgraphs_run_by
from pytflite.runtime.tensor import Tensor


def buffer_arrays(program: Program, nodes: Sequence[Node]) -> list[Array]:
    """An array for each buffer. The workspace is new, and what is derived is made if need be."""
    context, size = nodes[0].context, program.workspace_size
    tensors = {node.subgraph_index: node.tensors for node in nodes}
    tensors |= {s.index: dict(enumerate(s.tensors)) for s in subgraphs_run_by(nodes)}
    context.budget.require(size, "compiled code")
    workspace = context.budget.count(aligned_bytes(size), size)

    def array(buffer: Buffer) -> Array:
        match buffer:
            case ConstantBuffer():
                return program.constants[buffer.number]
            case DerivedBuffer():
                sources = [tensors[source.subgraph][source.tensor] for source in buffer.sources]
                return context.shared(DerivedArrays).get(buffer.recipe, sources)
            case TensorBuffer():
                return np.asarray(tensors[buffer.subgraph][buffer.tensor].data, order="C")
            case WorkspaceBuffer():  # unlike a slice, this keeps the counted array alive
                return np.frombuffer(workspace.data, np.uint8, buffer.size, buffer.offset)
            case VariableBuffer():
                return context.shared(Variables)[buffer.handle].data

    return [array(buffer) for buffer in program.buffers]


def movable_tensors(program: Program, nodes: Sequence[Node]) -> dict[int, Tensor]:
    """By the numbers of their buffers. An inlined callee's own inputs and outputs have none."""
    subgraph, tensors = nodes[0].subgraph_index, nodes[0].tensors
    return {
        number: tensors[buffer.tensor]
        for number, buffer in enumerate(program.buffers)
        if isinstance(buffer, TensorBuffer)
        and buffer.subgraph == subgraph
        and tensors[buffer.tensor].is_movable
    }
