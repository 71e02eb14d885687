"""The layer norm of an integer LSTM, to the bit as `FixedPointLayerNorm` computes it."""

from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F64, I16, I32, I64, Value
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.vector import basic
from pytflite.jit.codegen.vector.fixed_point import (
    high_multiply,
    round_once,
    round_twice,
    rounding_shift,
    saturating_shift,
)
from pytflite.jit.lower.cells import with_arrays
from pytflite.jit.lower.dispatch import only_if
from pytflite.jit.lower.requantize import requantize
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.operations import ReduceRows
from pytflite.kernels.recurrent.layer_norm import EXTRA_BITS, FixedPointLayerNorm
from pytflite.numerics.inverse_sqrt import HALF_ROOT_TWO, ITERATION_ONE
from pytflite.numerics.rescale import Requantize, Rounding

_UNIT = 1 << EXTRA_BITS


def layer_norm(
    builder: Builder, norm: FixedPointLayerNorm, sums: LazyArray, gate: int
) -> LazyArray:
    """`sums` is [batch, units]."""
    fallback = norm.fallback_variance[gate].item()
    only_if(fallback < 2**31, "the scale of its layer norm is too large")
    (batch, count), view = sums.shape, builder.view(sums)
    total, squares = (
        builder.produce(
            (batch, 1), I64, ReduceRows(Reducer(formula(basic.add), 0, I64), rows, True)
        )
        for rows in ((view,), (view, view))
    )
    mean = builder.apply(formula(_mean, count), total, dtype=I32)
    variance = builder.apply(formula(_variance, count, fallback), squares, mean, dtype=I32)
    inverse_root = (builder.apply(formula(part), variance) for part in (_mantissa, _exponent))
    step = formula(_normal, norm.rounding is Rounding.DOUBLE)
    normal = builder.apply(step, sums, mean, *inverse_root, dtype=I32)
    constants = (LazyArray.constant(stack()[gate]) for stack in (norm.weights, norm.biases))
    steps = builder.apply(formula(_weighted, norm.wraps), normal, *constants)
    to_gate = with_arrays(norm.to_gate, lambda array: array[gate])
    return requantize(builder, steps, Requantize(to_gate, 0, -(2**15), 2**15 - 1), I16)


def _mean(total: Value, count: int) -> Value:
    return (total * _UNIT / count).astype(I32)


def _variance(squares: Value, mean: Value, count: int, fallback: int) -> Value:
    mean = mean.astype(I64)
    variance = ((squares * (_UNIT**2 // count) - mean * mean) >> 2 * EXTRA_BITS).astype(I32)
    return variance.compare("lt", 1).where(variance.like(fallback), variance)


def _fours(n: Value) -> Value:
    """The power of four that brings n into [2^27, 2^29)."""
    bit_length = (n.astype(F64).view(I64) >> 52).astype(I32) - 1022
    return (29 - bit_length) >> 1


def _mantissa(n: Value) -> Value:
    """This and `_exponent` are the two parts of `inverse_sqrt`."""
    fours = _fours(n)
    half = rounding_shift((n.astype(I64) << (fours * 2 + 3).astype(I64) >> 4).astype(I32), 1)
    estimate = n.like(ITERATION_ONE)
    for _ in range(5):
        cube = saturating_shift(high_multiply(high_multiply(estimate, estimate), estimate), 6)
        step = high_multiply(estimate, ITERATION_ONE * 3 // 2) - high_multiply(half, cube)
        estimate = saturating_shift(step, 3)
    mantissa = high_multiply(estimate, HALF_ROOT_TWO) << (fours - 11).max(0)
    return n.compare("gt", 1).where(mantissa, n.like(2**31 - 1))


def _exponent(n: Value) -> Value:
    return (_fours(n) - 11).min(0)


def _normal(sums: Value, mean: Value, mantissa: Value, exponent: Value, twice: bool) -> Value:
    x = sums.astype(I32) * _UNIT - mean
    if twice:
        return round_twice(x, mantissa, exponent)
    return round_once(x, mantissa.astype(I64), (31 - exponent).astype(I64))


def _weighted(normal: Value, weight: Value, bias: Value, wraps: bool) -> Value:
    weighted = normal.astype(I64) * weight + bias
    if wraps:
        return rounding_shift(weighted.astype(I32), EXTRA_BITS)
    rounded = (weighted + (weighted >> 63) + _UNIT // 2) >> EXTRA_BITS
    return rounded.max(-(2**31)).min(2**31 - 1).astype(I32)
