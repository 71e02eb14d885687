"""Looks for an index that is out of range, before any stage uses it as an offset."""

from pytflite.jit.codegen.ir import I64, U64, Function, Index
from pytflite.jit.codegen.routine import Argument, Routine, report_fault
from pytflite.plain_data import plain_data


@plain_data()
class RangeCheck(Routine):
    """Reports the first of `count` indices that does not lie in [`lowest`, `length`)."""

    count: int
    lowest: int
    length: int
    indices: Argument  # with one axis

    @property
    def parts(self) -> int:
        return 1  # so that which index is reported does not depend on the threads

    @property
    def work(self) -> int:
        return self.count

    def emit(self, f: Function, part: Index) -> None:
        for from_end in f.loop(self.count):  # the last report stands
            index = self.indices.load(f, [from_end * -1 + (self.count - 1)]).astype(I64)
            with f.when((index - self.lowest).astype(U64).compare("ge", self.length - self.lowest)):
                report_fault(index)
