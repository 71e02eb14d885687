"""The memory where results live that never leave a native call."""

from collections.abc import Iterable, Sequence

from pytflite.jit.codegen.routine import Launch
from pytflite.jit.plan.views import Block, View
from pytflite.runtime.arena import ALIGNMENT, aligned_bytes
from pytflite.runtime.budget import Budget
from pytflite.runtime.planner import Request, plan

SLACK = 4  # bytes that a matrix product may read past its staged input


class Workspace:
    """Planned as the arena is, and shared by calls that run one after another."""

    def __init__(self, calls: Iterable[Sequence[Launch]], budget: Budget) -> None:
        first: dict[Block, int] = {}
        last: dict[Block, int] = {}
        for position, launch in enumerate(launch for call in calls for launch in call):
            for view in launch.views:
                first.setdefault(view.block, position)
                last[view.block] = position
        private = [block for block in first if block.array is None]
        layout = plan([Request(b.nbytes + SLACK, first[b], last[b]) for b in private], ALIGNMENT)
        budget.require(layout.size, "compiled code")
        self._memory = budget.count(aligned_bytes(layout.size), layout.size)
        base = self._memory.ctypes.data
        self._starts = {b: base + at for b, at in zip(private, layout.offsets, strict=True)}
        self._starts |= {b: b.array.ctypes.data for b in first if b.array is not None}

    def address(self, view: View) -> int:
        return self._starts[view.block] + view.offset * view.dtype.itemsize
