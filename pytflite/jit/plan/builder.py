"""Collects the stages of one native call, fusing them as they arrive.

A result is not stored until something asks for it in memory, and then in the layout asked for. An
elementwise step joins the epilogue of the stage that makes its operand, where it can.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Shape
from pytflite.jit.codegen.epilogue import Epilogue, Formula
from pytflite.jit.codegen.ir import DType
from pytflite.jit.codegen.routine import Launch
from pytflite.jit.codegen.routines.elementwise import elementwise
from pytflite.jit.native.targets import Target
from pytflite.jit.plan.views import View, memory_type
from pytflite.runtime.tensor import Storage, Tensor

_LONGEST_EPILOGUE = 24

# Given the finished epilogue, in the shape of the stage's result, make the stage's launches.
Finish = Callable[[Epilogue[View]], Iterable[Launch]]


@dataclass(eq=False)
class Stage:
    position: int
    shape: Shape
    finish: Finish
    epilogue: Epilogue[View] = field(default_factory=Epilogue)
    has_epilogue: bool = True


@dataclass(eq=False)
class Item:
    """An array in the program: in a stage's registers, in memory, in both, or not yet made."""

    shape: Shape
    dtype: DType
    stage: Stage | None = None
    number: int = 0  # among the values of that stage's epilogue
    view: View | None = None
    padding: "Padding | None" = None

    @classmethod
    def at(cls, view: View) -> "Item":
        return cls(view.shape, view.dtype, view=view)

    @classmethod
    def constant(cls, values: ArrayLike, dtype: DType | None = None) -> "Item":
        array = np.asarray(values)
        return cls.at(View.fixed(array.astype(dtype or array.dtype)))

    @property
    def ready_at(self) -> float:
        if self.stage:
            return self.stage.position
        return self.view.block.written_at if self.view else math.inf


class Padding(NamedTuple):
    """How an item is to be made by padding another. A convolution can do without making it."""

    source: Item
    widths: Sequence[tuple[int, int]]
    value: float


