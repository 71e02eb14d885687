"""Collects the stages of one native call, fusing them as they arrive.

A result is not stored until something asks for it in memory, and then in the layout asked for. An
elementwise step joins the epilogue of the stage that makes its operand, where it can.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate

import numpy as np

from pytflite.arrays import Shape
from pytflite.format.records import ABSENT
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.formula import Formula
from pytflite.jit.codegen.ir import DType
from pytflite.jit.codegen.target import Target
from pytflite.jit.plan.elementwise import Read
from pytflite.jit.plan.launch import Launch, Operation
from pytflite.jit.plan.lazy_array import LazyArray, OpenStage, Padding, Rearranged
from pytflite.jit.plan.lifetimes import carry_in_place, drop_final_copies
from pytflite.jit.plan.program import DerivedBuffer, TensorBuffer
from pytflite.jit.plan.recipes import Recipe
from pytflite.jit.plan.views import Block, View, dense_strides, memory_type
from pytflite.runtime.context import Place
from pytflite.runtime.tensor import Storage, Tensor

# LLVM's time grows faster than a routine does, so these bound every routine.
_LONGEST_EPILOGUE = 24
_MOST_STORES = 8  # after that a value is stored once, and copied from there


class Builder:
    """What lowering writes to. It collects the stages of one native call, in running order.

    `builder[tensor]` is a tensor's value, and lowering a node sets that of each of its outputs.
    `finish` comes last, and drops the stages whose results nothing stores.
    """

    def __init__(self, target: Target, subgraph: int) -> None:
        self.target = target
        self.subgraph = subgraph
        self.stages: list[OpenStage] = []
        self.results: dict[Tensor, LazyArray] = {}
        self.inlined: list[Place] = []  # the nodes of callees that have been lowered
        self.rectified: set[Tensor] = set()  # the results in which a ReLU has left zeros
        self._inputs: dict[Tensor, LazyArray] = {}

    def __getitem__(self, tensor: Tensor) -> LazyArray:
        if tensor in self.results:
            return self.results[tensor]
        if tensor.storage is Storage.STATE:  # a later node may change it
            return self.snapshot(self.memory_of(tensor))
        if tensor not in self._inputs:
            self._inputs[tensor] = LazyArray.at(self.memory_of(tensor))
        return self._inputs[tensor]

    def __setitem__(self, tensor: Tensor, array: LazyArray) -> None:
        array = self.reshape(array, tensor.shape)
        assert array.dtype == memory_type(tensor.dtype)
        self.results[tensor] = array

    @contextmanager
    def inside(self, subgraph: int) -> Iterator[None]:
        """Lower the nodes of a callee, whose tensors are forgotten afterwards."""
        outer = self.subgraph, self.results
        self.subgraph, self.results = subgraph, {}
        try:
            yield
        finally:
            self.subgraph, self.results = outer

    def produce(self, shape: Shape, dtype: DType, operation: Operation) -> LazyArray:
        """Add a stage, and return its result. It runs after all that writes the views it reads."""
        self.stages.append(OpenStage(len(self.stages), shape, operation))
        return LazyArray(shape, dtype, self.stages[-1])

    def perform(self, operation: Operation, *writes: View) -> None:
        """Add a stage that has no epilogue, and stores to `writes` by itself."""
        for view in writes:
            view.block.written_at = len(self.stages)
        self.stages.append(OpenStage(len(self.stages), (), operation))

    def apply(
        self,
        step: Formula,
        *operands: LazyArray,
        table: View | None = None,
        dtype: DType | None = None,
    ) -> LazyArray:
        """An elementwise step over operands that broadcast. It may read at will from a `table`.

        Its result is converted to `dtype`, or to the first operand's type. So the next step gets
        the same values whether it is fused with this one or reads them from memory.
        """
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        repeated, *others = operands
        if repeated.regrouped and not table and all(math.prod(x.shape) == 1 for x in others):
            view = repeated.regrouped  # an element that it repeats is computed once
            others = [self.reshape(other, ()) for other in others]
            once = self.apply(step, LazyArray.at(view.unrepeated()), *others, dtype=dtype)
            return LazyArray.regroup(self.view(once).broadcast_to(view.shape), shape)
        is_table_ready = table is None or table.block.written_at < 0
        follows_axes = table is not None and bool(table.shape)
        if is_table_ready and not follows_axes and (found := self._bases(operands, shape)):
            bases, how = found
            base = self.apply(step, *bases, table=table, dtype=dtype)
            result = LazyArray.regroup(self.view(base).restride(how.shape, how.strides), shape)
            return replace(result, rearranged=how._replace(base=base))
        stage, streamed = self._stage_to_join(operands, shape) if is_table_ready else None, None
        if stage is None:  # a new stage reads the largest operand, and the step joins that
            views = {operand: self.view(operand) for operand in operands}
            streamed = max(views, key=lambda x: (views[x].size, views[x].is_strided))
            stage = self._read(views[streamed].broadcast_to(shape))
        references: list[int | View] = []
        for array in operands:
            if array is streamed:
                references.append(0)
            elif array.stage is stage:
                references.append(array.number)
            else:
                references.append(self.view(array).broadcast_to(shape))
        if table:
            references.append(table.broadcast_to(shape))
        dtype = dtype or operands[0].dtype
        stage.epilogue.steps.append(
            (replace(step, takes_table=bool(table), result=dtype), references)
        )
        return LazyArray(shape, dtype, stage, len(stage.epilogue.steps))

    def pad(self, array: LazyArray, widths: Sequence[tuple[int, int]], value: float) -> LazyArray:
        """As NumPy's pad, but nothing is written until the result is asked for in memory."""
        shape = tuple(size + sum(pair) for size, pair in zip(array.shape, widths, strict=True))
        return LazyArray(shape, array.dtype, padding=Padding(array, widths, value))

    def store(self, array: LazyArray, destination: View) -> None:
        """Write an array as early as can be, converting it to the destination's type."""
        how = array.rearranged if array.shape == destination.shape else None
        if how and (lined_up := how.lined_up(destination)):
            array, destination = how.base, lined_up
        stage = array.stage
        if stage and array.shape == destination.shape and stage.destinations < _MOST_STORES:
            stage.destinations += 1
            self._add_store(stage, array.number, destination)
        elif array.regrouped and array.shape == destination.shape and destination.is_dense:
            self.copy(array.regrouped, destination.reshape(array.regrouped.shape))
        else:
            self.copy(self.view(array), destination)

    def copy(self, source: View, destination: View) -> None:
        """Copy now, after every stage so far."""
        self._add_store(self._read(source.broadcast_to(destination.shape)), 0, destination)

    def snapshot(self, source: View) -> LazyArray:
        """What memory holds now, whatever is written there later."""
        return LazyArray(source.shape, source.dtype, self._read(source))

    def view(self, array: LazyArray) -> View:
        """The array in memory, with any strides."""
        if array.view is None and array.padding:
            array.view = self._make_padded(array.shape, array.padding)
        if array.view is None:
            view = View.empty(array.shape, array.dtype)
            if array.stage:
                self._add_store(array.stage, array.number, view)
            else:
                self.store(array, view)
            array.view = view
        return array.view

    def dense(self, array: LazyArray) -> View:
        """The array in memory, in row-major order with no gaps."""
        if not (view := self.view(array)).is_dense:
            array.view = View.empty(array.shape, array.dtype)
            self.copy(view, array.view)
        return self.view(array)

    def reshape(self, array: LazyArray, shape: Shape) -> LazyArray:
        if array.shape == shape:
            return array
        result = LazyArray.regroup(array.regrouped or self.view(array), shape)
        result.rearranged = Rearranged.of(array, shape, dense_strides(shape))
        return result

    def pick(self, array: LazyArray, shape: Shape, strides: Shape, offset: int) -> LazyArray:
        """What a strided view of the array would show, if the array were dense."""
        picked = (array.regrouped or self.view(array)).pick(shape, strides, offset)
        picked = picked or self.dense(array).restride(shape, strides, offset)
        result = LazyArray.regroup(picked, shape)
        result.rearranged = None if offset else Rearranged.of(array, shape, strides)
        return result

    def finish(self, needed: Iterable[Tensor]) -> list[Launch]:
        """The launches that leave the `needed` results in their tensors."""
        needed = list(needed)
        for tensor in needed:
            self._store_in_tensor(tensor)
        launches = carry_in_place(self._copy_overwritten_inputs(needed) + self._launches())
        return drop_final_copies(launches, {TensorBuffer(self.subgraph, t.index) for t in needed})

    def memory_of(self, tensor: Tensor) -> View:
        return View.of(TensorBuffer(self.subgraph, tensor.index), tensor.data)

    def can_derive_from(self, tensor: Tensor) -> bool:
        """Whether it is a constant that the linker will find as it is now."""
        return tensor.is_constant and tensor.index != ABSENT and tensor not in self.results

    def derived(
        self, recipe: Recipe, tensors: Iterable[Tensor], shape: Shape, dtype: DType
    ) -> View:
        """What the recipe will make of these constants, when the program is linked."""
        view = View.empty(shape, dtype)
        sources = tuple(TensorBuffer(self.subgraph, tensor.index) for tensor in tensors)
        view.block.home = DerivedBuffer(recipe, sources, view.block.nbytes)
        return view

    def _launches(self) -> list[Launch]:
        """From the last stage back, leaving out each store to a temporary that nothing reads."""
        launches: list[Launch] = []
        read: set[Block] = set()
        for stage in reversed(self.stages):
            stage.epilogue.stores = [
                (number, view)
                for number, view in stage.epilogue.stores
                if view.block in read or not view.block.is_temporary
            ]
            if stage.epilogue.stores or not stage.operation.has_epilogue:
                epilogue = stage.epilogue.without_unused_steps()
                launches.append(stage.operation.launch(self.target, epilogue))
                read |= {view.block for view in launches[-1].views}
        return launches[::-1]

    def _stage_to_join(self, operands: Iterable[LazyArray], shape: Shape) -> OpenStage | None:
        """The stage that makes the last operand to be ready, if its epilogue can take a step."""
        stage = max(operands, key=lambda array: (array.ready_at, array.stage is not None)).stage
        if stage is None or stage.shape != shape or len(stage.epilogue.steps) >= _LONGEST_EPILOGUE:
            return None
        # A routine must not read what it writes.
        others = (array for array in operands if array.stage is not stage)
        return stage if all(array.ready_at < stage.position for array in others) else None

    def _bases(
        self, operands: Sequence[LazyArray], shape: Shape
    ) -> tuple[list[LazyArray], Rearranged] | None:
        """If the last operand to be ready is rearranged: all of them in its base's shape, and how.

        It is None unless a step on those would join the base's stage.
        """

        def readiness(array: LazyArray) -> tuple[float, bool]:
            return (
                (array.rearranged.base.ready_at, True)
                if array.rearranged
                else (array.ready_at, False)
            )

        last = max(operands, key=readiness)
        if (how := last.rearranged) is None or last.shape != shape:
            return None
        bases = []
        for array in operands:
            if array.shape == shape and array.rearranged and array.rearranged.is_like(how):
                bases.append(array.rearranged.base)
            elif lined_up := how.lined_up(self.view(array).broadcast_to(shape)):
                bases.append(LazyArray.at(lined_up))
            else:
                return None
        return (bases, how) if self._stage_to_join(bases, how.base.shape) else None

    def _read(self, source: View) -> OpenStage:
        self.produce(source.shape, source.dtype, Read(source))
        return self.stages[-1]

    def _make_padded(self, shape: Shape, padding: Padding) -> View:
        inside = whole = View.empty(shape, padding.source.dtype)
        fill = View.constant(np.array(padding.value, whole.dtype))
        for axis, (before, after) in enumerate(padding.widths):
            end = shape[axis] - after
            for edge in inside.slice(axis, 0, before), inside.slice(axis, end, after):
                if edge.size:
                    self.copy(fill, edge)
            inside = inside.slice(axis, before, end - before)
        self.store(padding.source, inside)
        return whole

    def _add_store(self, stage: OpenStage, number: int, destination: View) -> None:
        stage.epilogue.stores.append((number, destination))
        destination.block.written_at = max(destination.block.written_at, stage.position)

    def _store_in_tensor(self, tensor: Tensor) -> None:
        """If the result already fills a temporary, the tensor takes that one's place."""
        array = self.results[tensor]
        view = self.view(array) if array.padding else array.view
        if view and view.fills_block and view.block.is_temporary:
            view.block.home = TensorBuffer(self.subgraph, tensor.index)
        else:
            self.store(array, self.memory_of(tensor))

    def _copy_overwritten_inputs(self, needed: list[Tensor]) -> list[Launch]:
        """Launches that copy each input whose place in the arena a `needed` result takes over.

        The arena was planned for the nodes' own order, and fusion moves reads and writes.
        """
        spans = sorted((tensor.data.ctypes.data, tensor.nbytes) for tensor in needed)
        reach = list(accumulate((start + size for start, size in spans), max, initial=0))
        launches = []
        for tensor, array in self._inputs.items():
            if tensor.storage is Storage.ARENA:
                start = tensor.data.ctypes.data
                if reach[bisect_left(spans, (start + tensor.nbytes, 0))] > start:
                    view = self.view(array)
                    view.block.home = None  # so its readers now read a temporary
                    copy = Epilogue(stores=[(0, view)])
                    launches.append(Read(self.memory_of(tensor)).launch(self.target, copy))
        return launches
