"""How a routine combines many values into one."""

from pytflite.jit.codegen.formula import Formula
from pytflite.jit.codegen.ir import DType, Value
from pytflite.plain_data import plain_data


@plain_data()
class Reducer:
    """A total of type `dtype` begins at `start`, and takes in each value through `combine`."""

    combine: Formula
    start: float
    dtype: DType
    term: Formula | None = None  # what to take in for a value and any weight
    in_order: bool = False  # a row goes in one value at a time, which decides how floats round

    def __call__(self, total: Value, *operands: Value) -> Value:
        """Take in a value, and perhaps its weight. With no `term`, only a sum takes weights."""
        if self.term:
            return self.combine(total, self.term(*operands))
        if len(operands) == 1:
            return self.combine(total, operands[0].astype(self.dtype))
        x, weight = (operand.astype(self.dtype) for operand in operands)
        return x.apply("fmuladd", weight, total) if self.dtype.kind == "f" else total + x * weight
