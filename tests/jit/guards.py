"""Puts each tensor, weight and workspace block against a page that faults when it is touched."""

import ctypes
import mmap

import numpy as np
import pytest

from pytflite.jit.native import linker
from pytflite.jit.native.memory import buffer_arrays
from pytflite.jit.plan.program import ConstantBuffer, WorkspaceBuffer
from pytflite.runtime.arena import Arena
from tests.support.cases import POISON


def guarded_bytes(size, side):
    page = mmap.PAGESIZE
    usable = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, usable + 2 * page), np.uint8)
    memory[:] = POISON
    for offset in (0, page + usable):
        address = ctypes.c_void_p(memory.ctypes.data + offset)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    start = page if side == "before" else page + usable - size
    return memory[start : start + size]


def guarded_copy(array, side):
    copy = guarded_bytes(array.nbytes, side).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def guard(monkeypatch, side):
    """From now on, a guard page lies directly on this `side` of all that native code addresses."""
    if not hasattr(mmap, "PROT_READ"):
        pytest.skip("no mprotect on this platform")
    commit = Arena.commit

    def commit_apart(arena, budget):
        commit(arena, budget)
        for resident in arena.offsets:
            if not resident.dtype.hasobject and resident.nbytes:
                resident.data = guarded_copy(resident.data, side)

    def arrays_apart(program, nodes):
        arrays = buffer_arrays(program, nodes)
        for number, (buffer, array) in enumerate(zip(program.buffers, arrays, strict=True)):
            if isinstance(buffer, WorkspaceBuffer):
                arrays[number] = guarded_bytes(buffer.size, side)
            elif isinstance(buffer, ConstantBuffer) or not array.flags.writeable:
                arrays[number] = guarded_copy(array, side)
        return arrays

    monkeypatch.setattr(Arena, "commit", commit_apart)
    monkeypatch.setattr(linker, "buffer_arrays", arrays_apart)
