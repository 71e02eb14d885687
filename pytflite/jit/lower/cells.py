"""What compiled cells share: their contract, and the products of `recurrent/products.py`.

A cell's sums are [..., gates * units]: one gate after another, so that one product makes them all.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any, Protocol

import numpy as np

from pytflite.arrays import Array
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import I8, I64, DType, Value
from pytflite.jit.codegen.target import FLOAT_DOT
from pytflite.jit.codegen.vector import basic
from pytflite.jit.lower.dispatch import only_if
from pytflite.jit.lower.hybrid import quantize_rows, scale_sums
from pytflite.jit.lower.linear_map import BoundedInput, LinearMap
from pytflite.jit.lower.requantize import requantize, requantize_channels
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View
from pytflite.kernels.linear.weighted_sums import HybridMethod
from pytflite.kernels.recurrent.operands import State
from pytflite.kernels.recurrent.products import FloatProduct, IntegerProduct
from pytflite.numerics.rescale import Requantize, Rescale, Rounding

_INT16_TERMS = 511  # products of int16 and int8 whose sum is sure to fit in 32 bits


class CompiledCell(Protocol):
    """What a `Cell` of the kernels computes, written to a builder."""

    @property
    def states(self) -> Sequence[tuple[State, DType]]:
        """Each with the type in which steps hand it on. The first is also the output."""

    def input_sums(self, x: LazyArray, aux: LazyArray | None) -> LazyArray:
        """The input's part of the sums, for every step at once."""

    def step(self, input_sums: LazyArray, *states: LazyArray) -> Sequence[LazyArray]:
        """The new states, from the old ones and from one step's [batch, gates * units] sums."""


def state_memory(builder: Builder, state: State) -> View:
    return builder.memory_of(state.tensor).reshape(state.shape)


def float_sums(builder: Builder, product: FloatProduct, x: LazyArray) -> LazyArray:
    weights = product.weights.stack()
    if product.is_diagonal:
        each_gate = LazyArray.at(builder.view(x).split(1, 1))
        terms = builder.apply(formula(basic.multiply), each_gate, LazyArray.constant(weights))
        return builder.reshape(terms, (x.shape[0], weights.size))
    if not product.is_hybrid:
        return _dense(weights).sums(builder, BoundedInput(x, 0, math.inf), FLOAT_DOT)
    only_if(255 * 128 * x.shape[-1] < 2**31, "its sums may not fit in 32 bits")
    method = HybridMethod.ASYMMETRIC if product.asymmetric else HybridMethod.SYMMETRIC
    rows = quantize_rows(builder, x, 1, method)
    sums = _integer_sums(builder, weights.astype(I8), rows.steps)
    return scale_sums(builder, sums, rows.scales, product.scales.repeat(weights.shape[1]), method)


def requantized_sums(
    builder: Builder,
    product: IntegerProduct,
    x: LazyArray,
    bias: Array | None,
    how: Requantize,
    dtype: DType,
) -> LazyArray:
    """`how(product(x) + bias)`, where `how` has one ratio, or one for each gate."""
    weights = product.weights.stack().astype(I8)
    gates, units, depth = weights.shape
    offsets = -product.zero_point * weights.sum(axis=2, dtype=I64).ravel()
    offsets += 0 if bias is None else bias.ravel()
    rescale = with_arrays(how.rescale, lambda a: np.broadcast_to(a, (gates, 1)).repeat(units))
    how = replace(how, rescale=rescale)
    if rescale.rounding is Rounding.WIDE:
        total, view = LazyArray.constant(offsets), builder.view(x)
        for start in range(0, depth, _INT16_TERMS):
            part = weights[..., start : start + _INT16_TERMS]
            terms = LazyArray.at(view.slice(len(x.shape) - 1, start, part.shape[2]))
            sums = _integer_sums(builder, part, terms)
            total = builder.apply(formula(_wide_sum), sums, total, dtype=I64)
        return requantize(builder, total, how, dtype)
    largest = product.largest_input * int(np.abs(weights, dtype=I64).sum(axis=2).max())
    largest_bias = 0 if bias is None else int(np.abs(bias).max())
    only_if(largest + largest_bias < 2**31, "its sums may not fit in 32 bits")
    sums, run = _integer_sums(builder, weights, x), _dense(weights).run
    return requantize_channels(builder, sums, offsets, how, dtype, largest=largest, run=run)


def with_arrays(rescale: Rescale, change: Callable[[Array], Array]) -> Rescale:
    """The same kind of rescale, with each of its arrays picked from or spread out."""
    changed: dict[str, Any] = {}
    for field in fields(rescale):
        value = getattr(rescale, field.name)
        if isinstance(value, Rescale):
            changed[field.name] = with_arrays(value, change)
        elif isinstance(value, np.ndarray) and value.ndim:  # one number holds for every gate
            changed[field.name] = change(value)
    return replace(rescale, **changed)


class Gates:
    """Reads one gate of a step's sums at a time, all in one stage, so that the rest is fused."""

    def __init__(self, builder: Builder, sums: LazyArray, units: int) -> None:
        self._builder, self._sums, self._units = builder, builder.view(sums), units
        self._first = builder.snapshot(self._sums.slice(1, 0, units))

    def __getitem__(self, gate: int) -> LazyArray:
        if gate == 0:
            return self._first
        sums = LazyArray.at(self._sums.slice(1, gate * self._units, self._units))
        return self._builder.apply(formula(_second), self._first, sums)


def _dense(weights: Array) -> LinearMap:
    return LinearMap(weights.reshape(-1, 1, 1, weights.shape[-1]))


def _integer_sums(builder: Builder, weights: Array, x: LazyArray) -> LazyArray:
    return _dense(weights).sums(builder, BoundedInput(x, 0, 2**15), builder.target.word_dot)


def _wide_sum(sums: Value, total: Value) -> Value:
    return sums.astype(I64) + total


def _second(first: Value, second: Value) -> Value:
    return second
