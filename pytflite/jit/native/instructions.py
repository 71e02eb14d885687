"""Turns the steps of a native call into the driver's instructions."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pytflite.jit.native.driver import Instruction, Opcode
from pytflite.jit.native.threads import LinkedStage, TicketLists, can_share, useful_threads
from pytflite.jit.plan.program import Address, Control, Fault, Flow, Stage
from pytflite.runtime.arena import aligned_bytes
from pytflite.runtime.context import Place

Relocate = Callable[[Sequence[int]], None]

_WORD = 8
_INSTRUCTION = _WORD * len(Instruction._fields)
_WORK_OF_A_STEP = 30  # what following one takes, in vector instructions


class Status(ctypes.Structure):
    """What `report_fault` writes. The `source` is 0, or one of the keys of `Instructions.stops`."""

    _fields_ = (("source", ctypes.c_uint64), ("value", ctypes.c_int64))


class Stop(NamedTuple):
    """Something that can stop a call: a stage's fault or, with none, a node's iteration limit."""

    nodes: tuple[Place, ...]  # the node, and then each that it runs inside of
    fault: Fault | None = None


@dataclass
class _Open:
    """A control whose END is yet to come."""

    control: Control
    start: int  # its first instruction
    work_before: int
    exits: list[int] = field(default_factory=list)  # instructions that skip to after its end
    stepping: list[tuple[int, int, int]] = field(default_factory=list)  # word, first value, step


class Instructions:
    """The driver's instructions for one call, from `start`. It keeps alive all that they point to.

    Before a run, each of the `allowances` must be set to how often its node may yet call. If there
    are more `threads` than one, the helpers wait at the `mailbox`.
    """

    def __init__(
        self,
        steps: Sequence[Stage | Control],
        functions: Sequence[int],
        locate: Callable[[Address], int],
        threads: int,
    ) -> None:
        self.status = Status()
        self.stops: dict[int, Stop] = {}
        self.allowances: dict[Place, ctypes.c_int64] = {}
        self.mailbox = aligned_bytes(2 * _WORD).view(np.uint64)
        self._functions, self._locate = functions, locate
        self._threads = useful_threads(_total_work(steps), threads)
        self._status = ctypes.addressof(self.status)
        self._shared: list[TicketLists] = []
        self._counters: list[ctypes.c_int64] = []
        self._list = [Instruction(Opcode.SET, self._status)]
        self._limits: dict[int, Stop] = {}  # by the number of the instruction
        self._open: list[_Open] = []
        self._waiting: list[LinkedStage] = []  # the stages since the last control
        self._work = 0
        # Each stage has a table of its arguments' addresses, with the status's just before it.
        self._tables = np.zeros(sum(1 + len(step.arguments) for step in steps), np.uint64)
        self._tables_start, self._entries = self._tables.ctypes.data, list[int]()
        for step in steps:
            self._work += _WORK_OF_A_STEP
            if isinstance(step, Stage):
                self._add_stage(step)
            else:
                self._add_control(step)
        self._flush()
        self.threads = self._threads if self._shared else 1
        self.start = ctypes.c_void_p(self._write())

    def relocator(self, steps: Sequence[Stage | Control], buffers: Sequence[int]) -> Relocate:
        """A function that takes new addresses for these buffers, in order. None holds a flag."""
        stages, position = (
            (s for s in steps if isinstance(s, Stage)),
            {b: i for i, b in enumerate(buffers)},
        )
        entries = enumerate(address for stage in stages for address in (None, *stage.arguments))
        uses = [
            (at, position[a.buffer], a.offset) for at, a in entries if a and a.buffer in position
        ]
        slots, which, offsets = np.array(uses, np.int64).reshape(-1, 3).T
        tables, words = self._tables.view(np.int64), self._words
        # A `repeat` sets each argument that steps back to its first value.
        targets = (words[:, 1] - self._tables_start) // _WORD
        resets = np.flatnonzero((words[:, 0] == Opcode.SET) & np.isin(targets, slots))

        def relocate(starts: Sequence[int]) -> None:
            tables[slots] = np.array(starts)[which] + offsets
            words[resets, 3] = tables[targets[resets]]

        return relocate

    def _add_stage(self, stage: Stage) -> None:
        self._entries.append(self._status)
        arguments = self._tables_start + _WORD * len(self._entries)
        for number, address in enumerate(stage.arguments):
            self._entries.append(first := self._locate(address))
            if address.step:
                self._open[-1].stepping.append((arguments + _WORD * number, first, address.step))
        if stage.fault:
            self.stops[arguments] = Stop((stage.fault.node, *self._callers()), stage.fault)
        function = self._functions[stage.routine]
        self._waiting.append(LinkedStage(function, arguments, stage.parts, stage.work))
        self._work += stage.work

    def _add_control(self, control: Control) -> None:
        flow = control.flow
        ended = self._open.pop() if flow is Flow.END else None
        if (ended.control if ended else control).flow is not Flow.CALL:
            self._flush()
        if flow.has_end:
            self._open.append(_Open(control, len(self._list), self._work))
        if ended:
            self._end(ended)
        elif flow in (Flow.WHEN, Flow.LEAVE_UNLESS):
            self._open[-1].exits.append(len(self._list))
            self._list.append(Instruction(Opcode.SKIP, self._locate(control.arguments[0])))
        elif flow is Flow.COUNT:
            callers = self._callers()
            allowance = self.allowances.setdefault(callers[0], ctypes.c_int64())
            self._limits[len(self._list)] = Stop(callers)
            self._list.append(Instruction(Opcode.SPEND, ctypes.addressof(allowance), self._status))

    def _end(self, ended: _Open) -> None:
        start, work = ended.start, self._work - ended.work_before
        if ended.control.flow in (Flow.LOOP, Flow.REPEAT):
            self._counters.append(ctypes.c_int64(1))  # which nothing changes in a LOOP
            counter = ctypes.addressof(self._counters[-1])
            if ended.control.flow is Flow.REPEAT:  # it holds no control, so no jump is moved
                words = [*ended.stepping, (counter, ended.control.passes, -1)]
                self._list[start:start] = [Instruction(Opcode.SET, w, 0, n) for w, n, _ in words]
                self._list += [Instruction(Opcode.ADD, w, 0, step) for w, _, step in words]
                start += len(words)
            self._list.append(Instruction(Opcode.AGAIN, counter, start, work))
        for number in ended.exits:
            self._list[number] = self._list[number]._replace(other=len(self._list))

    def _callers(self) -> tuple[Place, ...]:
        return tuple(opened.control.node for opened in self._open[::-1] if opened.control.node)

    def _flush(self) -> None:
        stages, self._waiting = self._waiting, []
        check = Instruction(Opcode.CHECK, self._status)
        if can_share(stages, self._threads):
            self._shared.append(lists := TicketLists(stages, self._threads))
            self._list += [Instruction(Opcode.SHARE, self.mailbox.ctypes.data, lists.start), check]
            return
        for function, arguments, parts, _ in stages:
            self._list.append(Instruction(Opcode.RUN, function, arguments, parts))
            if arguments in self.stops:
                self._list.append(check)

    def _write(self) -> int:
        """Put the instructions in memory, where a jump is to an address."""
        self._tables[: len(self._entries)] = self._entries
        self._words = words = np.array([*self._list, Instruction(Opcode.STOP)], np.int64)
        start: int = words.ctypes.data
        jumps = (words[:, 0] == Opcode.SKIP) | (words[:, 0] == Opcode.AGAIN)
        words[jumps, 2] = start + _INSTRUCTION * words[jumps, 2]
        self.stops |= {start + _INSTRUCTION * number: stop for number, stop in self._limits.items()}
        return start


def _total_work(steps: Sequence[Stage | Control]) -> int:
    """With one pass of each loop whose count is not known."""
    total, passes = 0, 1
    for step in steps:
        if isinstance(step, Stage):
            total += passes * step.work
        else:
            passes = step.passes
    return total
