"""Turns a program's numbers into addresses, and so its calls into tasks."""

import ctypes
from collections.abc import Sequence

import numpy as np

from pytflite.arrays import Array
from pytflite.jit.native.compiler import Library
from pytflite.jit.native.driver import load_driver
from pytflite.jit.native.memory import buffer_arrays
from pytflite.jit.native.threads import LinkedStage, TicketLists, Workers
from pytflite.jit.plan.program import NativeCall, Program, Stage
from pytflite.runtime.backend import Task
from pytflite.runtime.node import Node


def link(program: Program, code: Library, nodes: Sequence[Node], workers: Workers) -> list[Task]:
    """A task for each of the program's calls, over the memory that `nodes` have now."""
    image = Image(code, buffer_arrays(program, nodes))
    node_at = {node.place: node for node in nodes}
    return [
        LinkedCall(call, image, workers).run
        if isinstance(call, NativeCall)
        else node_at[call.node].run
        for call in program.calls
    ]


class Image:
    """A program's code and buffers at their addresses. It keeps alive all that it hands out."""

    def __init__(self, code: Library, arrays: list[Array]) -> None:
        self._code = code
        self._arrays = arrays
        self._starts = [array.ctypes.data for array in arrays]
        self._argument_tables: list[Array] = []

    def link(self, stages: Sequence[Stage]) -> list[LinkedStage]:
        """Each stage gets a table of its arguments' addresses, which its routine reads."""
        addresses = [self._starts[b] + offset for stage in stages for b, offset in stage.arguments]
        self._argument_tables.append(table := np.array(addresses, np.uint64))
        linked, arguments = [], table.ctypes.data
        for stage in stages:
            function = self._code.addresses[stage.routine]
            linked.append(LinkedStage(function, arguments, stage.parts, stage.work))
            arguments += len(stage.arguments) * table.itemsize
        return linked


class LinkedCall:
    """A native call that is ready to `run`, any number of times but never twice at once."""

    def __init__(self, call: NativeCall, image: Image, workers: Workers) -> None:
        self._image = image
        self._workers = workers
        self._driver = load_driver()
        self._tickets = TicketLists(image.link(call.stages), workers.threads)

    def run(self) -> None:
        tickets = self._tickets
        if tickets.helpers:
            self._workers.start(self._help, tickets.helpers)
            self._driver.lead(tickets.caller)
        else:
            self._driver.run_alone(tickets.caller)

    def _help(self, tickets: ctypes.c_void_p) -> None:
        """Being a method, it keeps the lists alive for a helper that arrives after the call."""
        self._driver.help(tickets)
