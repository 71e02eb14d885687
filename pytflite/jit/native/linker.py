"""Turns a program's numbers into addresses, and so its calls into tasks."""

import ctypes
from collections.abc import Mapping, Sequence

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import OperatorError
from pytflite.jit.native.compiler import Library
from pytflite.jit.native.driver import load_driver
from pytflite.jit.native.memory import buffer_arrays
from pytflite.jit.native.threads import LinkedStage, TicketLists, Workers
from pytflite.jit.plan.program import Fault, NativeCall, Program, Stage
from pytflite.runtime.backend import Task
from pytflite.runtime.context import Place
from pytflite.runtime.node import Node


def link(program: Program, code: Library, nodes: Sequence[Node], workers: Workers) -> list[Task]:
    """A task for each of the program's calls, over the memory that `nodes` have now."""
    node_at = {node.place: node for node in nodes}
    image = Image(code, buffer_arrays(program, nodes), node_at)
    return [
        LinkedCall(call, image, workers).run
        if isinstance(call, NativeCall)
        else node_at[call.node].run
        for call in program.calls
    ]


class Status(ctypes.Structure):
    """What `report_fault` writes. A stage is known by the address of its table of arguments."""

    _fields_ = (("stage", ctypes.c_uint64), ("value", ctypes.c_int64))


class Image:
    """A program's code and buffers at their addresses. It keeps alive all that it hands out."""

    def __init__(self, code: Library, arrays: list[Array], nodes: Mapping[Place, Node]) -> None:
        self.status = Status()
        self._nodes = nodes
        self._faults: dict[int, Fault] = {}
        self._code = code
        self._arrays = arrays
        self._starts = [array.ctypes.data for array in arrays]
        self._argument_tables: list[Array] = []

    def link(self, stages: Sequence[Stage]) -> list[LinkedStage]:
        """Each stage gets a table of its arguments' addresses, which its routine reads."""
        addresses: list[int] = []
        for stage in stages:
            addresses.append(ctypes.addressof(self.status))
            addresses += (self._starts[buffer] + offset for buffer, offset in stage.arguments)
        self._argument_tables.append(table := np.array(addresses, np.uint64))
        linked, arguments = [], table.ctypes.data
        for stage in stages:
            arguments += table.itemsize
            if stage.fault:
                self._faults[arguments] = stage.fault
            function = self._code.addresses[stage.routine]
            linked.append(LinkedStage(function, arguments, stage.parts, stage.work))
            arguments += len(stage.arguments) * table.itemsize
        return linked

    def reported_error(self) -> OperatorError:
        fault = self._faults[self.status.stage]
        error = OperatorError(fault.message.replace(Fault.VALUE, str(self.status.value)))
        self._nodes[fault.node].locate(error)
        return error


class LinkedCall:
    """A native call that is ready to `run`, any number of times but never twice at once."""

    def __init__(self, call: NativeCall, image: Image, workers: Workers) -> None:
        self._image = image
        self._workers = workers
        self._driver = load_driver()
        self._tickets = TicketLists(image.link(call.stages), workers.threads)

    def run(self) -> None:
        tickets, status = self._tickets, self._image.status
        status.stage = 0
        if tickets.helpers:
            self._workers.start(self._help, tickets.helpers)
            self._driver.lead(tickets.caller)
        else:
            self._driver.run_alone(tickets.caller)
        if status.stage:
            raise self._image.reported_error()

    def _help(self, tickets: ctypes.c_void_p) -> None:
        """Being a method, it keeps the lists alive for a helper that arrives after the call."""
        self._driver.help(tickets)
