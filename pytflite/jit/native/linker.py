"""Turns a program's numbers into addresses, and so its calls into tasks."""

import ctypes
from collections.abc import Mapping, Sequence

from pytflite.arrays import Array
from pytflite.errors import Error, OperatorError
from pytflite.jit.native.driver import load_driver
from pytflite.jit.native.instructions import Instructions
from pytflite.jit.native.library import Library
from pytflite.jit.native.memory import buffer_arrays, movable_tensors
from pytflite.jit.native.threads import Workers
from pytflite.jit.plan.program import Address, Fault, NativeCall, Program
from pytflite.runtime.backend import Task
from pytflite.runtime.context import Place
from pytflite.runtime.node import Node
from pytflite.runtime.subgraph import subgraphs_run_by
from pytflite.runtime.tensor import Tensor

_MOST_CALLS = 2**62  # as good as no limit, and it fits a word


def link(program: Program, code: Library, nodes: Sequence[Node], workers: Workers) -> list[Task]:
    """A task for each of the program's calls, over the memory that `nodes` have now."""
    called = (node for subgraph in subgraphs_run_by(nodes) for node in subgraph.nodes)
    node_at = {node.place: node for node in (*nodes, *called)}
    image = Image(code, buffer_arrays(program, nodes), node_at, movable_tensors(program, nodes))
    return [
        LinkedCall(call, image, workers).task
        if isinstance(call, NativeCall)
        else node_at[call.node].run
        for call in program.calls
    ]


class Image:
    """A program's code and buffers at their addresses, which it keeps alive, and its nodes."""

    def __init__(
        self,
        code: Library,
        arrays: list[Array],
        nodes: Mapping[Place, Node],
        movable: Mapping[int, Tensor],
    ) -> None:
        self.code = code
        self.nodes = nodes
        self.movable = movable  # the buffers whose addresses hold only for one invoke
        self._arrays = [array for number, array in enumerate(arrays) if number not in movable]
        self._starts: list[int] = [array.ctypes.data for array in arrays]

    def locate(self, address: Address) -> int:
        return self._starts[address.buffer] + address.offset


class LinkedCall:
    """A native call whose `task` is ready to run, any number of times but never twice at once."""

    def __init__(self, call: NativeCall, image: Image, workers: Workers) -> None:
        self._image = image
        self._workers = workers
        self._context = image.nodes[call.nodes[0]].context
        self._driver = load_driver()
        self._instructions = Instructions(
            call.steps, image.code.addresses, image.locate, workers.threads
        )
        used = {a.buffer for step in call.steps for a in step.arguments} if image.movable else set()
        self._movable = {number: t for number, t in image.movable.items() if number in used}
        if self._movable:
            self._relocate = self._instructions.relocator(call.steps, list(self._movable))

    @property
    def task(self) -> Task:
        """The least that will do, as a small model's call takes about a microsecond."""
        if self._movable:
            return self._run_relocated
        if self._instructions.allowances:
            return self._run_counted
        return self._run_shared if self._instructions.threads > 1 else self._run_alone

    def _run_relocated(self) -> None:
        self._relocate([tensor.data.ctypes.data for tensor in self._movable.values()])
        self._run_counted()

    def _run_counted(self) -> None:
        """Counts span the invoke, in which this call may be made many times."""
        counts, allowances = self._context.call_counts, self._instructions.allowances
        limit = min(self._context.limits.iterations, _MOST_CALLS)
        for place, allowance in allowances.items():
            allowance.value = limit - counts.get(place, 0)
        self._run_shared() if self._instructions.threads > 1 else self._run_alone()
        for place, allowance in allowances.items():
            counts[place] = limit - allowance.value

    def _run_shared(self) -> None:
        mailbox = self._instructions.mailbox
        try:
            mailbox[0] = 1
            self._workers.start(self._help, range(1, self._instructions.threads))
            self._run_alone()
        finally:
            mailbox[0] = 0

    def _help(self, thread: int) -> None:
        """Being a method, it keeps the lists alive for a helper that arrives after the call."""
        self._driver.help(self._instructions.mailbox.ctypes.data, thread)

    def _run_alone(self) -> None:
        at: ctypes.c_void_p | int = self._instructions.start
        while at := self._driver.follow(at):  # Python handles signals at each pause
            if self._instructions.status.source:
                raise self._reported_error()

    def _reported_error(self) -> Error:
        status = self._instructions.status
        places, fault = self._instructions.stops[status.source]
        nodes = [self._image.nodes[place] for place in places]
        error: Error = nodes[0].too_many_calls()
        if fault:
            error = OperatorError(fault.message.replace(Fault.VALUE, str(status.value)))
        for node in nodes:
            node.locate(error)
        return error
