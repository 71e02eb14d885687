"""Single operations, named so that they can be steps of an epilogue."""

from pytflite.jit.codegen.ir import U8, DType, Value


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
