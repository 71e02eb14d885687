"""The native loop that runs a native call: its stages, its loops and its branches.

The calling thread follows a list of instructions. One of those shares a run of stages among
threads, for which the work is cut into tickets, each a range of one stage's parts. A thread claims
the next free ticket in its list, waits until the earlier stages are done, and performs it. The
calling thread lists every ticket, so a helper that arrives late, or never, delays nobody.

Once a routine has reported a fault, no later stage is performed. A long loop returns to Python
now and then, and is resumed, so that Ctrl-C is noticed.
"""

import ctypes
import functools
from enum import IntEnum
from typing import NamedTuple

from pytflite.jit.native.cache import cached
from pytflite.jit.native.library import Library, import_compiler

_WORK_BETWEEN_PAUSES = 2**25  # vector instructions, which take some milliseconds


class Opcode(IntEnum):
    """What an instruction does. Each says so in terms of the fields of an `Instruction`."""

    STOP = 0
    RUN = 1  # the routine at `place`, with the arguments at `other`, for `number` parts
    SHARE = 2  # the threads' lists at `other`, through the mailbox at `place`
    SET = 3  # the word at `place` to `number`
    ADD = 4  # `number` to the word at `place`
    SKIP = 5  # to the instruction at `other`, if the byte at `place` is 0
    AGAIN = 6  # back to `other`, unless the word at `place` is 0; a pass is `number` of work
    SPEND = 7  # one of the word at `place`; with none left, report a fault to the status `other`
    CHECK = 8  # the status at `place`, and stop if it holds a fault


class Instruction(NamedTuple):
    """The driver's %Instruction, word for word."""

    opcode: Opcode
    place: int = 0
    other: int = 0
    number: int = 0


# A thread's list is its length, the address of the count of finished tickets, and then tickets:
# a routine, its arguments, a range of parts, the count to wait for, and the address of its claim.
# A mailbox is a turn, which is 0 between calls, and the address of the addresses of the lists.
_TICKETS_IR = """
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

define internal void @lead(ptr %mailbox, ptr %lists) nounwind {
  %list = load ptr, ptr %lists
  %head = load {i64, ptr}, ptr %list
  %count = extractvalue {i64, ptr} %head, 0
  %done = extractvalue {i64, ptr} %head, 1
  store atomic i64 0, ptr %done monotonic, align 8
  call void @release_all(ptr %list)
  %posted = getelementptr ptr, ptr %mailbox, i64 1
  store atomic ptr %lists, ptr %posted monotonic, align 8
  %turn = atomicrmw add ptr %mailbox, i64 1 release
  call void @try_all(ptr %list)
  call void @await(ptr %done, i64 %count)
  ret void
}

define void @help(ptr %mailbox, i64 %thread) nounwind {
entry:
  %posted = getelementptr ptr, ptr %mailbox, i64 1
  br label %look
look:
  %seen = phi i64 [1, %entry], [%seen, %open], [%turn, %work]
  %turn = load atomic i64, ptr %mailbox acquire, align 8
  %is_over = icmp eq i64 %turn, 0
  br i1 %is_over, label %finished, label %open
open:
  %is_new = icmp ne i64 %turn, %seen
  br i1 %is_new, label %work, label %look
work:
  %lists = load atomic ptr, ptr %posted monotonic, align 8
  %place = getelementptr ptr, ptr %lists, i64 %thread
  %list = load ptr, ptr %place
  call void @try_all(ptr %list)
  br label %look
finished:
  ret void
}
"""
_FOR_EACH_TICKET = """
define internal void @{name}(ptr %list) nounwind {{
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
_CASES = " ".join(f"i64 {opcode.value}, label %{opcode.name}" for opcode in Opcode)
_FOLLOW_IR = f"""
%Instruction = type {{i64, ptr, ptr, i64}}

define ptr @follow(ptr %first) nounwind {{
entry:
  br label %fetch
fetch:
  %at = phi ptr [%first, %entry], [%next, %onward], [%other, %SKIP], [%other, %go_back]
  %fuel = phi i64
    [{_WORK_BETWEEN_PAUSES}, %entry], [%fuel, %onward], [%fuel, %SKIP], [%fuel_left, %go_back]
  %instruction = load %Instruction, ptr %at
  %opcode = extractvalue %Instruction %instruction, 0
  %place = extractvalue %Instruction %instruction, 1
  %other = extractvalue %Instruction %instruction, 2
  %number = extractvalue %Instruction %instruction, 3
  %is_run = icmp eq i64 %opcode, {Opcode.RUN.value}
  br i1 %is_run, label %RUN, label %decode
decode:
  switch i64 %opcode, label %STOP [{_CASES}]
onward:
  %next = getelementptr %Instruction, ptr %at, i64 1
  br label %fetch
RUN:
  call void %place(ptr %other, i64 0, i64 %number)
  br label %onward
SHARE:
  call void @lead(ptr %place, ptr %other)
  br label %onward
CHECK:
  %faulted = load atomic ptr, ptr %place monotonic, align 8
  %is_sound = icmp eq ptr %faulted, null
  br i1 %is_sound, label %onward, label %fault
SET:
  store i64 %number, ptr %place
  br label %onward
ADD:
  %old = load i64, ptr %place
  %sum = add i64 %old, %number
  store i64 %sum, ptr %place
  br label %onward
SKIP:
  %flag = load i8, ptr %place
  %is_set = icmp ne i8 %flag, 0
  br i1 %is_set, label %onward, label %fetch
AGAIN:
  %passes = load i64, ptr %place
  %is_done = icmp eq i64 %passes, 0
  br i1 %is_done, label %onward, label %go_back
go_back:
  %fuel_left = sub i64 %fuel, %number
  %is_spent = icmp slt i64 %fuel_left, 0
  br i1 %is_spent, label %pause, label %fetch
pause:
  ret ptr %other
SPEND:
  %allowed = load i64, ptr %place
  %is_allowed = icmp sgt i64 %allowed, 0
  br i1 %is_allowed, label %spend, label %refuse
spend:
  %allowed_after = sub i64 %allowed, 1
  store i64 %allowed_after, ptr %place
  br label %onward
refuse:
  store atomic ptr %at, ptr %other monotonic, align 8
  br label %fault
fault:
  ret ptr %at
STOP:
  ret ptr null
}}
"""
DRIVER_IR = "".join(
    [
        _TICKETS_IR,
        _FOR_EACH_TICKET.format(name="try_all", call="@try(%Ticket %ticket, ptr %done)"),
        _FOR_EACH_TICKET.format(name="release_all", call="@release(%Ticket %ticket)"),
        _FOLLOW_IR,
    ]
)
_Address = ctypes.c_void_p


class Driver:
    """The loop's entry points. Calling one releases the GIL.

    `follow(instruction)` returns None at the end, and otherwise the instruction at which
    it paused or met a fault. `help(mailbox, thread)` returns when the mailbox's turn is 0.
    """

    def __init__(self) -> None:
        object_file = cached(["driver"], lambda: import_compiler().compile_text(DRIVER_IR))
        self._library = Library([object_file], ["follow", "help"])
        follow, help_ = self._library.addresses
        self.follow = ctypes.CFUNCTYPE(_Address, _Address)(follow)
        self.help = ctypes.CFUNCTYPE(None, _Address, ctypes.c_int64)(help_)


@functools.cache
def load_driver() -> Driver:
    return Driver()
