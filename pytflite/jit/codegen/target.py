"""What planning and code generation need to know about a processor."""

from dataclasses import replace
from typing import NamedTuple

from pytflite.jit.codegen.ir import F32, F64, I8, I32, U8, DType, Value
from pytflite.plain_data import plain_data


class Dot(NamedTuple):
    """One step of a matrix product: each 32-bit lane gains the sum of `depth` products."""

    input: DType
    weight: DType
    depth: int
    intrinsic: str | None = None  # None where plain vector IR says it
    accumulates: bool = True  # or the products need a register and an addition of their own

    @property
    def total(self) -> DType:
        return self.input if self.input.kind == "f" else I32

    def __call__(self, sums: Value, inputs: Value, weights: Value) -> Value:
        if self.input.kind == "f":
            return inputs.apply("fmuladd", weights, sums)
        if self.intrinsic and self.accumulates:
            return sums.f.call(
                self.intrinsic.format(bits=32 * sums.lanes), sums, sums, inputs, weights
            )
        if self.intrinsic:
            return sums + sums.f.call(self.intrinsic, sums, inputs, weights)
        products = inputs.astype(I32) * weights.astype(I32)
        for i in range(self.depth):
            sums += products.shuffle(range(i, products.lanes, self.depth))
        return sums


FLOAT_DOT, DOUBLE_DOT = Dot(F32, F32, 1), Dot(F64, F64, 1)
# AVX2's product of bytes. Its sums have 16 bits and saturate, so it suits only small weights.
PAIR_DOT = Dot(U8, I8, 4, "x86.avx2.pmadd.ub.sw", accumulates=False)


@plain_data()
class Target:
    """A kind of processor: LLVM's features for it, its vector registers and its dot products."""

    name: str
    features: tuple[str, ...]
    lanes: int  # of 32 bits, in one register
    registers: int
    word_dot: Dot  # for 16-bit inputs, and weights that need more than 8 bits
    byte_dot: Dot | None = None

    @property
    def nibble_dot(self) -> Dot:
        """For weights of four bits."""
        return self.byte_dot or (PAIR_DOT if "avx2" in self.features else self.word_dot)

    def fitted(self, channels: int, dot: Dot) -> "Target":
        """With half the lanes for float64, or for very few channels if narrow vectors exist."""
        if dot.total == F64:
            return replace(self, lanes=self.lanes // 2)
        return replace(self, lanes=8) if self.lanes > 8 >= channels else self
