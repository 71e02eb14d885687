"""Operations whose addresses depend on data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.ir import F32, I64
from pytflite.jit.codegen.routine import ceil_div
from pytflite.jit.codegen.routines.indexed import Gather, Indexed, Scatter
from pytflite.jit.codegen.routines.selection import Selection, heap_size
from pytflite.jit.codegen.routines.suppression import Suppression
from pytflite.jit.codegen.target import Target
from pytflite.jit.plan.elementwise import elementwise_lanes
from pytflite.jit.plan.launch import Binder, Launch, Operation
from pytflite.jit.plan.views import AxisMerger, View


class Displacement(NamedTuple):
    """Moves each element of a view by its index times `stride`, which must stay in the block."""

    indices: View  # they broadcast to the view's shape
    stride: int


@dataclass(eq=False, repr=False)
class ReadAt(Operation):
    """The elements of a view, once displaced."""

    source: View
    displacements: Sequence[Displacement]

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        return _launch(Gather, target, self.source, self.displacements, epilogue)


@dataclass(eq=False, repr=False)
class WriteAt(Operation):
    """Copies `source` to `destination`, once that is displaced as a whole."""

    source: View
    destination: View
    displacements: Sequence[Displacement]

    has_epilogue = False

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        store = Epilogue(stores=[(0, self.destination)])
        return _launch(Scatter, target, self.source, self.displacements, store)


@dataclass(eq=False, repr=False)
class SelectLargest(Operation):
    """The `count` largest of each row of int64 `keys`, with the largest first."""

    keys: View
    count: int

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        keys, bind = self.keys, Binder()
        heaps = View.empty((*keys.shape[:-1], heap_size(self.count)), I64)
        routine = Selection(keys.shape, self.count, bind(keys), bind(heaps), epilogue.map(bind))
        return Launch(routine, bind.views)


@dataclass(eq=False, repr=False)
class Suppress(Operation):
    """Non-maximum suppression. Both tuples are in the order of the routine's arguments."""

    inputs: tuple[View, ...]
    results: tuple[View, ...]

    has_epilogue = False

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        boxes, most, lanes, bind = self.inputs[1].size, self.results[0].size, target.lanes, Binder()
        working = View.empty((boxes,), I64), View.empty((4, ceil_div(most, lanes) * lanes), F32)
        arguments = map(bind, (*self.inputs, *working, *self.results))
        return Launch(Suppression(boxes, most, lanes, *arguments), bind.views)


def _launch(
    kind: type[Indexed],
    target: Target,
    source: View,
    displacements: Sequence[Displacement],
    epilogue: Epilogue[View],
) -> Launch:
    indices = [displacement.indices.broadcast_to(source.shape) for displacement in displacements]
    merge = AxisMerger.of([source, *indices, *epilogue.memories()], len(source.shape))
    source, indices, epilogue = merge(source), [*map(merge, indices)], epilogue.map(merge)
    lanes, bind = elementwise_lanes(target, source, epilogue), Binder()
    if any(view.strides[-1] for view in indices):  # then each lane is a load of its own
        lanes = min(lanes, target.lanes)
    bound = tuple((bind(view), d.stride) for view, d in zip(indices, displacements, strict=True))
    return Launch(kind(merge.shape, lanes, bind(source), epilogue.map(bind), bound), bind.views)
