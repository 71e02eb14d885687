"""Fills the padding around images, which must be done anew because the workspace is shared."""

from pytflite.jit.codegen.ir import Function, Index, Position
from pytflite.jit.codegen.routine import (
    Argument,
    Routine,
    ceil_div,
    floor_power_of_two,
    tile_start,
)
from pytflite.plain_data import plain_data


@plain_data()
class BorderFill(Routine):
    """An image's padding is `lead` elements, a `gap` between each two rows, and a `trail`."""

    images: int
    rows: int
    row_stride: int
    lead: int
    gap: int
    trail: int
    lanes: int
    fill: float
    padded: Argument

    @property
    def parts(self) -> int:
        return self.images

    @property
    def work(self) -> int:
        return self.images * (self.lead + self.rows * self.gap + self.trail) // self.lanes

    def emit(self, f: Function, part: Index) -> None:
        start = part * self.padded.strides[0]
        first_gap = start + self.lead + self.row_stride + -self.gap
        self._fill(f, start, self.lead)
        for row in f.loop(self.rows - 1 if self.gap else 0):
            self._fill(f, first_gap + row * self.row_stride, self.gap)
        self._fill(f, first_gap + (self.rows - 1) * self.row_stride, self.trail)

    def _fill(self, f: Function, start: Position, count: int) -> None:
        if count:
            lanes = min(self.lanes, floor_power_of_two(count))
            value = f.constant(self.fill, self.padded.dtype, lanes)
            for vector in f.loop(ceil_div(count, lanes)):
                self.padded.pointer(f).store(start + tile_start(vector, lanes, count), value)
