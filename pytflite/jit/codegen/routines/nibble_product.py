"""The matrix product for weights of four bits, which are widened only in registers."""

import math

from pytflite.jit.codegen.ir import F32, I8, I16, I32, U16, Function, Position, Value
from pytflite.jit.codegen.routine import Argument
from pytflite.jit.codegen.routines.product import MatrixProduct
from pytflite.jit.codegen.target import PAIR_DOT
from pytflite.jit.codegen.vector.real import widen_half
from pytflite.plain_data import plain_data

_STEPS_IN_16_BITS = 8  # each adds two products of at most 255 * 8


@plain_data()
class NibbleProduct(MatrixProduct):
    """Each tap is a stretch of the row whose sums are exact. Any `scales` then make them real.

    `weights` has an entry for each two steps, as `PackedNibbles` lays them out.
    """

    scales: Argument | None  # as uint16: [block, tap, channel]
    in_bfloat16: bool  # or else the scales are float16

    def sums(
        self,
        f: Function,
        pixels: list[list[Position]],
        group: list[Position],
        block: Position,
        vectors: int,
    ) -> list[Value]:
        count, length = len(pixels) * vectors, math.gcd(self.steps, _STEPS_IN_16_BITS)
        totals = [f.constant(0, F32 if self.scales else I32, self.lanes)] * count
        for tap in f.loop(self.taps[1], totals):
            sums = [f.constant(0, I32, self.lanes)] * count
            for stretch in f.loop(self.steps // length, sums):
                self._add_steps(
                    sums, pixels, [*group, block, tap], stretch * (length // 2), length // 2
                )
            for i, exact in enumerate(sums):
                if self.scales:
                    bits = self.scales.load(f, [block, tap, i % vectors * self.lanes], self.lanes)
                    scale = (
                        (bits.astype(I32) << 16).view(F32) if self.in_bfloat16 else widen_half(bits)
                    )
                    totals[i] = exact.astype(F32).apply("fmuladd", scale, totals[i])
                else:
                    totals[i] += exact
        return totals

    def _add_steps(
        self,
        sums: list[Value],
        pixels: list[list[Position]],
        at: list[Position],
        first: Position,
        pairs: int,
    ) -> None:
        f, dot, vectors = sums[0].f, self.dot, len(sums) // len(pixels)
        *group, _, tap = at
        span, is_narrow = self.lanes * dot.depth, dot == PAIR_DOT
        running = [f.constant(0, I16, 2 * self.lanes)] * len(sums) if is_narrow else sums
        for pair in f.loop(pairs, running):
            self.prefetch(f, [*at, first + pair], vectors)
            for half in (0, 1):
                place = [*group, 0, tap, ((first + pair) * 2 + half) * dot.depth]
                for p, v in self.order(len(pixels), vectors):
                    both = self.weights.load(f, [*at, first + pair, v * span], span)
                    weights = ((both.view(U16) >> 4 * half).view(I8) & 15) - 8
                    inputs, i = (
                        self.broadcast(self.input.at(f, [*pixels[p], *place])),
                        p * vectors + v,
                    )
                    running[i] = dot(running[i], inputs, weights.astype(dot.weight))
        if is_narrow:
            for i, halves in enumerate(running):
                sums[i] += f.call("x86.avx2.pmadd.wd", sums[i], halves, halves.like(1))
