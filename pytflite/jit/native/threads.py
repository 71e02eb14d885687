"""Cuts stages into the driver's tickets, deals them to threads, and keeps those threads."""

import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, islice, pairwise
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np

from pytflite.host import start_thread, usable_processors
from pytflite.runtime.arena import aligned_bytes

_TICKETS_PER_THREAD = 4
_LEAST_WORK_IN_A_TICKET = 10_000  # vector instructions
_LEAST_WORK_TO_WAKE_FOR = 1_000_000
_CACHE_LINE = 64  # each word that threads write has one to itself


class LinkedStage(NamedTuple):
    """A stage with the addresses of its function and of its table of arguments."""

    function: int
    arguments: int
    parts: int
    work: int


class Ticket(NamedTuple):
    """The driver's %Ticket, word for word."""

    function: int
    arguments: int
    begin: int
    end: int
    after: int  # how many tickets must be finished first
    claim: int  # the address of a word that is 0 while the ticket is free


def useful_threads(work: int, threads: int) -> int:
    """One, if a call's work is too small to pay for waking the others."""
    return threads if work >= _LEAST_WORK_TO_WAKE_FOR else 1


def can_share(stages: Sequence[LinkedStage], threads: int) -> bool:
    return threads > 1 and any(len(_ranges(stage, threads)) > 1 for stage in stages)


class TicketLists:
    """The driver's lists for a sequence of stages: the caller's, and then one for each helper.

    Their addresses lie at `start`.
    """

    def __init__(self, stages: Sequence[LinkedStage], threads: int) -> None:
        ranges = [_ranges(stage, threads) for stage in stages]
        size = (1 + sum(map(len, ranges))) * _CACHE_LINE
        self._flags = aligned_bytes(size).view(np.uint64)
        self._flags[...] = 1  # so that an early helper finds every ticket claimed
        start = self._flags.ctypes.data
        done, *claims = range(start, start + size, _CACHE_LINE)
        lists: list[list[Ticket]] = [[] for _ in range(threads)]
        earlier = 0
        for stage, parts in zip(stages, ranges, strict=True):
            tickets = [
                Ticket(stage.function, stage.arguments, begin, end, earlier, claims[earlier + i])
                for i, (begin, end) in enumerate(parts)
            ]
            for thread, own in enumerate(lists):
                own += _in_order_for(thread, threads, tickets)
            earlier += len(tickets)
        self._lists = [np.array([len(own), done, *chain(*own)], np.uint64) for own in lists]
        self._addresses = np.array([own.ctypes.data for own in self._lists], np.uint64)
        self.start: int = self._addresses.ctypes.data


def _ranges(stage: LinkedStage, threads: int) -> list[tuple[int, int]]:
    """The parts that each of the stage's tickets covers."""
    count = stage.work // _LEAST_WORK_IN_A_TICKET + 1
    if count > threads:
        count = min(count // threads, _TICKETS_PER_THREAD) * threads
    count = min(count, stage.parts)
    return list(pairwise(stage.parts * i // count for i in range(count + 1)))


def _in_order_for(thread: int, threads: int, tickets: list[Ticket]) -> list[Ticket]:
    """A thread's own share of a stage and then, from their far ends, the others' shares.

    So it tends to get the same rows of every layer, which are then in its own cache.
    """
    begin, end = (-(-len(tickets) * i // threads) for i in (thread, thread + 1))
    if thread and begin == end:
        return []
    return tickets[begin:end] + (tickets[end:] + tickets[:begin])[::-1]


_Job = tuple[Callable[[int], None], int]


class Workers:
    """Helper threads that sleep between calls, and end when this is dropped.

    An executor would refuse work once the main thread has ended, and Ctrl-C can leave its locks
    held. If no helper can be started, the caller does all the work.
    """

    def __init__(self, threads: int) -> None:
        self.threads = min(threads, usable_processors())  # with the caller's
        self._process: int | None = None

    def start(self, help_: Callable[[int], None], numbers: Iterable[int]) -> None:
        """Have a thread call `help_` with each number, and do not wait."""
        if self._process != os.getpid():  # a forked child has none of its parent's threads
            self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
            weakref.finalize(self, self._jobs.put, None).atexit = False
            serve = partial(_serve, self._jobs)
            self._helpers = sum(start_thread(serve, daemon=True) for _ in range(self.threads - 1))
            self._process = os.getpid()
        for number in islice(numbers, self._helpers):
            self._jobs.put((help_, number))


def _serve(jobs: SimpleQueue[_Job | None]) -> None:
    while job := jobs.get():
        job[0](job[1])
        del job  # which would keep the interpreter alive
    jobs.put(None)  # for the next helper
