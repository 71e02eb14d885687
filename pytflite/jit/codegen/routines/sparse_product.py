"""The matrix product for float inputs that a ReLU has left full of zeros.

Neighbouring pixels tend to have their zeros in the same channels, so a tile leaves out each step in
which all of its inputs are zero. The other steps keep their order. With finite weights, the sums
are therefore those of the full product.
"""

from functools import reduce

from pytflite.jit.codegen.ir import I32, U64, Function, Index, Pointer, Position, Value, concatenate
from pytflite.jit.codegen.routine import ceil_div, power_of_two_pieces
from pytflite.jit.codegen.routines.product import MatrixProduct
from pytflite.plain_data import plain_data

_STEPS_IN_A_MASK = 64
MOST_STEPS = 128 * _STEPS_IN_A_MASK  # the masks are on the stack


@plain_data()
class SparseProduct(MatrixProduct):
    """It has one tap. A tile has a mask for each 64 steps, whose bits are those that it takes."""

    def begin_tile(self, f: Function, pixels: list[list[Position]], group: list[Position]) -> None:
        def mask(first: Position, count: int) -> Value:
            bits = f.constant(0, U64)
            for start, length in power_of_two_pieces(count):
                lanes = min(length, self.lanes)
                steps = [first + start + lane for lane in range(0, length, lanes)]
                vectors = [self._any_bits(f, pixels, group, step, lanes) for step in steps]
                bits |= concatenate(vectors).compare("ne", 0).as_bits() << start
            return bits

        full, rest = divmod(self.steps, _STEPS_IN_A_MASK)
        for number in f.loop(full):
            self._masks(f).store(number, mask(number * _STEPS_IN_A_MASK, _STEPS_IN_A_MASK))
        if rest:
            self._masks(f).store(full, mask(full * _STEPS_IN_A_MASK, rest))

    def sums(
        self,
        f: Function,
        pixels: list[list[Position]],
        group: list[Position],
        block: Position,
        vectors: int,
    ) -> list[Value]:
        sums = [f.constant(0, self.dot.total, self.lanes)] * (len(pixels) * vectors)
        for number in f.loop(ceil_div(self.steps, _STEPS_IN_A_MASK), sums):
            first = number * _STEPS_IN_A_MASK
            weights = self.weights.pinned(f, [*group, block, 0, first, 0])
            for bit in map(Index.of, f.set_bits(self._masks(f).reload(number), sums)):
                # Unpinned, LLVM loads all of a step's inputs at once, and spills the sums.
                rows = [self.input.pinned(f, [*at, *group, 0, 0, first + bit]) for at in pixels]
                of_step = weights.moved(bit * self.width)
                for p, v in self.order(len(pixels), vectors):
                    vector, i = of_step.load(v * self.lanes, self.lanes), p * vectors + v
                    sums[i] = self.dot(sums[i], self.broadcast(rows[p]), vector)
        return sums

    def _masks(self, f: Function) -> Pointer:
        return f.stack(U64, ceil_div(self.steps, _STEPS_IN_A_MASK))

    def _any_bits(
        self,
        f: Function,
        pixels: list[list[Position]],
        group: list[Position],
        step: Position,
        lanes: int,
    ) -> Value:
        starts = (self.input.at(f, [*at, *group, 0, 0, step]) for at in pixels)
        return reduce(Value.__or__, (start.view(I32).load(0, lanes) for start in starts))
