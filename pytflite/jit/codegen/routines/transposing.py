"""The elementwise loop for a source that runs along the last axis but one, as a transpose does."""

import math

from pytflite.jit.codegen.ir import Function, Index, Value
from pytflite.jit.codegen.routine import ceil_div, tile_start, unravel
from pytflite.jit.codegen.routines.elementwise import Elementwise
from pytflite.plain_data import plain_data

_LONGEST_RUN = 256  # columns, whose cache lines then last until the next rows need them


@plain_data()
class Transposing(Elementwise):
    """Loads a tile of `rows` by `lanes` a column at a time, and turns it over in registers."""

    rows: int

    @property
    def run(self) -> int:
        return ceil_div(self.shape[-1], ceil_div(self.shape[-1], _LONGEST_RUN))

    @property
    def tiles(self) -> tuple[int, ...]:
        """One part is `rows` rows of one run."""
        *outer, height, length = self.shape
        return *outer, ceil_div(length, self.run), ceil_div(height, self.rows)

    @property
    def parts(self) -> int:
        return math.prod(self.tiles)

    def emit(self, f: Function, part: Index) -> None:
        (*_, height, length), lanes, source = self.shape, self.lanes, self.source
        *at, run, band = unravel(part, self.tiles)
        top, start = tile_start(band, self.rows, height), tile_start(run, self.run, length)
        turned = f.stack(source.dtype, self.rows * lanes)
        for vector in f.long_loop(ceil_div(self.run, lanes)):
            left = start + tile_start(vector, lanes, self.run)
            tops = (source.at(f, [*at, top, left + lane]) for lane in range(lanes))
            columns = [column.load(0, self.rows) for column in tops]
            for number, vector_of_rows in enumerate(_transposed(columns)):
                turned.store(number * self.rows, vector_of_rows)
            for row in f.loop(self.rows):
                self.epilogue.emit(turned.reload(row * lanes, lanes), [*at, top + row, left])


def _transposed(columns: list[Value]) -> list[Value]:
    """The same elements row by row. Each round interleaves the first half with the second."""
    half, length = len(columns) // 2, columns[0].lanes
    order = [lane // 2 + lane % 2 * length for lane in range(2 * length)]
    for _ in range(half.bit_length()):
        pairs = zip(columns[:half], columns[half:], strict=True)
        columns = [a.shuffle(order[at : at + length], b) for a, b in pairs for at in (0, length)]
    return columns