class Program:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.stages: list[Stage] = []
        self.results: dict[Tensor, Item] = {}
        self._inputs: dict[Tensor, Item] = {}

    def __getitem__(self, tensor: Tensor) -> Item:
        if tensor in self.results:
            return self.results[tensor]
        if tensor not in self._inputs:
            self._inputs[tensor] = Item.at(View.of(tensor.data))
        return self._inputs[tensor]

    def __setitem__(self, tensor: Tensor, item: Item) -> None:
        item = self.reshape(item, tensor.shape)
        assert item.dtype == memory_type(tensor.dtype)
        self.results[tensor] = item

    def produce(self, shape: Shape, dtype: DType, finish: Finish) -> Item:
        """Add a stage. Whatever it reads must have been asked for already."""
        self.stages.append(Stage(len(self.stages), shape, finish))
        return Item(shape, dtype, self.stages[-1])

    def launch(self, launch: Launch, *writes: View) -> None:
        """Add a routine that does its own storing."""
        for view in writes:
            view.block.written_at = len(self.stages)
        self.stages.append(Stage(len(self.stages), (), lambda _: [launch], has_epilogue=False))

    def apply(
        self, step: Formula, *operands: Item, table: View | None = None, dtype: DType | None = None
    ) -> Item:
        """An elementwise step over operands that broadcast. It may read at will from a `table`."""
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        is_table_fixed = table is None or table.block.written_at < 0
        stage, latest = self._host(operands, shape) if is_table_fixed else None, None
        if stage is None:
            for operand in operands:
                self.view(operand)
            latest = max(operands, key=lambda operand: math.prod(operand.shape))
            stage = self._read(self.view(latest).broadcast_to(shape))
        references: list[int | View] = [
            0
            if item is latest
            else item.number
            if item.stage is stage
            else self.view(item).broadcast_to(shape)
            for item in operands
        ]
        if table:
            references.append(table.broadcast_to(shape))
            step = replace(step, takes_table=True)
        stage.epilogue.steps.append((step, references))
        return Item(shape, dtype or operands[0].dtype, stage, len(stage.epilogue.steps))

    def pad(self, item: Item, widths: Sequence[tuple[int, int]], value: float) -> Item:
        shape = tuple(size + sum(pair) for size, pair in zip(item.shape, widths, strict=True))
        return Item(shape, item.dtype, padding=Padding(item, widths, value))

    def store(self, item: Item, destination: View) -> None:
        """Write an item as early as can be, converting it to the destination's type."""
        if item.stage and item.shape == destination.shape:
            self._add_store(item.stage, item.number, destination)
        else:
            self.copy(self.view(item), destination)

    def copy(self, source: View, destination: View) -> None:
        """Copy now, after every stage so far."""
        self._add_store(self._read(source.broadcast_to(destination.shape)), 0, destination)

    def snapshot(self, source: View) -> Item:
        """What memory holds now, whatever is written there later."""
        return Item(source.shape, source.dtype, self._read(source))

    def view(self, item: Item) -> View:
        """The item in memory, with any strides."""
        if item.view is None and item.padding:
            item.view = self._make_padded(item.shape, item.padding)
        if item.view is None:
            view = View.empty(item.shape, item.dtype)
            self.store(item, view)
            item.view = view
        return item.view

    def dense(self, item: Item) -> View:
        if not (view := self.view(item)).is_dense:
            item.view = View.empty(item.shape, item.dtype)
            self.copy(view, item.view)
        return self.view(item)

    def reshape(self, item: Item, shape: Shape) -> Item:
        return item if item.shape == shape else Item.at(self.dense(item).reshape(shape))

    def finish(self, needed: Iterable[Tensor]) -> list[Launch]:
        """The launches that leave the `needed` results in their tensors."""
        needed = list(needed)
        for tensor in needed:
            self._publish(tensor)
        launches = self._protect_inputs(needed)
        for stage in self.stages:
            if stage.epilogue.stores or not stage.has_epilogue:
                launches += stage.finish(stage.epilogue)
        return launches

    def _host(self, operands: Iterable[Item], shape: Shape) -> Stage | None:
        """The stage that makes the last operand to be ready, if its epilogue can take a step."""
        stage = max(operands, key=lambda item: (item.ready_at, item.stage is not None)).stage
        if stage is None or stage.shape != shape or len(stage.epilogue.steps) >= _LONGEST_EPILOGUE:
            return None
        # A routine must not read what it writes.
        others = (item for item in operands if item.stage is not stage)
        return stage if all(item.ready_at < stage.position for item in others) else None

    def _read(self, source: View) -> Stage:
        read = partial(elementwise, self.target, source)
        self.produce(source.shape, source.dtype, lambda epilogue: [read(epilogue)])
        return self.stages[-1]

    def _make_padded(self, shape: Shape, padding: Padding) -> View:
        inside = whole = View.empty(shape, padding.source.dtype)
        fill = View.fixed(np.array(padding.value, whole.dtype))
        for axis, (before, after) in enumerate(padding.widths):
            end = shape[axis] - after
            for edge in inside.slice(axis, 0, before), inside.slice(axis, end, after):
                if edge.size:
                    self.copy(fill, edge)
            inside = inside.slice(axis, before, end - before)
        self.store(padding.source, inside)
        return whole

    def _add_store(self, stage: Stage, number: int, destination: View) -> None:
        stage.epilogue.stores.append((number, destination))
        destination.block.written_at = max(destination.block.written_at, stage.position)

    def _publish(self, tensor: Tensor) -> None:
        item = self.results[tensor]
        view = self.view(item) if item.padding else item.view
        fills_block = view and view.is_dense and view.block.nbytes == tensor.nbytes
        if view and fills_block and view.block.array is None:
            view.block.array = tensor.data
        else:
            self.store(item, View.of(tensor.data))

    def _protect_inputs(self, needed: list[Tensor]) -> list[Launch]:
        """Fusion moves reads and writes, so first copy any input that a result overwrites."""
        starts = np.array([tensor.data.ctypes.data for tensor in needed], np.uint64)
        ends = starts + np.array([tensor.nbytes for tensor in needed], np.uint64)
        launches = []
        for tensor, item in self._inputs.items():
            if tensor.storage is Storage.ARENA:
                start = tensor.data.ctypes.data
                if np.any((starts < start + tensor.nbytes) & (start < ends)):
                    view = self.view(item)
                    view.block.array = None
                    copy = Epilogue(stores=[(0, view)])
                    launches.append(elementwise(self.target, View.of(tensor.data), copy))
        return launches
