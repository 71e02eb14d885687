"""Functions of 8 or 16 bits, given as the tables of their values.

Several nodes may together be a function of one byte, as the LOGISTIC and the MUL of a swish are.
They then become one table, which their kernels' own formulas fill.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pytflite.arrays import Array
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import U8
from pytflite.jit.codegen.vector import tables
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View


class Tabulated(NamedTuple):
    """Among an array's `forms`: its value for each byte of the `source`, read as unsigned."""

    source: LazyArray
    values: Array


def look_up(builder: Builder, x: LazyArray, table: Array) -> LazyArray:
    if earlier := x.forms.get(Tabulated):
        x, table = earlier.source, table[earlier.values.view(U8)]
    if table.nbytes == 256 and has_quick_tables(builder):
        step = formula(tables.look_up_by_shuffles)
        entries = table.reshape(2, 8, 16).transpose(1, 0, 2)
    else:
        step, entries = formula(tables.look_up, x.dtype), table
    result = builder.apply(step, x, table=View.table(entries.copy()), dtype=table.dtype)
    if table.nbytes == 256:
        result.forms[Tabulated] = Tabulated(x, table)
    return result


def has_quick_tables(builder: Builder) -> bool:
    """Whether a table of bytes costs no more than a quantised MUL."""
    return "avx2" in builder.target.features


def tabulate(function: Callable[..., Array], *operands: LazyArray) -> Tabulated | None:
    """If the operands are bytes that follow from one array, or are single constants."""
    sources, columns = set[LazyArray](), list[Array]()
    for x in operands:
        if x.dtype.itemsize != 1:
            return None
        if x.view and x.view.is_constant and x.view.size == 1:
            columns.append(x.view.values().ravel())
        else:
            own = x.forms.get(Tabulated) or Tabulated(x, np.arange(256).astype(x.dtype))
            sources.add(own.source)
            columns.append(own.values)
    if len(sources) != 1:
        return None
    return Tabulated(sources.pop(), function(*columns).astype(operands[0].dtype))
