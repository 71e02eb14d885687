"""Keeps a second thread out of an interpreter that is in use."""

import os
import weakref
from _thread import RLock
from contextlib import suppress

from pytflite.errors import BadStateError

BUSY = "another thread is using this interpreter: give each thread its own, or take turns"


class Guard:
    """It refuses and never waits: callers who share inputs and outputs must take turns anyway.

    Python raises KeyboardInterrupt as a call returns, or as a Python function begins. So the lock
    is acquired inside a `try`, and released by a native method with no Python function around it.
    The calls made for every inference spell that out on the `lock` itself, as `with` would add a
    fifth to a small model's time:

        try:
            if not lock.acquire(False):
                raise BadStateError(BUSY)
            ...
        finally:
            try:
                lock.release()
            except RuntimeError:  # it is another thread's
                pass
    """

    __slots__ = ("__exit__", "__weakref__", "lock")

    def __init__(self) -> None:
        self.lock = RLock()
        self.__exit__ = self.lock.__exit__
        _GUARDS.add(self)

    def __enter__(self) -> None:
        try:
            if self.lock.acquire(False):
                return
        except BaseException:
            with suppress(RuntimeError):
                self.lock.release()
            raise
        raise BadStateError(BUSY)


_GUARDS: weakref.WeakSet[Guard] = weakref.WeakSet()


def _free_in_child() -> None:
    """The parent's other threads are gone. To the child, their calls were interrupted."""
    for guard in _GUARDS:
        if guard.lock.acquire(False):
            guard.lock.release()
        else:
            guard.lock._at_fork_reinit()  # type: ignore[attr-defined]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_in_child)
