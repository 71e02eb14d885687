"""Fills the padding around images, which must be done anew because the workspace is shared."""

from dataclasses import field

from pytflite.jit.codegen.ir import Function, Index
from pytflite.jit.codegen.routine import Argument, Routine
from pytflite.plain_data import plain_data


@plain_data()
class BorderFill(Routine):
    """One part is a stretch of memory. Those come from a table, so that layers share the code."""

    lanes: int  # no stretch is shorter
    stretches: Argument  # for each: its start, the vectors before its last, and where that starts
    fill: Argument
    padded: Argument
    count: int = field(repr=False)  # of stretches; these two are not built into the code
    elements: int = field(repr=False)

    @property
    def parts(self) -> int:
        return self.count

    @property
    def work(self) -> int:
        return self.elements // self.lanes

    def emit(self, f: Function, part: Index) -> None:
        start, vectors, last = (Index.of(self.stretches.load(f, [part, i])) for i in range(3))
        value, padded = self.fill.load(f, [0], self.lanes), self.padded.pointer(f)
        padded.store(last, value)
        with f.when(vectors.value.compare("ne", 0)):
            for vector in f.long_loop(vectors):
                padded.store(start + vector * self.lanes, value)
