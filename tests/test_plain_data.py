"""`plain_data` behaves as the standard library's frozen dataclass does."""

from dataclasses import dataclass, field, replace
from functools import partial

import pytest

from pytflite.plain_data import plain_data


def behaviour(decorator):
    @decorator
    class Point:
        x: int
        y: tuple = ()
        note: str = field(default="", repr=False, compare=False)

    @decorator
    class Pixel(Point):
        pass

    point = Point(x=1, y=(2,), note="a")
    others = [replace(point, note="b"), replace(point, x=3), Pixel(x=1, y=(2,)), (1, (2,)), point]
    return [repr(other) for other in others], [point == o for o in others], len({point, *others})


@pytest.mark.parametrize("arguments", [{}, {"eq": False}, {"kw_only": True, "slots": True}])
def test_it_shows_compares_and_hashes_as_a_dataclass(arguments):
    standard = partial(dataclass, frozen=True, **arguments)
    assert behaviour(plain_data(**arguments)) == behaviour(standard)
