"""The parts of a complex64, which is held as one uint64 so that it moves as any element does."""

import math

from pytflite.jit.codegen.ir import F32, F64, U32, Value


def real(z: Value) -> Value:
    return z.astype(U32).view(F32)


def imaginary(z: Value) -> Value:
    return real(z >> 32)


def magnitude(z: Value) -> Value:
    """As hypot, which is infinite if either part is, even beside a NaN."""
    a, b = (part.astype(F64) * part.astype(F64) for part in (real(z), imaginary(z)))
    is_infinite = a.compare("eq", math.inf) | b.compare("eq", math.inf)
    return is_infinite.where(a.like(math.inf), a + b).apply("sqrt").astype(F32)
