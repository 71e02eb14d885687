"""Steps of LiteRT's optimised kernels, which leave the last few elements to another formula."""

from collections.abc import Callable

from pytflite.arrays import Array
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import I16, I32, U8, DType, Value
from pytflite.jit.codegen.vector import basic, fixed_point
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.kernels.elementwise.binary_vector_loops import VectorProduct, VectorSum

Term = tuple[int, int, int]  # a zero point, a shift to the left, and a mantissa


def either(
    builder: Builder, where: Array, first: Callable[[], LazyArray], second: Callable[[], LazyArray]
) -> LazyArray:
    """`first()` where the constant is true, and `second()` elsewhere. Mostly one is enough."""
    if where.all() or not where.any():
        return first() if where.any() else second()
    a, b = first(), second()
    step = formula(basic.select, a.dtype)
    return builder.apply(step, LazyArray.constant(where, U8), a, b, dtype=a.dtype)


def vector_total(builder: Builder, how: VectorSum, a: LazyArray, b: LazyArray) -> LazyArray:
    terms = zip(how.zero_points, how.shifts, (int(r.mantissa) for r in how.rescales), strict=True)
    return builder.apply(formula(_total, *terms), a, b, dtype=I32)


def vector_product(
    builder: Builder, how: VectorProduct, product: LazyArray, dtype: DType
) -> LazyArray:
    ending = how.requantize
    constants = how.left_shift, int(ending.rescale.mantissa), ending.zero_point, how.saturates
    result = builder.apply(formula(_overflowing, *constants), product)
    return builder.apply(formula(basic.clamp, ending.low, ending.high), result, dtype=dtype)


def _total(a: Value, b: Value, first: Term, second: Term) -> Value:
    return _term(a, *first) + _term(b, *second)


def _term(x: Value, zero_point: int, shift: int, mantissa: int) -> Value:
    x = x.astype(I32) - zero_point
    if mantissa == 2**30 and shift > 0:
        return x << (shift - 1)
    x = x << shift if shift >= 0 else x >> -shift
    return fixed_point.high_multiply_by(x, mantissa)


def _overflowing(
    product: Value, left_shift: int, mantissa: int, zero_point: int, saturates: bool
) -> Value:
    shifted = product << left_shift if left_shift < 32 else product.like(0)
    scaled = fixed_point.high_multiply(shifted, mantissa)
    narrow = scaled.max(-(2**15)).min(2**15 - 1) if saturates else scaled
    return (narrow + zero_point).astype(I16).astype(I32)
