"""Operations whose passes depend on each other."""

from dataclasses import dataclass

from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.formula import Formula
from pytflite.jit.codegen.routine import floor_power_of_two
from pytflite.jit.codegen.routines.in_order import Accumulation, RunningSum
from pytflite.jit.codegen.target import Target
from pytflite.jit.plan.launch import Binder, Launch, Operation
from pytflite.jit.plan.views import View


@dataclass(eq=False, repr=False)
class SumSoFar(Operation):
    """The running sums along the middle of three axes."""

    terms: View
    is_exclusive: bool

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        shape, bind = self.terms.shape, Binder()
        lanes = min(2 * target.lanes, floor_power_of_two(shape[2]))
        routine = RunningSum(shape, lanes, self.is_exclusive, bind(self.terms), epilogue.map(bind))
        return Launch(routine, bind.views)


@dataclass(eq=False, repr=False)
class Accumulate(Operation):
    """Combines each row of `updates`, in their order, into the row of `table` that `rows` names."""

    combine: Formula
    updates: View
    rows: View
    table: View  # dense

    has_epilogue = False

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        bind = Binder()
        arguments = map(bind, (self.updates, self.rows, self.table))
        routine = Accumulation(self.updates.shape, target.lanes, self.combine, *arguments)
        return Launch(routine, bind.views)
