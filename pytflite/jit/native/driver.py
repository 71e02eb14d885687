"""The native loop that runs all the stages of a native call, on any number of threads.

The work is cut into tickets, each a range of one stage's parts. A thread claims the next free
ticket in its list, waits until the earlier stages are done, and performs it. The calling thread
lists every ticket, so a helper that arrives late, or never, delays nobody.

Once a routine has reported a fault, tickets are still counted but no longer performed.
"""

import ctypes
import functools

from pytflite.jit.native.compiler import Library, compile_cached
from pytflite.jit.native.targets import TARGETS

# A thread's list is its length, the address of the count of finished tickets, and then tickets:
# a routine, its arguments, a range of parts, the count to wait for, and the address of its claim.
DRIVER_IR = """
%Ticket = type {ptr, ptr, i64, i64, i64, ptr}
%List = type {i64, ptr, [0 x %Ticket]}

define internal void @perform(%Ticket %ticket) nounwind {
  %routine = extractvalue %Ticket %ticket, 0
  %arguments = extractvalue %Ticket %ticket, 1
  %before_arguments = getelementptr ptr, ptr %arguments, i64 -1
  %status = load ptr, ptr %before_arguments
  %faulted = load atomic ptr, ptr %status monotonic, align 8
  %is_sound = icmp eq ptr %faulted, null
  br i1 %is_sound, label %work, label %finished
work:
  %begin = extractvalue %Ticket %ticket, 2
  %end = extractvalue %Ticket %ticket, 3
  call void %routine(ptr %arguments, i64 %begin, i64 %end)
  br label %finished
finished:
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
_Entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p)  # calling one releases the GIL


class Driver:
    """The loop's entry points. Each takes the address of a thread's list of tickets."""

    def __init__(self) -> None:
        target = TARGETS["portable"]
        object_file = compile_cached(["driver"], lambda: DRIVER_IR, target)
        self._library = Library(object_file, ["run_alone", "lead", "help"], target)
        # `run_alone` performs every ticket, and claims none. With several threads, the caller's
        # is in `lead`, which frees the tickets and returns when all are done.
        self.run_alone, self.lead, self.help = map(_Entry, self._library.addresses)


@functools.cache
def load_driver() -> Driver:
    return Driver()
