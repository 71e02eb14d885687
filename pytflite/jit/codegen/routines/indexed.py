"""Elementwise loops that read or write at positions which come from data."""

from pytflite.jit.codegen.ir import Function, Index, Position, concatenate
from pytflite.jit.codegen.routine import Argument
from pytflite.jit.codegen.routines.elementwise import Elementwise
from pytflite.plain_data import plain_data


@plain_data()
class Indexed(Elementwise):
    """Each of the `indices`, times its stride, is added to a position. None is checked here."""

    indices: tuple[tuple[Argument, int], ...]

    def displacement(self, f: Function, at: list[Position]) -> Position:
        terms = (Index.of(index.load(f, at)) * stride for index, stride in self.indices)
        return sum(terms, start=0)


@plain_data()
class Gather(Indexed):
    """The indices move what is read."""

    def emit_vector(self, f: Function, at: list[Position]) -> None:
        if any(index.strides[-1] for index, _ in self.indices):
            places, lanes = [[*at[:-1], at[-1] + lane] for lane in range(self.lanes)], 1
        else:
            places, lanes = [at], self.lanes
        source = self.source
        pieces = [
            source.pointer(f).load(
                self.displacement(f, place) + source.offset(place), lanes, source.strides[-1]
            )
            for place in places
        ]
        self.epilogue.emit(concatenate(pieces), at)


@plain_data()
class Scatter(Indexed):
    """The indices move the one store. They do not change along the last axis."""

    def emit_vector(self, f: Function, at: list[Position]) -> None:
        ((_, destination),) = self.epilogue.stores
        place = self.displacement(f, at) + destination.offset(at)
        vector = self.source.load(f, at, self.lanes)
        destination.pointer(f).store(place, vector, destination.strides[-1])
