"""What happens to each vector that a routine produces: elementwise steps, then stores.

Bias, requantisation, activations, residual additions and writing into the next layer's layout are
all steps of an epilogue. That is the whole of fusion.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from pytflite.jit.codegen.formula import Formula
from pytflite.jit.codegen.ir import Pointer, Position, Value
from pytflite.jit.codegen.routine import Argument

Memory = TypeVar("Memory")  # a `View` while it is planned, and an `Argument` in a routine
Other = TypeVar("Other")


@dataclass
class Epilogue(Generic[Memory]):
    """Steps and stores over numbered values: the routine makes value 0, and step k value k + 1.

    A step's operand is the number of an earlier value, or memory with the result's shape.
    """

    steps: list[tuple[Formula, list[int | Memory]]] = field(default_factory=list)
    stores: list[tuple[int, Memory]] = field(default_factory=list)

    def memories(self) -> Iterator[Memory]:
        for _, operands in self.steps:
            yield from (operand for operand in operands if not isinstance(operand, int))
        yield from (destination for _, destination in self.stores)

    def map(self, change: Callable[[Memory], Other]) -> "Epilogue[Other]":
        return Epilogue(
            [
                (step, [o if isinstance(o, int) else change(o) for o in operands])
                for step, operands in self.steps
            ],
            [(number, change(destination)) for number, destination in self.stores],
        )

    def without_unused_steps(self) -> "Epilogue[Memory]":
        used = {0, *(number for number, _ in self.stores)}
        for number, (_, operands) in reversed(list(enumerate(self.steps, 1))):
            if number in used:
                used |= {operand for operand in operands if isinstance(operand, int)}
        new = {old: number for number, old in enumerate(sorted(used))}
        return Epilogue(
            [
                (step, [new[o] if isinstance(o, int) else o for o in operands])
                for number, (step, operands) in enumerate(self.steps, 1)
                if number in used
            ],
            [(new[number], destination) for number, destination in self.stores],
        )

    def emit(self: "Epilogue[Argument]", produced: Value, at: Sequence[Position]) -> None:
        """Finish one vector, which starts at `at` and runs along the last axis."""
        f, values = produced.f, [produced]
        for step, operands in self.steps:
            arguments: list[Value | Pointer] = []
            for position, operand in enumerate(operands, 1):
                if isinstance(operand, int):
                    arguments.append(values[operand])
                elif step.takes_table and position == len(operands):
                    arguments.append(operand.at(f, at))
                else:
                    arguments.append(operand.load(f, at, produced.lanes))
            values.append(step(*arguments))
        for number, destination in self.stores:
            destination.store(at, values[number])
