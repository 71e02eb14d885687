"""A function of 8 or 16 bits, given as the table of its values."""

from pytflite.arrays import Array
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.vector import tables
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View


def look_up(builder: Builder, x: LazyArray, table: Array) -> LazyArray:
    if table.nbytes == 256 and "avx2" in builder.target.features:
        step = formula(tables.look_up_by_shuffles)
        table = table.reshape(2, 8, 16).transpose(1, 0, 2)
    else:
        step = formula(tables.look_up, x.dtype)
    return builder.apply(step, x, table=View.table(table.copy()), dtype=table.dtype)
