"""A compiled subgraph as plain data: calls, stages, buffers and offsets.

Nothing here holds an address, a function, a node or a tensor. A program can therefore be printed,
pickled, and linked later to any subgraph that was prepared in the same way.
"""

from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from typing import ClassVar, NamedTuple

from pytflite.arrays import Array
from pytflite.jit.plan.recipes import Recipe
from pytflite.plain_data import plain_data
from pytflite.runtime.context import Place

SLACK = 4  # bytes that a matrix product may read past a buffer in the workspace


@plain_data()
class TensorBuffer:
    """The memory of a tensor, in the arena or in the model's file."""

    subgraph: int
    tensor: int

    def __str__(self) -> str:
        return f"tensor {self.tensor} of subgraph {self.subgraph}"


@plain_data()
class VariableBuffer:
    """The memory of the resource variable whose handle has this value."""

    handle: int

    def __str__(self) -> str:
        return f"variable {self.handle}"


@plain_data()
class ConstantBuffer:
    """One of the program's `constants`."""

    number: int

    def __str__(self) -> str:
        return f"constant {self.number}"


@plain_data()
class DerivedBuffer:
    """What a recipe makes of some constant tensors, such as their packed form."""

    recipe: Recipe
    sources: tuple[TensorBuffer, ...]
    nbytes: int

    def __str__(self) -> str:
        return f"{type(self.recipe).__name__} of {' and '.join(map(str, self.sources))}"


@plain_data()
class WorkspaceBuffer:
    """Bytes of the workspace, where results live that never leave a native call."""

    offset: int
    size: int  # with the slack

    def __str__(self) -> str:
        return f"workspace[{self.offset}:{self.offset + self.size}]"


Buffer = TensorBuffer | VariableBuffer | ConstantBuffer | DerivedBuffer | WorkspaceBuffer


class Address(NamedTuple):
    """So many bytes into one of the program's `buffers`."""

    buffer: int
    offset: int
    step: int = 0  # bytes by which it moves on after each pass of a REPEAT

    def __str__(self) -> str:
        offset = f"+{self.offset}" if self.offset else ""
        return f"b{self.buffer}{offset}" + (f" by {self.step}" if self.step else "")


@plain_data()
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


class Flow(Enum):
    """The kinds of `Control`. The first four hold the steps up to their END, and they nest."""

    REPEAT = "repeat"  # for a number of `passes`
    LOOP = "loop"  # until a LEAVE_UNLESS leaves it
    WHEN = "when"  # only if the byte at its argument is not 0
    CALL = "inside"  # the subgraphs that its `node` runs, which is where their errors are located
    END = "end"
    LEAVE_UNLESS = "leave unless"  # the byte at its argument is not 0
    COUNT = "count a call"  # of the innermost CALL's node, against the iteration limit

    @property
    def has_end(self) -> bool:
        return self in (Flow.REPEAT, Flow.LOOP, Flow.WHEN, Flow.CALL)


class Control(NamedTuple):
    """A step that decides which stages run."""

    flow: Flow
    arguments: tuple[Address, ...] = ()
    passes: int = 1
    node: Place | None = None

    def __str__(self) -> str:
        if self.node:
            return f"{self.flow.value} node {self.node[1]} of subgraph {self.node[0]}"
        details = [self.passes] if self.flow is Flow.REPEAT else self.arguments
        return " ".join(map(str, (self.flow.value, *details)))


class NativeCall(NamedTuple):
    """Steps that do the work of some neighbouring nodes, without a return to Python."""

    nodes: tuple[Place, ...]
    steps: tuple[Stage | Control, ...]
    inlined: tuple[Place, ...] = ()  # the nodes of the subgraphs that those run


class NumpyCall(NamedTuple):
    """A node that runs its kernel's Eval, and why it was not compiled."""

    node: Place
    reason: str


@plain_data(eq=False)
class Program:
    """All that an invoke does, which is to make its `calls` in order.

    It holds for one model, profile and target, with the shapes and the arena's plan that it was
    made for. The plan matters because a program copies an input that an output would overwrite.
    """

    calls: tuple[NativeCall | NumpyCall, ...]
    routines: tuple[str, ...] = ()  # the key of each function in its code
    buffers: tuple[Buffer, ...] = ()
    constants: tuple[Array, ...] = ()  # what lowering derived, such as biases and tables
    workspace_size: int = 0

    @cached_property
    def nbytes(self) -> int:
        """The most that it holds once linked. What is derived may be shared with others."""
        derived = {buffer for buffer in self.buffers if isinstance(buffer, DerivedBuffer)}
        constants = sum(constant.nbytes for constant in self.constants)
        return self.workspace_size + constants + sum(buffer.nbytes for buffer in derived)

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        for call in self.calls:
            if isinstance(call, NumpyCall):
                yield f"node {call.node[1]} on NumPy: {call.reason}"
                continue
            yield f"nodes {call.nodes[0][1]} to {call.nodes[-1][1]} in native code:"
            yield from self._step_lines(call.steps)
        yield from (f"b{number}: {buffer}" for number, buffer in enumerate(self.buffers))

    def _step_lines(self, steps: tuple[Stage | Control, ...]) -> Iterator[str]:
        depth = 1
        for step in steps:
            if isinstance(step, Stage):
                kind = self.routines[step.routine].partition("(")[0].rpartition(".")[2]
                yield f"{'  ' * depth}{kind} {step.routine} ({', '.join(map(str, step.arguments))})"
            elif step.flow is Flow.END:
                depth -= 1
            else:
                yield f"{'  ' * depth}{step}{':' * step.flow.has_end}"
                depth += step.flow.has_end
