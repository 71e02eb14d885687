"""Plans elementwise work and copies: the order of the axes, and the width of the vectors."""

from dataclasses import dataclass

from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.routine import floor_power_of_two
from pytflite.jit.codegen.routines.elementwise import Elementwise
from pytflite.jit.codegen.routines.transposing import Transposing
from pytflite.jit.codegen.target import Target
from pytflite.jit.plan.launch import Binder, Launch, Operation
from pytflite.jit.plan.views import AxisMerger, View, memory_order

_SHORTEST_COLUMN = 16  # bytes, of a tile that is transposed


@dataclass(eq=False, repr=False)
class Read(Operation):
    """The elements of a view as they are. With its epilogue, it is a copy or elementwise work."""

    source: View

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        source = self.source
        ends = source, *epilogue.memories()
        is_copy = not epilogue.steps and len(ends) == 2 and ends[0].dtype == ends[-1].dtype
        is_copy = is_copy and all(view.fills_block for view in ends)
        # A resize takes the lanes of its vectors for the channels of its table.
        tables = (operands[-1] for step, operands in epilogue.steps if step.takes_table)
        may_reorder = not any(isinstance(table, View) and any(table.strides) for table in tables)
        if may_reorder:
            source, epilogue = _in_order(memory_order(ends[-1].strides), source, epilogue)
        has_short_rows = len(source.shape) > 1 and source.shape[-1] < 2 * target.lanes
        if has_short_rows and all(view.can_flatten for view in (source, *epilogue.memories())):
            source, epilogue = source.flatten(), epilogue.map(View.flatten)
        merge = AxisMerger.of([source, *epilogue.memories()], len(source.shape))
        source, epilogue, bind = merge(source), epilogue.map(merge), Binder()
        if may_reorder and source.is_strided and 1 in source.strides:
            return _transposing(target, source, epilogue)
        lanes = elementwise_lanes(target, source, epilogue)
        routine = Elementwise(merge.shape, lanes, bind(source), epilogue.map(bind))
        return Launch(routine, bind.views, is_copy=is_copy)


def elementwise_lanes(target: Target, source: View, epilogue: Epilogue[View]) -> int:
    is_strided = any(view.is_strided for view in (source, *epilogue.memories()))
    widest = 4 if is_strided else 4 * target.lanes if not epilogue.steps else 2 * target.lanes
    return min(widest, floor_power_of_two(source.shape[-1]))


def _transposing(target: Target, source: View, epilogue: Epilogue[View]) -> Launch:
    along, bind = source.strides.index(1), Binder()
    *others, last = (axis for axis in range(len(source.shape)) if axis != along)
    source, epilogue = _in_order([*others, along, last], source, epilogue)
    size = source.dtype.itemsize
    side = max(target.lanes * 4 // max(size, 4), _SHORTEST_COLUMN // size)
    rows, lanes = (min(side, floor_power_of_two(length)) for length in source.shape[-2:])
    routine = Transposing(source.shape, lanes, bind(source), epilogue.map(bind), rows)
    return Launch(routine, bind.views)


def _in_order(
    axes: list[int], source: View, epilogue: Epilogue[View]
) -> tuple[View, Epilogue[View]]:
    return source.transpose(*axes), epilogue.map(lambda view: view.transpose(*axes))
