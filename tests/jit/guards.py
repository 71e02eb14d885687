"""Puts each tensor, weight and workspace block against a page that faults when it is touched."""

import ctypes
import mmap

import numpy as np
import pytest

from pytflite.jit import backend
from pytflite.jit.native.memory import SLACK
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

    class Apart:
        def __init__(self, calls, budget):
            self.memory = {}

        def address(self, view):
            block = view.block
            if block not in self.memory:
                if block.array is None:
                    self.memory[block] = guarded_bytes(block.nbytes + SLACK, side)
                else:
                    is_fixed = not block.array.flags.writeable
                    self.memory[block] = (
                        guarded_copy(block.array, side) if is_fixed else block.array
                    )
            return self.memory[block].ctypes.data + view.offset * view.dtype.itemsize

    monkeypatch.setattr(Arena, "commit", commit_apart)
    monkeypatch.setattr(backend, "Workspace", Apart)
