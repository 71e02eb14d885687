"""Loops and branches: what lowering puts around the stages that they hold.

Fusion must not carry a step into or out of one. So all that crosses its edge is a `View`, which
the other side takes up with `LazyArray.at`.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.target import Target
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.launch import Launch, Operation
from pytflite.jit.plan.program import Control, Flow
from pytflite.jit.plan.views import View
from pytflite.runtime.context import Place


@dataclass(eq=False, repr=False)
class _Mark(Operation):
    control: Control
    views: Sequence[View] = ()

    has_epilogue = False

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        return Launch(self.control, list(self.views))


@contextmanager
def _between(builder: Builder, opening: _Mark, carried: Sequence[View] = ()) -> Iterator[None]:
    builder.perform(opening)
    yield
    builder.perform(_Mark(Control(Flow.END), carried), *carried)


def repeat(builder: Builder, count: int, carried: Sequence[View]) -> AbstractContextManager[None]:
    """Stages that run `count` times, while each view that is `stepping` moves on.

    They may hold no other control. `carried` is what one pass writes for the next.
    """
    return _between(builder, _Mark(Control(Flow.REPEAT, passes=count)), carried)


def loop(builder: Builder, carried: Sequence[View]) -> AbstractContextManager[None]:
    """Stages that run over and over, until `leave_unless` finds its flag clear."""
    return _between(builder, _Mark(Control(Flow.LOOP)), carried)


def leave_unless(builder: Builder, flag: View) -> None:
    builder.perform(_Mark(Control(Flow.LEAVE_UNLESS), [flag]))


def when(builder: Builder, flag: View) -> AbstractContextManager[None]:
    """Stages that run only if the byte `flag` is not 0."""
    return _between(builder, _Mark(Control(Flow.WHEN), [flag]))


def called_by(builder: Builder, node: Place) -> AbstractContextManager[None]:
    """The stages of a node's subgraphs. It only locates errors, and so is no edge for fusion."""
    return _between(builder, _Mark(Control(Flow.CALL, node=node)))


def count_call(builder: Builder) -> None:
    """As `Node.count_call` does, for the node of the innermost `called_by`."""
    builder.perform(_Mark(Control(Flow.COUNT)))
