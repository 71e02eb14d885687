"""Lets a command take several options as one parameter, which Typer cannot do by itself.

A group is a function whose parameters are Typer's options, or other groups. A parameter that is
annotated `Annotated[Result, Group(function)]` stands for those options, and gets what it returns.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import get_args


@dataclass(frozen=True)
class Group:
    function: Callable[..., object]


def with_groups_spelt_out(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it: with each group's options in the place of the group."""

    def spelt_out(**given: object) -> None:
        _call(command, given)

    parameters = list(_options(command))
    spelt_out.__doc__ = command.__doc__
    spelt_out.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spelt_out.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spelt_out


def _options(function: Callable[..., object]) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        if group := _group_of(parameter):
            yield from _options(group.function)
        else:
            yield parameter.replace(kind=parameter.KEYWORD_ONLY)


def _call(function: Callable[..., object], given: Mapping[str, object]) -> object:
    arguments = {
        name: _call(group.function, given) if (group := _group_of(parameter)) else given[name]
        for name, parameter in inspect.signature(function).parameters.items()
    }
    return function(**arguments)


def _group_of(parameter: inspect.Parameter) -> Group | None:
    return next((note for note in get_args(parameter.annotation) if isinstance(note, Group)), None)
