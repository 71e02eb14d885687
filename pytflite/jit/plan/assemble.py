"""Launches to a `Program`: numbers the routines and the buffers, and plans the workspace."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pytflite.arrays import Array
from pytflite.jit.codegen.routine import Routine
from pytflite.jit.plan.launch import Launch
from pytflite.jit.plan.program import (
    SLACK,
    Address,
    Buffer,
    ConstantBuffer,
    NativeCall,
    NumpyCall,
    Program,
    Stage,
    WorkspaceBuffer,
)
from pytflite.jit.plan.views import Block
from pytflite.runtime.arena import ALIGNMENT
from pytflite.runtime.context import Place
from pytflite.runtime.planner import Request, plan


class LoweredCall(NamedTuple):
    """A `NativeCall` whose memory is not yet placed."""

    nodes: tuple[Place, ...]
    launches: list[Launch]


def assemble(calls: Sequence[LoweredCall | NumpyCall]) -> tuple[Program, list[Routine]]:
    """The program, and the routines from which to generate its code. Equal ones appear once."""
    lowered = [call for call in calls if isinstance(call, LoweredCall)]
    lifetimes = _lifetimes(launch for call in lowered for launch in call.launches)
    buffers, constants, workspace_size = _place(lifetimes)
    buffer_numbers = {block: number for number, block in enumerate(lifetimes)}
    routine_numbers: dict[str, int] = {}
    routines: list[Routine] = []

    def stage(launch: Launch) -> Stage:
        routine = launch.routine
        number = routine_numbers.setdefault(routine.key, len(routines))
        if number == len(routines):
            routines.append(routine)
        arguments = [
            Address(buffer_numbers[view.block], view.offset * view.dtype.itemsize)
            for view in launch.views
        ]
        return Stage(number, tuple(arguments), routine.parts, routine.work, launch.fault)

    placed = tuple(
        NativeCall(call.nodes, tuple(map(stage, call.launches)))
        if isinstance(call, LoweredCall)
        else call
        for call in calls
    )
    return Program(placed, tuple(routine_numbers), buffers, constants, workspace_size), routines


def _lifetimes(launches: Iterable[Launch]) -> dict[Block, list[int]]:
    """The positions of the first and the last launch that use each block."""
    lifetimes: dict[Block, list[int]] = {}
    for position, launch in enumerate(launches):
        for view in launch.views:
            lifetimes.setdefault(view.block, [position, position])[1] = position
    return lifetimes


def _place(lifetimes: dict[Block, list[int]]) -> tuple[tuple[Buffer, ...], tuple[Array, ...], int]:
    """A buffer for each block, the constants that they refer to, and the workspace's size."""
    requests = {
        block: Request(block.nbytes + SLACK, *lifetime)
        for block, lifetime in lifetimes.items()
        if block.is_temporary
    }
    workspace = plan(list(requests.values()), ALIGNMENT)
    offsets = dict(zip(requests, workspace.offsets, strict=True))
    buffers: list[Buffer] = []
    constants: list[Array] = []
    for block in lifetimes:
        if block.home:
            buffers.append(block.home)
        elif block.values is not None:
            buffers.append(ConstantBuffer(len(constants)))
            constants.append(block.values)
        else:
            buffers.append(WorkspaceBuffer(offsets[block], requests[block].size))
    return tuple(buffers), tuple(constants), workspace.size
