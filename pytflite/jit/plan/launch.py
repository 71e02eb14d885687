"""An operation is what a stage is to compute. A launch is the routine that is chosen for it."""

from typing import ClassVar, NamedTuple

from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.routine import Argument, Routine
from pytflite.jit.codegen.target import Target
from pytflite.jit.plan.program import Control, Fault
from pytflite.jit.plan.views import View


class Launch(NamedTuple):
    """A routine, and the view that each of its arguments stands for. Or else a control."""

    routine: Routine | Control
    views: list[View]
    fault: Fault | None = None  # if the routine can report one
    is_copy: bool = False  # of all of the first view's block to all of the second's


class Operation:
    """The work of one stage, apart from its epilogue. Subclasses are records of views.

    Its routine is chosen only when fusion is over, because the best tiles and loop order depend on
    the strides of all that the epilogue reads and writes.
    """

    has_epilogue: ClassVar[bool] = True  # or else it does its own storing

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        """The views in `epilogue` have the shape of the operation's result."""
        raise NotImplementedError


class Binder:
    """Turns views into a routine's arguments, and remembers which they were."""

    def __init__(self) -> None:
        self.views: list[View] = []

    def __call__(self, view: View) -> Argument:
        self.views.append(view)
        return Argument(len(self.views) - 1, view.dtype, view.strides)
