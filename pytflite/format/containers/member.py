"""A model that has been found in a container."""

from collections.abc import Callable
from typing import NamedTuple


class Member(NamedTuple):
    name: str  # a user names it as a path that goes on into the container
    size: int
    read: Callable[[], bytes]  # while the container's file is open
