"""A compiled subgraph as plain data: calls, stages, buffers and offsets.

Nothing here holds an address, a function, a node or a tensor. A program can therefore be printed,
pickled, and linked later to any subgraph that was prepared in the same way.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from pytflite.arrays import Array
from pytflite.runtime.context import Place

SLACK = 4  # bytes that a matrix product may read past a buffer in the workspace


@dataclass(frozen=True)
class TensorBuffer:
    """The memory of a tensor, in the arena or in the model's file."""

    subgraph: int
    tensor: int

    def __str__(self) -> str:
        return f"tensor {self.tensor} of subgraph {self.subgraph}"


@dataclass(frozen=True)
class VariableBuffer:
    """The memory of the resource variable whose handle has this value."""

    handle: int

    def __str__(self) -> str:
        return f"variable {self.handle}"


@dataclass(frozen=True)
class ConstantBuffer:
    """One of the program's `constants`."""

    number: int

    def __str__(self) -> str:
        return f"constant {self.number}"


@dataclass(frozen=True)
class WorkspaceBuffer:
    """Bytes of the workspace, where results live that never leave a native call."""

    offset: int
    size: int  # with the slack

    def __str__(self) -> str:
        return f"workspace[{self.offset}:{self.offset + self.size}]"


Buffer = TensorBuffer | VariableBuffer | ConstantBuffer | WorkspaceBuffer


class Address(NamedTuple):
    """So many bytes into one of the program's `buffers`."""

    buffer: int
    offset: int

    def __str__(self) -> str:
        return f"b{self.buffer}+{self.offset}" if self.offset else f"b{self.buffer}"


@dataclass(frozen=True)
class Fault:
    """The OperatorError that `node` raises if a stage's routine reports a fault."""

    VALUE: ClassVar[str] = "{}"  # stands in the message for the number that the routine reports

    node: Place
    message: str


class Stage(NamedTuple):
    """One run of one of the program's `routines`. It begins when the stage before it has ended."""

    routine: int
    arguments: tuple[Address, ...]
    parts: int  # these two are the routine's, so that linking needs no routine
    work: int
    fault: Fault | None = None


class NativeCall(NamedTuple):
    """Stages that do the work of some neighbouring nodes, without a return to Python."""

    nodes: tuple[Place, ...]
    stages: tuple[Stage, ...]


class NumpyCall(NamedTuple):
    """A node that runs its kernel's Eval, and why it was not compiled."""

    node: Place
    reason: str


@dataclass(frozen=True, eq=False)
class Program:
    """All that an invoke does, which is to make its `calls` in order.

    It holds for one model, profile and target, with the shapes and the arena's plan that it was
    made for. The plan matters because a program copies an input that an output would overwrite.
    """

    calls: tuple[NativeCall | NumpyCall, ...]
    routines: tuple[str, ...]  # the key of each function in its code
    buffers: tuple[Buffer, ...]
    constants: tuple[Array, ...]  # what lowering derived, such as packed weights and tables
    workspace_size: int

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        for call in self.calls:
            if isinstance(call, NumpyCall):
                yield f"node {call.node[1]} on NumPy: {call.reason}"
                continue
            yield f"nodes {call.nodes[0][1]} to {call.nodes[-1][1]} in native code:"
            for stage in call.stages:
                kind = self.routines[stage.routine].partition("(")[0].rpartition(".")[2]
                yield f"  {kind} {stage.routine} ({', '.join(map(str, stage.arguments))})"
        yield from (f"b{number}: {buffer}" for number, buffer in enumerate(self.buffers))
