"""How a routine combines many values into one."""

from dataclasses import dataclass

from pytflite.jit.codegen.formula import Formula
from pytflite.jit.codegen.ir import DType, Value


@dataclass(frozen=True)
class Reducer:
    """A total of type `dtype` begins at `start`, and takes in each value through `combine`."""

    combine: Formula
    start: float
    dtype: DType

    def __call__(self, total: Value, x: Value, weight: Value | None = None) -> Value:
        """Only a sum takes weights."""
        if weight is None:
            return self.combine(total, x)
        return x.apply("fmuladd", weight, total) if self.dtype.kind == "f" else total + x * weight
