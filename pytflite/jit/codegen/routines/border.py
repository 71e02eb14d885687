"""Fills the padding around images, which must be done anew because the workspace is shared."""

from dataclasses import dataclass

from pytflite.jit.codegen.ir import Function, Index, Position
from pytflite.jit.codegen.routine import (
    Argument,
    Binder,
    Launch,
    Routine,
    floor_power,
    tile_start,
    tiles,
)
from pytflite.jit.native.targets import Target
from pytflite.jit.plan.views import View


@dataclass(frozen=True)
class Border(Routine):
    """In memory, padding is a lead, a gap between each two rows, and a trail."""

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
            lanes = min(self.lanes, floor_power(count))
            value = f.constant(self.fill, self.padded.dtype, lanes)
            for vector in f.loop(tiles(count, lanes)):
                self.padded.pointer(f).store(start + tile_start(vector, lanes, count), value)


def border(target: Target, padded: View, inside: View, fill: float) -> Launch:
    """`padded` is dense, [images, height, width, channels], and `inside` is its middle."""
    images, rows, width, channels = inside.shape
    image_stride, row_stride, *_ = padded.strides
    lead, gap, bind = inside.offset, row_stride - width * channels, Binder()
    trail = image_stride - lead - rows * row_stride + gap
    lanes = 4 * target.lanes // padded.dtype.itemsize
    routine = Border(images, rows, row_stride, lead, gap, trail, lanes, fill, bind(padded))
    return Launch(routine, bind.views)
