"""An elementwise function of vectors, in a form that can be part of a cache key."""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytflite.jit.codegen.ir import DType, Pointer, Value


@dataclass(frozen=True, repr=False)
class Formula:
    """A function of vectors, with some last arguments that are built into the code.

    Its `repr` goes into the cache's key, so it must say all that the formula does. The function
    must therefore be one of this package's that can be found by its name, which rules out lambdas
    and closures, and the constants must be plain values. Anything else raises a TypeError.
    """

    function: Callable[..., Value]
    constants: tuple[Any, ...] = ()
    takes_table: bool = False  # its last operand is passed as a pointer, not loaded
    result: DType | None = None  # to which the function's value is converted

    def __post_init__(self) -> None:
        _full_name(self.function)
        object.__setattr__(self, "constants", _plain(self.constants))

    def __repr__(self) -> str:
        table, result = " of a table" * self.takes_table, self.result and self.result.str
        return f"{_full_name(self.function)}{self.constants}{table} as {result}"

    def __call__(self, *operands: Value | Pointer) -> Value:
        value = self.function(*operands, *self.constants)
        return value if self.result is None else value.held_as(self.result)


def formula(function: Callable[..., Value], *constants: Any) -> Formula:
    return Formula(function, constants)


@functools.cache
def _full_name(function: Callable[..., Value]) -> str:
    module, name = getattr(function, "__module__", ""), getattr(function, "__qualname__", "")
    found: object = sys.modules[module] if module.startswith("pytflite.") else None
    for part in name.split("."):
        found = getattr(found, part, None)
    if found is not function:
        raise TypeError(f"a formula needs a named function of pytflite's, not {function!r}")
    return f"{module}.{name}"


def _plain(constant: object) -> object:
    """The constant as a value whose `repr` is exact. An array's, for one, leaves things out."""
    if isinstance(constant, np.generic):
        return constant.item()
    if isinstance(constant, tuple):
        return tuple(map(_plain, constant))
    if not isinstance(constant, (int, float, str, np.dtype, Formula)):
        raise TypeError(f"a formula's constant cannot be a {type(constant).__name__}")
    return constant
