"""A small builder of LLVM IR text, whose values behave like short NumPy arrays."""

import functools
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

DType = np.dtype[Any]
BOOL, I8, I16, I32, I64 = (np.dtype(code) for code in ("?", "i1", "i2", "i4", "i8"))
U8, U16, U32, U64 = (np.dtype(code) for code in ("u1", "u2", "u4", "u8"))
F16, F32, F64 = (np.dtype(code) for code in ("f2", "f4", "f8"))


@functools.cache
def type_name(dtype: DType, lanes: int = 1) -> str:
    if dtype.kind == "f":
        element = {2: "half", 4: "float", 8: "double"}[dtype.itemsize]
    else:
        element = "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"
    return element if lanes == 1 else f"<{lanes} x {element}>"


@functools.lru_cache(maxsize=4096)
def _literal(number: float, sign: float, dtype: DType, lanes: int) -> str:
    """The `sign` keeps the cache from taking one zero for the other."""
    if dtype.kind == "f":
        text = "0x" + struct.pack(">d", float(dtype.type(number))).hex()
    else:
        half = 1 << (8 * dtype.itemsize - 1)
        text = str((int(number) + half) % (2 * half) - half)
    return text if lanes == 1 else f"splat ({type_name(dtype)} {text})"


class Function:
    """One function under construction. An instruction that was already made is not made again."""

    def __init__(self, register_lanes: int, features: Sequence[str] = ()) -> None:
        self.features = features  # the target's
        self.register_lanes = register_lanes  # of 32 bits, in one of the target's registers
        self.lines = ["entry:"]
        self.declarations: set[str] = set()
        self._block = "%entry"
        self._known: dict[str, str] = {}

    def pure(self, instruction: str) -> str:
        """Add an instruction whose result depends only on its operands, and return its name."""
        if (name := self._known.get(instruction)) is None:
            self._known[instruction] = name = f"%v{len(self.lines)}"
            self.lines.append(f"{name} = {instruction}")
        return name

    def value(self, instruction: str, dtype: DType, lanes: int) -> "Value":
        return Value(self, self.pure(instruction), dtype, lanes)

    def constant(self, number: float, dtype: DType, lanes: int = 1) -> "Value":
        return Value(self, _literal(number, math.copysign(1, number), dtype, lanes), dtype, lanes)

    def call(self, intrinsic: str, like: "Value", *arguments: "Value") -> "Value":
        """Call an LLVM intrinsic whose result has the type of `like`."""
        types = ", ".join(argument.type for argument in arguments)
        self.declarations.add(f"declare {like.type} @llvm.{intrinsic}({types})")
        listed = ", ".join(map(str, arguments))
        return self.value(f"call {like.type} @llvm.{intrinsic}({listed})", like.dtype, like.lanes)

    def loop(
        self, count: "Index | int", carry: list["Value"] | None = None, start: "Index | int" = 0
    ) -> Iterator["Index | int"]:
        """A loop from `start` up to `count`, which must run at least once.

        The body replaces the items of `carry` to hand them to the next pass and to what follows.
        """
        if isinstance(count, int) and isinstance(start, int) and count - start <= 1:
            yield from range(start, count)
            return
        carry = [] if carry is None else carry
        stop = self.scalar(count)
        with self._looping([self.scalar(start), *carry]) as (head, values):
            index, *carry[:] = values
            yield Index.of(index)
            values[:] = index + 1, *carry
        self.lines.append(f"br {values[0].compare('ne', stop)}, label {head}, label {head}.end")
        self._begin(f"{head}.end")

    def loop_while(self, carry: list["Value"], condition: Callable[[], "Value"]) -> Iterator[None]:
        """A loop that tests `condition` before each pass. `carry` is as for `loop`."""
        with self._looping(list(carry)) as (head, values):
            carry[:] = at_head = list(values)
            self.lines.append(f"br {condition()}, label {head}.body, label {head}.end")
            known = dict(self._known)
            self._begin(f"{head}.body")
            yield
            values[:] = carry
        self.lines.append(f"br label {head}")
        self._begin(f"{head}.end")
        self._known, carry[:] = known, at_head

    def set_bits(self, mask: "Value", carry: list["Value"]) -> Iterator["Value"]:
        """A loop over the positions of the ones in `mask`, from the lowest."""
        state = [mask, *carry]
        for _ in self.loop_while(state, lambda: state[0].compare("ne", 0)):
            left, *carry[:] = state
            yield left.count_zeros("cttz")
            state[:] = left & (left - 1), *carry
        carry[:] = state[1:]

    @contextmanager
    def _looping(self, initial: list["Value"]) -> Iterator[tuple[str, list["Value"]]]:
        """Begins a loop. Gives its label, and values that the body replaces for the next pass."""
        before, head = self._block, f"%loop{len(self.lines)}"
        self.lines.append(f"br label {head}")
        self._begin(head)
        first_line = len(self.lines)
        self.lines += [""] * len(initial)
        phis = [Value(self, f"%v{first_line + i}", v.dtype, v.lanes) for i, v in enumerate(initial)]
        final = list(phis)
        yield head, final
        for i, (phi, old, new) in enumerate(zip(phis, initial, final, strict=True)):
            sources = f"[{old.name}, {before}], [{new.name}, {self._block}]"
            self.lines[first_line + i] = f"{phi.name} = phi {phi.type} {sources}"

    def long_loop(self, count: "Index | int", start: "Index | int" = 0) -> Iterator["Index | int"]:
        """A loop with a long body, whose counter is hidden from LLVM behind an empty instruction.

        LLVM would spend a quarter of a compile on its addresses, and make them no faster.
        """
        for index in self.loop(count, start=start):
            if isinstance(index, Index):
                hide = f'call i64 asm "", "=r,0"({index.value}) nounwind memory(none)'
                yield Index.of(self.value(hide, I64, 1))
            else:
                yield index

    def stack(self, dtype: DType, count: int) -> "Pointer":
        """Working memory, which is the same for each call with these arguments. `reload` reads it.

        Keep it small: Windows wants a library call for a frame of 4 KiB.
        """
        name = f"%stack.{dtype}.{count}"
        line = f"\n{name} = alloca [{count} x {type_name(dtype)}], align 64"
        if line not in self.lines[0]:
            self.lines[0] += line
        return Pointer(self, name, dtype)

    def unrolled(self, count: int, by: int, carry: list["Value"]) -> Iterator["Index | int"]:
        """A loop of `count` passes whose body is written out `by` times."""
        for group in self.loop(count // by, carry):
            yield from (group * by + i for i in range(by))
        yield from range(count - count % by, count)

    @contextmanager
    def when(self, condition: "Value") -> Iterator[None]:
        label, known = f"%when{len(self.lines)}", dict(self._known)
        self.lines.append(f"br {condition}, label {label}, label {label}.end")
        self._begin(label)
        yield
        self.lines.append(f"br label {label}.end")
        self._begin(f"{label}.end")
        self._known = known

    def choose(
        self, condition: "Value", then: Callable[[], "Value"], otherwise: Callable[[], "Value"]
    ) -> "Value":
        """Computes only one of two values: the first if any lane of `condition` holds."""
        if condition.lanes > 1:
            name = f"vector.reduce.or.v{condition.lanes}i1"
            condition = self.call(name, condition.part(0, 1), condition)
        label, known, sources = f"%choose{len(self.lines)}", self._known, []
        self.lines.append(f"br {condition}, label {label}.0, label {label}.1")
        for side, compute in enumerate((then, otherwise)):
            self._known = dict(known)
            self._begin(f"{label}.{side}")
            value = compute()
            sources.append(f"[{value.name}, {self._block}]")
            self.lines.append(f"br label {label}.end")
        self._known = known
        self._begin(f"{label}.end")
        return self.value(f"phi {value.type} {', '.join(sources)}", value.dtype, value.lanes)

    def scalar(self, index: "Index | int") -> "Value":
        if isinstance(index, int):
            return self.constant(index, I64)
        parts = [term * factor if factor != 1 else term for term, factor in index.terms]
        total = sum(parts[1:], parts[0])
        return total + index.constant if index.constant else total

    def _begin(self, label: str) -> None:
        self.lines.append(f"{label[1:]}:")
        self._block = label


@dataclass(eq=False, repr=False, slots=True)
class Value:
    """A vector or, with one lane, a scalar. Integers wrap, and floats follow IEEE 754."""

    f: Function
    name: str
    dtype: DType
    lanes: int
    narrow: "Value | None" = None  # the same numbers in 16 bits, where that is cheaper to make
    wide: "Value | None" = None  # and in 32 bits, if it was made from those

    def __str__(self) -> str:
        return f"{type_name(self.dtype, self.lanes)} {self.name}"

    @property
    def type(self) -> str:
        return type_name(self.dtype, self.lanes)

    def like(self, other: "Value | float") -> "Value":
        """A number or a scalar, spread over as many lanes as this has."""
        if isinstance(other, Value):
            return other.splat(self.lanes) if other.lanes == 1 else other
        return self.f.constant(other, self.dtype, self.lanes)

    def _choose(self, signed: str, unsigned: str, floating: str) -> str:
        return {"i": signed, "f": floating}.get(self.dtype.kind, unsigned)

    def _binary(self, opcode: str, other: "Value | float") -> "Value":
        return self.f.value(f"{opcode} {self}, {self.like(other).name}", self.dtype, self.lanes)

    def __add__(self, other: "Value | float") -> "Value":
        return self._binary(self._choose("add", "add", "fadd"), other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._binary(self._choose("sub", "sub", "fsub"), other)

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __mul__(self, other: "Value | float") -> "Value":
        return self._binary(self._choose("mul", "mul", "fmul"), other)

    def __truediv__(self, other: "Value | float") -> "Value":
        """Integers round towards zero, as in C."""
        return self._binary(self._choose("sdiv", "udiv", "fdiv"), other)

    def __neg__(self) -> "Value":
        return self * -1

    def __and__(self, other: "Value | int") -> "Value":
        return self._binary("and", other)

    def __or__(self, other: "Value | int") -> "Value":
        return self._binary("or", other)

    def __xor__(self, other: "Value | int") -> "Value":
        return self._binary("xor", other)

    def __lshift__(self, other: "Value | int") -> "Value":
        return self._binary("shl", other)

    def __rshift__(self, other: "Value | int") -> "Value":
        return self._binary(self._choose("ashr", "lshr", ""), other)

    def compare(self, relation: str, other: "Value | float") -> "Value":
        """`relation` is lt, le, gt, ge, eq or ne. Of these only ne holds for a NaN."""
        if self.dtype.kind == "f":
            opcode = "fcmp une" if relation == "ne" else f"fcmp o{relation}"
        else:
            sign = "" if relation in ("eq", "ne") else self._choose("s", "u", "")
            opcode = f"icmp {sign}{relation}"
        return self.f.value(f"{opcode} {self}, {self.like(other).name}", BOOL, self.lanes)

    def where(self, chosen: "Value", otherwise: "Value") -> "Value":
        return self.f.value(f"select {self}, {chosen}, {otherwise}", chosen.dtype, chosen.lanes)

    def max(self, other: "Value | float") -> "Value":
        """`self` if either is NaN, as with C++'s std::max."""
        if self.dtype.kind in "iu":
            return self.apply(self._choose("smax", "umax", ""), other)
        return self.compare("lt", other).where(self.like(other), self)

    def min(self, other: "Value | float") -> "Value":
        if self.dtype.kind in "iu":
            return self.apply(self._choose("smin", "umin", ""), other)
        return self.compare("gt", other).where(self.like(other), self)

    def apply(self, intrinsic: str, *others: "Value | float") -> "Value":
        """One of LLVM's generic intrinsics, such as sqrt, fabs or fmuladd."""
        return self.f.call(f"{intrinsic}.{self._suffix}", self, self, *map(self.like, others))

    def count_zeros(self, end: Literal["ctlz", "cttz"]) -> "Value":
        """The leading or the trailing zero bits of a number that is not 0."""
        return self.f.call(f"{end}.{self._suffix}", self, self, self.f.constant(1, BOOL))

    @property
    def _suffix(self) -> str:
        element = f"{'f' if self.dtype.kind == 'f' else 'i'}{8 * self.dtype.itemsize}"
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def astype(self, dtype: DType) -> "Value":
        """A float must lie within the range of the integer type that it is turned into."""
        if self.narrow and dtype.itemsize <= 2:
            return self.narrow.astype(dtype)
        if self.wide and dtype.itemsize > 2:
            return self.wide.astype(dtype)
        if type_name(dtype) == type_name(self.dtype):
            return Value(self.f, self.name, dtype, self.lanes)
        widens = dtype.itemsize > self.dtype.itemsize or self.dtype == BOOL
        if dtype.kind == "f":
            opcode = self._choose("sitofp", "uitofp", "fpext" if widens else "fptrunc")
        elif self.dtype.kind == "f":
            opcode = "fptosi" if dtype.kind == "i" else "fptoui"
        else:
            opcode = self._choose("sext", "zext", "") if widens else "trunc"
        return self.f.value(f"{opcode} {self} to {type_name(dtype, self.lanes)}", dtype, self.lanes)

    def held_as(self, dtype: DType) -> "Value":
        """The same. One with a `narrow` form was clamped to fit, and so keeps its other forms."""
        converted = self.astype(dtype)
        return (
            replace(converted, narrow=self.narrow, wide=self.wide or self)
            if self.narrow
            else converted
        )

    def view(self, dtype: DType) -> "Value":
        lanes = self.lanes * self.dtype.itemsize // dtype.itemsize
        return self.f.value(f"bitcast {self} to {type_name(dtype, lanes)}", dtype, lanes)

    def as_bits(self) -> "Value":
        """Up to 64 truth values as the bits of one number, with the first lane's lowest."""
        bits = self.f.pure(f"bitcast {self} to i{self.lanes}")
        widened = self.f.pure(f"zext i{self.lanes} {bits} to i64") if self.lanes < 64 else bits
        return Value(self.f, widened, U64, 1)

    def shuffle(self, lanes: Sequence[int], other: "Value | None" = None) -> "Value":
        """Lanes picked from this vector and then, numbered after them, from `other`."""
        if other is None and list(lanes) == list(range(self.lanes)):
            return self
        first, second = self._as_vector(), (other or self)._as_vector()
        if len(lanes) == 1:
            source, lane = divmod(lanes[0], self.lanes)
            return self.f.value(
                f"extractelement {(first, second)[source]}, i32 {lane}", self.dtype, 1
            )
        mask = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        return self.f.value(f"shufflevector {first}, {second}, {mask}", self.dtype, len(lanes))

    def part(self, start: int, count: int) -> "Value":
        return self.shuffle(range(start, start + count))

    def splat(self, lanes: int) -> "Value":
        if self.lanes > 1 or lanes == 1:
            return self.shuffle([0] * lanes)
        vector = type_name(self.dtype, lanes)
        first = f"{vector} {self.f.pure(f'insertelement {vector} poison, {self}, i32 0')}"
        mask = f"<{lanes} x i32> zeroinitializer"
        return self.f.value(f"shufflevector {first}, {vector} poison, {mask}", self.dtype, lanes)

    def _as_vector(self) -> str:
        if self.lanes > 1:
            return str(self)
        vector = f"<1 x {self.type}>"
        return f"{vector} {self.f.pure(f'insertelement {vector} poison, {self}, i32 0')}"


def concatenate(values: Sequence[Value]) -> Value:
    """Join a power-of-two number of equally long vectors."""
    if len(values) == 1:
        return values[0]
    low, high = concatenate(values[: len(values) // 2]), concatenate(values[len(values) // 2 :])
    return low.shuffle(range(2 * low.lanes), high)


@dataclass(eq=False, repr=False, slots=True)
class Index:
    """A sum of scaled loop counters and a constant, kept apart so that it folds into addresses."""

    terms: tuple[tuple[Value, int], ...]
    constant: int = 0

    @classmethod
    def of(cls, value: Value) -> "Index":
        return cls(((value.astype(I64), 1),))

    @property
    def value(self) -> Value:
        return self.terms[0][0].f.scalar(self)

    def __add__(self, other: "Index | int") -> "Index":
        if isinstance(other, int):
            return Index(self.terms, self.constant + other)
        return Index(self.terms + other.terms, self.constant + other.constant)

    __radd__ = __add__

    def __mul__(self, factor: int) -> "Index | int":
        if factor == 0:
            return 0
        return Index(tuple((term, k * factor) for term, k in self.terms), self.constant * factor)

    def __divmod__(self, divisor: int) -> tuple["Index | int", "Index | int"]:
        if divisor == 1:
            return self, 0
        value = self.value.astype(U32)  # a narrow division by a constant is cheaper
        quotient = value / divisor
        return Index.of(quotient), Index.of(value - quotient * divisor)


Position = Index | int


@dataclass(eq=False, repr=False, slots=True)
class Pointer:
    """An address of elements, whose positions and strides count elements too.

    Loads are marked invariant, so that LLVM may share and move them. A function must therefore
    never `load` memory that it also writes.
    """

    f: Function
    name: str
    dtype: DType

    def load(self, at: Position, lanes: int = 1, stride: int = 1) -> Value:
        if lanes > 1 and stride == 0:
            return self.load(at).splat(lanes)
        if lanes > 1 and stride != 1:
            return concatenate([self.load(at + lane * stride) for lane in range(lanes)])
        source = f"{type_name(self.dtype, lanes)}, ptr {self._address(at)}"
        return self.f.value(f"load {source}, align 1, !invariant.load !{{}}", self.dtype, lanes)

    def reload(self, at: Position, lanes: int = 1) -> Value:
        """Elements of memory that this function does write."""
        address, f = self._address(at), self.f
        name = f"%v{len(f.lines)}"
        f.lines.append(f"{name} = load {type_name(self.dtype, lanes)}, ptr {address}, align 1")
        return Value(f, name, self.dtype, lanes)

    def store(self, at: Position, value: Value, stride: int = 1) -> None:
        if value.lanes > 1 and stride != 1:
            for lane in range(value.lanes):
                self.store(at + lane * stride, value.part(lane, 1))
        else:
            stored, address = value.astype(self.dtype), self._address(at)
            self.f.lines.append(f"store {stored}, ptr {address}, align 1")

    def prefetch(self, at: Position) -> None:
        """A hint, which is harmless at any address."""
        address = self._address(at)
        self.f.declarations.add("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)")
        self.f.lines.append(f"call void @llvm.prefetch.p0(ptr {address}, i32 0, i32 3, i32 1)")

    def moved(self, by: Position) -> "Pointer":
        return Pointer(self.f, self._address(by), self.dtype)

    def view(self, dtype: DType) -> "Pointer":
        return Pointer(self.f, self.name, dtype)

    def pinned(self, by: Position) -> "Pointer":
        """The same, but worked out here and kept in a register. LLVM might do it at each use."""
        varying, constant = (0, by) if isinstance(by, int) else (Index(by.terms), by.constant)
        hide = f'call ptr asm "", "=r,0"(ptr {self._address(varying)}) nounwind memory(none)'
        return Pointer(self.f, self.f.pure(hide), self.dtype).moved(constant)

    def gather(self, indices: Value) -> Value:
        lanes = (indices.part(lane, 1) for lane in range(indices.lanes))
        return concatenate([self.load(Index.of(lane)) for lane in lanes])

    def _address(self, at: Position) -> str:
        terms, constant = ((), at) if isinstance(at, int) else (at.terms, at.constant)
        address, pure, element = self.name, self.f.pure, type_name(self.dtype)
        for term, factor in terms:
            offset = term.name if factor == 1 else pure(f"mul i64 {term.name}, {factor}")
            address = pure(f"getelementptr {element}, ptr {address}, i64 {offset}")
        return (
            pure(f"getelementptr {element}, ptr {address}, i64 {constant}") if constant else address
        )
