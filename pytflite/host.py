"""Keeps our start-up work safe from what a host program does at any moment: a fork, or Ctrl-C."""

import functools
import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from queue import SimpleQueue
from types import ModuleType
from typing import TypeVar

S = TypeVar("S")
T = TypeVar("T")

_changed = threading.Condition()
_awaited: list[int] = []  # the threads that are inside `fork_waits`


@contextmanager
def fork_waits() -> Iterator[None]:
    """Another thread's fork waits for this block, or its child would inherit the block's locks."""
    with _changed:
        _awaited.append(thread := threading.get_ident())
    try:
        yield
    finally:
        with _changed:
            _awaited.remove(thread)
            _changed.notify_all()


def import_late(module: str) -> ModuleType:
    """Import a module on first use. A child forked during an import could never finish it."""
    with fork_waits():
        return importlib.import_module(module)


def uninterrupted(work: Callable[[], T]) -> T:
    """The result of `work`, which runs to its end even if Ctrl-C stops the caller."""
    if threading.current_thread() is not threading.main_thread():  # signals reach no other
        return work()
    outcome: SimpleQueue[T | BaseException] = SimpleQueue()

    def run() -> None:
        try:
            outcome.put(work())
        except BaseException as error:  # noqa: BLE001  (the caller raises it)
            outcome.put(error)

    if not start_thread(run, daemon=False):
        return work()
    if isinstance(result := outcome.get(), BaseException):
        raise result
    return result


def map_on_threads(work: Callable[[S], T], items: Sequence[S], most_threads: int) -> list[T]:
    """`map`, on this thread and on others as far as there are processors and threads to be had."""
    results: dict[int, T] = {}
    waiting = enumerate(items)
    ended: SimpleQueue[BaseException | None] = SimpleQueue()

    def serve() -> None:
        try:
            for number, item in waiting:
                results[number] = work(item)
            ended.put(None)
        except BaseException as error:  # noqa: BLE001  (the caller raises it)
            ended.put(error)

    threads = min(most_threads, usable_processors(), len(items))
    helpers = sum(start_thread(serve, daemon=False) for _ in range(threads - 1))
    serve()
    for error in filter(None, [ended.get() for _ in range(helpers + 1)]):
        raise error
    return [results[number] for number in range(len(items))]


def start_thread(work: Callable[[], object], daemon: bool) -> bool:
    """Whether a thread started. None does at the system's limit, or while Python exits."""
    if sys.is_finalizing():
        return False
    try:
        threading.Thread(target=work, name="pytflite", daemon=daemon).start()
    except RuntimeError:
        return False
    return True


def usable_processors() -> int:
    """Fewer than the machine has, under `taskset` or in a container that is given some."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _before_fork() -> None:
    _changed.acquire()
    _changed.wait_for(lambda: set(_awaited) <= {threading.get_ident()})


def _after_fork_in_child() -> None:
    _changed.release()
    if sys.version_info < (3, 12):  # where a cached property has one lock for all instances
        for cached in _cached_properties():
            vars(cached)["lock"] = threading.RLock()


def _cached_properties() -> list[object]:
    modules = [module for name, module in sys.modules.items() if name.startswith("pytflite.")]
    classes = {each for m in modules for each in vars(m).values() if isinstance(each, type)}
    members = (member for each in classes for member in vars(each).values())
    return [member for member in members if isinstance(member, functools.cached_property)]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_changed.release, after_in_child=_after_fork_in_child
    )
