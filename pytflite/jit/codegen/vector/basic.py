"""Single operations, named so that they can be steps of an epilogue."""

from pytflite.jit.codegen.ir import F32, I32, U8, DType, Value


def add(a: Value, b: Value) -> Value:
    return a + b


def subtract(a: Value, b: Value) -> Value:
    return a - b


def multiply(a: Value, b: Value) -> Value:
    return a * b


def divide(a: Value, b: Value) -> Value:
    return a / b


def maximum(a: Value, b: Value) -> Value:
    return a.max(b)


def minimum(a: Value, b: Value) -> Value:
    return a.min(b)


def maximum_or_second(a: Value, b: Value) -> Value:
    return b.max(a)


def minimum_or_second(a: Value, b: Value) -> Value:
    return b.min(a)


def maximum_or_nan(a: Value, b: Value) -> Value:
    return _or_nan(a.max(b), b)


def minimum_or_nan(a: Value, b: Value) -> Value:
    return _or_nan(a.min(b), b)


def _or_nan(result: Value, x: Value) -> Value:
    """`result`, but NaN where `x` is. Setting every bit is an OR, and quicker than a blend."""
    if x.dtype != F32:
        return result
    bits = result.view(I32)
    return x.compare("ne", x).where(bits.like(-1), bits).view(F32)


def squared_difference(a: Value, b: Value) -> Value:
    return (a - b) * (a - b)


def compare(a: Value, b: Value, relation: str) -> Value:
    return a.compare(relation, b).astype(U8)


def select(condition: Value, a: Value, b: Value, dtype: DType) -> Value:
    return condition.compare("ne", 0).where(a.astype(dtype), b.astype(dtype))


def convert(x: Value, dtype: DType) -> Value:
    return x.astype(dtype)


def offset(x: Value, dtype: DType, amount: int) -> Value:
    return x.astype(dtype) + amount


def clamp(x: Value, low: float, high: float) -> Value:
    """A NaN stays a NaN."""
    return x.max(low).min(high)


def multiply_by_product(x: Value, a: Value, b: Value) -> Value:
    return x * (a * b)


def absolute(x: Value) -> Value:
    return x.apply("fabs") if x.dtype.kind == "f" else x.max(-x)


def sign(x: Value) -> Value:
    return x.compare("gt", 0).where(x.like(1), x.compare("lt", 0).where(x.like(-1), x))


def is_zero(x: Value) -> Value:
    return compare(x, x.like(0), "eq")


def is_not_zero(x: Value) -> Value:
    return compare(x, x.like(0), "ne")


def shift_left(x: Value, count: Value) -> Value:
    """A count that is negative or too large gives 0."""
    is_small = count.compare("ge", 0) & count.compare("lt", 8 * x.dtype.itemsize)
    return is_small.where(x << count, x.like(0))


def shift_right(x: Value, count: Value) -> Value:
    return x >> clamp(count, 0, 8 * x.dtype.itemsize - 1)


def truncate(x: Value, dtype: DType, low: int, high: int, of_nan: int) -> Value:
    """A float to an integer, saturated. `high` may not be a float, so it is put in afterwards."""
    whole = x.max(low).astype(dtype)
    whole = x.compare("ge", high).where(whole.like(high), whole)
    return x.compare("ne", x).where(whole.like(of_nan), whole)
