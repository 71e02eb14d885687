"""Launches to a `Program`: numbers the routines and the buffers, and plans the workspace."""

from collections.abc import Sequence
from typing import NamedTuple

from pytflite.arrays import Array
from pytflite.jit.codegen.routine import Routine
from pytflite.jit.plan.launch import Launch
from pytflite.jit.plan.lifetimes import lifetimes
from pytflite.jit.plan.program import (
    SLACK,
    Address,
    Buffer,
    ConstantBuffer,
    Control,
    Flow,
    NativeCall,
    NumpyCall,
    Program,
    Stage,
    WorkspaceBuffer,
)
from pytflite.jit.plan.views import Block, View
from pytflite.runtime.arena import ALIGNMENT
from pytflite.runtime.context import Place
from pytflite.runtime.planner import Request, plan


class LoweredCall(NamedTuple):
    """A `NativeCall` whose memory is not yet placed."""

    nodes: tuple[Place, ...]
    launches: list[Launch]
    inlined: tuple[Place, ...] = ()


def assemble(calls: Sequence[LoweredCall | NumpyCall]) -> tuple[Program, list[Routine]]:
    """The program, and the routines from which to generate its code. Equal ones appear once."""
    lowered = [call for call in calls if isinstance(call, LoweredCall)]
    spans = lifetimes([launch for call in lowered for launch in call.launches])
    buffers, constants, workspace_size = _place(spans)
    buffer_numbers = {block: number for number, block in enumerate(spans)}
    routine_numbers: dict[str, int] = {}
    routines: list[Routine] = []

    def address(view: View) -> Address:
        size = view.dtype.itemsize
        return Address(buffer_numbers[view.block], view.offset * size, view.step * size)

    def step(launch: Launch) -> Stage | Control:
        routine, arguments = launch.routine, tuple(map(address, launch.views))
        if isinstance(routine, Control):
            return routine if routine.flow is Flow.END else routine._replace(arguments=arguments)
        number = routine_numbers.setdefault(routine.key, len(routines))
        if number == len(routines):
            routines.append(routine)
        return Stage(number, arguments, routine.parts, routine.work, launch.fault)

    placed = tuple(
        NativeCall(call.nodes, tuple(map(step, call.launches)), call.inlined)
        if isinstance(call, LoweredCall)
        else call
        for call in calls
    )
    return Program(placed, tuple(routine_numbers), buffers, constants, workspace_size), routines


def _place(spans: dict[Block, list[int]]) -> tuple[tuple[Buffer, ...], tuple[Array, ...], int]:
    """A buffer for each block, the constants that they refer to, and the workspace's size."""
    requests = {
        block: Request(block.nbytes + SLACK, *span)
        for block, span in spans.items()
        if block.is_temporary
    }
    workspace = plan(list(requests.values()), ALIGNMENT)
    offsets = dict(zip(requests, workspace.offsets, strict=True))
    buffers: list[Buffer] = []
    constants: list[Array] = []
    for block in spans:
        if block.home:
            buffers.append(block.home)
        elif block.values is not None:
            buffers.append(ConstantBuffer(len(constants)))
            constants.append(block.values)
        else:
            buffers.append(WorkspaceBuffer(offsets[block], requests[block].size))
    return tuple(buffers), tuple(constants), workspace.size
