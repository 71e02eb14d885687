"""Quotients and remainders of signed integers. None traps, whatever the divisor."""

from pytflite.jit.codegen.ir import F32, F64, Value
from pytflite.jit.codegen.vector import real


def _divmod(a: Value, b: Value) -> tuple[Value, Value]:
    """As in C, but the lowest number over -1 wraps, and a divisor of 0 counts as 1."""
    negates = b.compare("eq", -1)
    safe = (negates | b.compare("eq", 0)).where(b.like(1), b)
    quotient = a / safe
    return negates.where(-a, quotient), a - quotient * safe


def _rounds_up(remainder: Value, b: Value) -> Value:
    return remainder.compare("ne", 0) & (remainder ^ b).compare("lt", 0)


def truncated_quotient(a: Value, b: Value) -> Value:
    """It saturates."""
    largest = 2 ** (8 * a.dtype.itemsize - 1) - 1
    return _divmod(b.compare("eq", -1).where(a.max(-largest), a), b)[0]


def floored_quotient(a: Value, b: Value) -> Value:
    if a.dtype == F32:
        return real.floor(a.astype(F64) / b.astype(F64)).astype(F32)
    quotient, remainder = _divmod(a, b)
    return _rounds_up(remainder, b).where(quotient - 1, quotient)


def floored_remainder(a: Value, b: Value) -> Value:
    _, remainder = _divmod(a, b)
    return _rounds_up(remainder, b).where(remainder + b, remainder)
