"""Reductions, borders and checks, and how each fits its routine to its views."""

from dataclasses import dataclass, replace

import numpy as np

from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.routine import ceil_div, floor_power_of_two
from pytflite.jit.codegen.routines.border import BorderFill
from pytflite.jit.codegen.routines.range_check import RangeCheck
from pytflite.jit.codegen.routines.row_reduction import RowReduction
from pytflite.jit.codegen.routines.sliding_window import SlidingWindow
from pytflite.jit.codegen.target import Target
from pytflite.jit.plan.launch import Binder, Launch, Operation
from pytflite.jit.plan.program import Fault
from pytflite.jit.plan.views import AxisMerger, View
from pytflite.kernels.base.window import Window


@dataclass(eq=False, repr=False)
class FillBorder(Operation):
    """Writes `fill` to all of `padded` that is not `inside`."""

    padded: View  # dense: [images, height, width, channels]
    inside: View
    fill: float

    has_epilogue = False

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        padded, inside, bind = self.padded, self.inside, Binder()
        (images, rows, width, channels), (per_image, per_row, *_) = inside.shape, inside.strides
        rows_at = inside.offset + np.arange(images)[:, None] * per_image + np.arange(rows) * per_row
        starts, ends = np.append(0, rows_at + width * channels), np.append(rows_at, padded.size)
        starts, ends = starts[starts < ends], ends[starts < ends]
        lengths, widest = ends - starts, 4 * target.lanes // padded.dtype.itemsize
        lanes = min(widest, floor_power_of_two(int(lengths.min())))
        stretches = np.stack([starts, (lengths - 1) // lanes, ends - lanes], axis=1)
        routine = BorderFill(
            lanes,
            bind(View.constant(stretches)),
            bind(View.constant(np.array([self.fill], padded.dtype)).broadcast_to((1,))),
            bind(padded.reshape((padded.size,))),
            len(stretches),
            int(lengths.sum()),
        )
        return Launch(routine, bind.views)


@dataclass(eq=False, repr=False)
class CheckRange(Operation):
    """Stops the call with the `fault` unless every index lies in [`lowest`, `length`)."""

    indices: View  # dense
    length: int
    fault: Fault
    lowest: int = 0

    has_epilogue = False

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        count, bind = self.indices.size, Binder()
        routine = RangeCheck(count, self.lowest, self.length, bind(self.indices.reshape((count,))))
        return Launch(routine, bind.views, self.fault)


@dataclass(eq=False, repr=False)
class ReduceRows(Operation):
    """One number for each row, which is the last axis."""

    reducer: Reducer
    operands: tuple[View, ...]  # the input, and any weights of the same shape
    keep_dims: bool  # the result has a last axis of one

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        *outer, length = self.operands[0].shape
        if not self.keep_dims:
            epilogue = epilogue.map(lambda view: view.split(len(outer) - 1, outer[-1]))
        merge, bind = AxisMerger.of([*self.operands, *epilogue.memories()], len(outer)), Binder()
        lanes = 1 if self.reducer.in_order else min(4 * target.lanes, floor_power_of_two(length))
        bound = tuple(bind(merge(operand)) for operand in self.operands)
        routine = RowReduction(
            (*merge.shape, length), lanes, self.reducer, bound, epilogue.map(merge).map(bind)
        )
        return Launch(routine, bind.views)


@dataclass(eq=False, repr=False)
class ReduceWindows(Operation):
    """One number for each channel of each window: [images, height, width, channels]."""

    reducer: Reducer
    window: Window
    padded: View  # dense, with the window's padding in memory
    weights: View | None = None  # constant: [tap row, tap column, channel]

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        window, padded, weights = self.window, self.padded, self.weights
        across, channels = window[1], padded.shape[3]
        has_few_channels = channels % target.lanes and channels < 2 * target.lanes
        if (
            has_few_channels
            and across.stride == 1
            and all(v.can_flatten for v in epilogue.memories())
        ):
            # Vectors would be part empty, so a whole row is taken as one pixel of many channels.
            window, epilogue = (window[0], replace(across, outputs=1)), epilogue.map(View.flatten)
            if weights and across.outputs > 1:
                weights = View.constant(np.tile(weights.values(), across.outputs))
        if window[1].outputs == 1:  # then neighbours in a column share their loads
            window, padded = window[::-1], padded.transpose(0, 2, 1, 3)
            epilogue = epilogue.map(lambda view: view.transpose(0, 2, 1, 3))
            weights = weights.transpose(1, 0, 2) if weights else None
        shape, bind = epilogue.stores[0][1].shape, Binder()
        *_, width, channels = shape
        lanes = min(target.lanes, floor_power_of_two(channels))
        totals = 10 if target.registers == 16 else 16
        most_vectors = 2 if width > 1 else 4
        # Overlapping tiles repeat work, so take the sizes that overlap least.
        vectors = min(
            (v for v in (4, 2, 1) if v <= most_vectors and v * lanes <= channels),
            key=lambda v: ceil_div(channels, v * lanes) * (v + 0.2),
        )
        most_pixels = min(width, totals // vectors, 8)
        pixels = min(range(1, most_pixels + 1), key=lambda p: ceil_div(width, p) * (p + 1))
        routine = SlidingWindow(
            shape,
            window,
            self.reducer,
            lanes,
            vectors,
            pixels,
            bind(padded),
            bind(weights) if weights else None,
            epilogue.map(bind),
        )
        return Launch(routine, bind.views)
