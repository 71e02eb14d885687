"""A dataclass that is quick to define, for the modules that every start imports.

`dataclass(frozen=True)` compiles six methods for each class, which came to a quarter of a cached
start. This compiles only `__init__`. It is mypy, and not Python, that refuses to set a field.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def plain_data(
    *, eq: bool = True, kw_only: bool = False, slots: bool = False
) -> Callable[[type[T]], type[T]]:
    """As `dataclass(frozen=True)` with these arguments."""

    def decorate(cls: type[T]) -> type[T]:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` takes long to make one up
        made: Any = dataclass(cls, repr=False, eq=False, kw_only=kw_only, slots=slots)
        compared = [each.name for each in fields(made) if each.compare]

        def values(self: T) -> tuple[object, ...]:
            return tuple([getattr(self, name) for name in compared])

        def equals(self: T, other: Any) -> Any:
            return values(self) == values(other) if type(other) is type(self) else NotImplemented

        if "__repr__" not in vars(made):
            made.__repr__ = _represent
        if eq:
            made.__eq__, made.__hash__ = equals, lambda self: hash(values(self))
        return made  # type: ignore[no-any-return]

    return decorate


def _represent(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
