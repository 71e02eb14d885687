"""What the emitters need to know about a processor."""

import functools
import os
from dataclasses import dataclass, replace
from typing import NamedTuple

import llvmlite.binding as llvm
import numpy as np

from pytflite.errors import BadValueError
from pytflite.jit.codegen.ir import F32, I8, I16, I32, U8, DType, Value

TARGET_VARIABLE = "PYTFLITE_TARGET"


class Dot(NamedTuple):
    """One step of a matrix product: each 32-bit lane gains the sum of `depth` products."""

    input: DType
    weight: DType
    depth: int
    intrinsic: str | None = None  # None where plain vector IR says it
    accumulates: bool = True  # or the products need a register and an addition of their own

    @property
    def total(self) -> DType:
        return F32 if self.input == F32 else I32

    def __call__(self, sums: Value, inputs: Value, weights: Value) -> Value:
        if self.input == F32:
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


FLOAT_DOT = Dot(F32, F32, 1)


@dataclass(frozen=True, repr=False)
class Target:
    name: str
    features: tuple[str, ...]
    lanes: int  # of 32 bits, in one register
    registers: int
    word_dot: Dot  # for 16-bit inputs, and weights that need more than 8 bits
    byte_dot: Dot | None = None

    def __repr__(self) -> str:
        return self.name

    def fitted(self, channels: int) -> "Target":
        """With half-width vectors for very few channels, where the processor has them."""
        return replace(self, lanes=8) if self.lanes > 8 >= channels else self


_AVX2 = ("avx2", "fma")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vnni")

# The best first. AVX2 has a byte product too, but it saturates and so is not exact.
TARGETS = {
    target.name: target
    for target in (
        Target(
            "avx512vnni",
            _AVX512,
            lanes=16,
            registers=32,
            word_dot=Dot(I16, I16, 2, "x86.avx512.vpdpwssd.{bits}"),
            byte_dot=Dot(U8, I8, 4, "x86.avx512.vpdpbusd.{bits}"),
        ),
        Target(
            "avxvnni",
            (*_AVX2, "avxvnni"),
            lanes=8,
            registers=16,
            word_dot=Dot(I16, I16, 2, "x86.avx512.vpdpwssd.{bits}"),
            byte_dot=Dot(U8, I8, 4, "x86.avx512.vpdpbusd.{bits}"),
        ),
        Target(
            "avx2",
            _AVX2,
            lanes=8,
            registers=16,
            word_dot=Dot(I16, I16, 2, "x86.avx2.pmadd.wd", accumulates=False),
        ),
        Target(
            "neon-dot",
            ("neon", "dotprod"),
            lanes=4,
            registers=32,
            word_dot=Dot(I16, I16, 1),
            byte_dot=Dot(I8, I8, 4, "aarch64.neon.sdot.v4i32.v16i8"),
        ),
        Target("neon", ("neon",), lanes=4, registers=32, word_dot=Dot(I16, I16, 1)),
        Target("portable", (), lanes=4, registers=16, word_dot=Dot(I16, I16, 1, accumulates=False)),
    )
}


def _host_features() -> set[str]:
    triple = llvm.get_process_triple()
    if triple.startswith("x86_64"):
        return {name for name, enabled in llvm.get_host_cpu_features().items() if enabled}
    if triple.startswith(("aarch64", "arm64")):  # where LLVM does not look for the dot product
        simd = np.show_config("dicts")["SIMD Extensions"]
        found = {*simd.get("baseline", ()), *simd.get("found", ())}
        return {"neon", "dotprod"} if "ASIMDDP" in found else {"neon"}
    return set()


@functools.cache
def available_targets() -> list[str]:
    present = _host_features()
    return [name for name, target in TARGETS.items() if present.issuperset(target.features)]


def choose_target() -> Target:
    """The best target that this processor runs, unless the environment names one."""
    available = available_targets()
    name = os.environ.get(TARGET_VARIABLE) or available[0]
    if name not in available:
        raise BadValueError(
            f"{TARGET_VARIABLE} is {name!r}, and this processor runs {', '.join(available)}"
        )
    return TARGETS[name]
