"""The native loop that makes a whole program one call, on any number of threads.

The work is cut into tickets, each a range of one routine's parts. A thread claims the next free
ticket in its list, waits until the earlier routines are done, and performs it. The calling thread
lists every ticket, so a helper that arrives late, or never, delays nobody.
"""

import ctypes
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise

import numpy as np

from pytflite.jit.codegen.routine import Launch
from pytflite.jit.native.compiler import Library
from pytflite.jit.native.memory import Workspace
from pytflite.jit.native.targets import TARGETS
from pytflite.runtime.arena import aligned_bytes

_TICKETS_PER_THREAD = 4
_LEAST_WORK_IN_A_TICKET = 10_000  # vector instructions
_LEAST_WORK_TO_WAKE_FOR = 1_000_000
_WORDS_IN_A_LINE = 8  # what threads write lies in cache lines of its own

# A thread's list is its length, the address of the count of finished tickets, and then tickets:
# a routine, its arguments, a range of parts, the count to wait for, and the address of its claim.
DRIVER_IR = """
%Ticket = type {ptr, ptr, i64, i64, i64, ptr}
%List = type {i64, ptr, [0 x %Ticket]}

define internal void @perform(%Ticket %ticket) nounwind {
  %routine = extractvalue %Ticket %ticket, 0
  %arguments = extractvalue %Ticket %ticket, 1
  %begin = extractvalue %Ticket %ticket, 2
  %end = extractvalue %Ticket %ticket, 3
  call void %routine(ptr %arguments, i64 %begin, i64 %end)
  ret void
}

define internal void @await(ptr %done, i64 %needed) nounwind {
entry:
  br label %look
look:
  %so_far = load atomic i64, ptr %done acquire, align 8
  %is_enough = icmp uge i64 %so_far, %needed
  br i1 %is_enough, label %finished, label %look
finished:
  ret void
}

define internal void @try(%Ticket %ticket, ptr %done) nounwind {
entry:
  %claim = extractvalue %Ticket %ticket, 5
  %seen = load atomic i64, ptr %claim monotonic, align 8
  %looks_free = icmp eq i64 %seen, 0
  br i1 %looks_free, label %take, label %finished
take:
  %before = atomicrmw xchg ptr %claim, i64 1 acquire
  %is_ours = icmp eq i64 %before, 0
  br i1 %is_ours, label %work, label %finished
work:
  %needed = extractvalue %Ticket %ticket, 4
  call void @await(ptr %done, i64 %needed)
  call void @perform(%Ticket %ticket)
  %count = atomicrmw add ptr %done, i64 1 release
  br label %finished
finished:
  ret void
}

define internal void @release(%Ticket %ticket) nounwind {
  %claim = extractvalue %Ticket %ticket, 5
  store atomic i64 0, ptr %claim release, align 8
  ret void
}

define void @lead(ptr %list) nounwind {
  %head = load {i64, ptr}, ptr %list
  %count = extractvalue {i64, ptr} %head, 0
  %done = extractvalue {i64, ptr} %head, 1
  store atomic i64 0, ptr %done monotonic, align 8
  call void @release_all(ptr %list)
  call void @help(ptr %list)
  call void @await(ptr %done, i64 %count)
  ret void
}
"""
_FOR_EACH_TICKET = """
define void @{name}(ptr %list) nounwind {{
entry:
  %head = load {{i64, ptr}}, ptr %list
  %count = extractvalue {{i64, ptr}} %head, 0
  %done = extractvalue {{i64, ptr}} %head, 1
  br label %next
next:
  %number = phi i64 [0, %entry], [%following, %work]
  %is_left = icmp ult i64 %number, %count
  br i1 %is_left, label %work, label %finished
work:
  %place = getelementptr %List, ptr %list, i64 0, i32 2, i64 %number
  %ticket = load %Ticket, ptr %place
  call void {call}
  %following = add i64 %number, 1
  br label %next
finished:
  ret void
}}
"""
DRIVER_IR += "".join(
    _FOR_EACH_TICKET.format(name=name, call=call)
    for name, call in (
        ("run_alone", "@perform(%Ticket %ticket)"),
        ("help", "@try(%Ticket %ticket, ptr %done)"),
        ("release_all", "@release(%Ticket %ticket)"),
    )
)
_ENTRY_POINTS = ("run_alone", "help", "lead")

_Entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p)  # calling one releases the GIL
Ticket = tuple[int, ...]


@functools.cache
def _driver() -> Library:
    return Library({name: name for name in _ENTRY_POINTS}, lambda: DRIVER_IR, TARGETS["portable"])


class Workers:
    """Threads that sleep between calls, and end when this is dropped."""

    def __init__(self, threads: int) -> None:
        self.threads = min(threads, os.cpu_count() or 1)
        self._process: int | None = None

    def send(self, call: "NativeCall") -> None:
        if self._process != os.getpid():  # a forked child has none of its parent's threads
            from concurrent.futures import ThreadPoolExecutor  # slow to import

            self._process = os.getpid()
            self._pool = ThreadPoolExecutor(self.threads - 1, "pytflite")
        for tickets in call.for_helpers:
            self._pool.submit(call.help, tickets)


class NativeCall:
    """Launches with their addresses filled in. It keeps alive all that the code points to."""

    def __init__(
        self,
        launches: Sequence[Launch],
        library: Mapping[str, int],
        workspace: Workspace,
        workers: Workers,
    ) -> None:
        driver = _driver()
        self._alive = launches, library, workspace, driver
        is_large = sum(launch.routine.work for launch in launches) >= _LEAST_WORK_TO_WAKE_FOR
        self._workers = workers if workers.threads > 1 and is_large else None
        views = (view for launch in launches for view in launch.views)
        self._arguments = np.array([workspace.address(view) for view in views], np.uint64)
        ranges = [list(self._ranges(launch)) for launch in launches]
        words = (1 + sum(map(len, ranges))) * _WORDS_IN_A_LINE
        self._flags = aligned_bytes(8 * words).view(np.uint64)
        self._flags[...] = 1  # so that an early helper finds every ticket claimed
        start = self._flags.ctypes.data
        done, *claims = range(start, start + 8 * words, 8 * _WORDS_IN_A_LINE)
        threads = workers.threads if self._workers else 1
        lists: list[list[Ticket]] = [[] for _ in range(threads)]
        arguments, needed = self._arguments.ctypes.data, 0
        for launch, parts in zip(launches, ranges, strict=True):
            tickets: list[Ticket] = [
                (library[launch.key], arguments, *ends, needed, claims[needed + i])
                for i, ends in enumerate(parts)
            ]
            for thread, own in enumerate(lists):
                own += _in_order_for(thread, threads, tickets)
            arguments += len(launch.views) * self._arguments.itemsize
            needed += len(tickets)
        self._lists = [np.array([len(own), done, *chain(*own)], np.uint64) for own in lists]
        self._own, *self.for_helpers = (ctypes.c_void_p(own.ctypes.data) for own in self._lists)
        self._run_alone, self._help, self._lead = map(_Entry, driver.values())

    def run(self) -> None:
        if self._workers is None:
            self._run_alone(self._own)
        else:
            self._workers.send(self)
            self._lead(self._own)

    def help(self, tickets: ctypes.c_void_p) -> None:
        self._help(tickets)

    def _ranges(self, launch: Launch) -> Iterator[tuple[int, int]]:
        parts, count = launch.routine.parts, 1
        if self._workers:
            threads = self._workers.threads
            count = launch.routine.work // _LEAST_WORK_IN_A_TICKET + 1
            if count > threads:
                count = min(count // threads, _TICKETS_PER_THREAD) * threads
            count = min(count, parts)
        return pairwise(parts * i // count for i in range(count + 1))


def _in_order_for(thread: int, threads: int, tickets: list[Ticket]) -> list[Ticket]:
    """A thread's own share of a launch and then, from their far ends, the others' shares.

    So it tends to get the same rows of every layer, which are then in its own cache.
    """
    begin, end = (-(-len(tickets) * i // threads) for i in (thread, thread + 1))
    if thread and begin == end:
        return []
    return tickets[begin:end] + (tickets[end:] + tickets[:begin])[::-1]
