"""Finds the arrays of numbers in C or C++ source, for models and for inputs alike.

The source stays bytes, as its comments may be in any encoding. Time is linear in its length.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from pytflite.arrays import Array

C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inc", ".ino")

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# Literals are matched too, as they may hold what looks like a comment or a brace.
_NOT_CODE = re.compile(
    rb"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)'""", re.DOTALL
)
_DIRECTIVE = re.compile(rb"\n[ \t]*+#[ \t]*+(\w*+)((?:[^\\\n]++|\\.)*+)", re.DOTALL)
_CONDITIONS = (b"if", b"ifdef", b"ifndef")
_CONDITION_MARK = b"#"  # stays where only a compiler could tell which lines count
_PUNCTUATION = re.compile(rb"[{};=]")
_LONGEST_DECLARATION = 400
_DECLARATOR = re.compile(rb"\b(\w+)\s*((?:\[[^\[\]]*\]\s*)+)|>\s*(\w+)\s*=?\s*$")
_ATTRIBUTE = re.compile(rb"\b\w+\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\[\[[^\]]*\]\]")
_LENGTH = re.compile(
    rb"\b(\w{1,200}?)_?(?i:len|length|size)[ \t]*+[= \t]\s*+([0-9]{1,18})[uUlL]*+[ \t]*+[;\n]"
)
_CAST = re.compile(rb"\(\s*[A-Za-z_][\w\s:]*\)|\w+_cast\s*<[\w\s:]*>")
_INTEGER = re.compile(rb"([-+]?)\s*(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]{0,20})[ul]*")
_REAL = re.compile(rb"([-+]?)\s*((?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[-+]?\d+)?|nan|infinity)[fl]?")
_TRUTHS = {b"false": b"0", b"true": b"1"}
_PIECE_BYTES = 2**18  # of text at a time, as a list of all the elements would be 50 times the array


class CArrayError(ValueError):
    """The message is about "the array NAME", and the caller adds the file."""


@dataclass(frozen=True)
class CArray:
    """An array's definition. Its elements are not parsed until they are asked for."""

    name: str
    type_words: frozenset[str]  # such as "const", "unsigned" and "char"
    shape: tuple[int, ...] | None  # if it is declared with numbers; an open first axis is -1
    stated_length: int | None  # in a constant beside it, as xxd writes NAME_len
    elements: bytes
    is_closed: bool

    @property
    def is_hexadecimal(self) -> bool:
        return b"0x" in self.elements or b"0X" in self.elements

    @property
    def count(self) -> int:
        return self.elements.rstrip(b", \t\n").count(b",") + bool(self.elements.strip())

    def start(self, count: int) -> list[int | float]:
        """The first few values, or none if they are not numbers."""
        cells = self.elements[:_PIECE_BYTES].replace(_CONDITION_MARK, b"").split(b",", count)
        try:
            return [_number(cell) for cell in cells[:count]]
        except CArrayError:
            return []

    def values(self) -> Array:
        """All of them, flat, as integers or floats of whatever width holds them."""
        if not self.is_closed:
            raise CArrayError(
                f"the array {self.name!r} is cut off: it ends after {self.count:,} values, "
                "with no closing brace"
            )
        if _CONDITION_MARK in self.elements:
            raise CArrayError(
                f"the array {self.name!r} has an #if among its values: keep only the lines that "
                "your build compiles"
            )
        if self.shape and (declared := math.prod(self.shape)) >= 0 and self.count != declared:
            fault = "cut off" if self.count < declared else "too long"
            raise CArrayError(
                f"the array {self.name!r} is {fault}: it has {self.count:,} values, and is "
                f"declared with {declared:,}"
            )
        try:
            return np.concatenate([np.zeros(0, np.uint8), *_parsed(self.elements)])
        except CArrayError as error:
            raise CArrayError(f"the array {self.name!r} {error}") from None


def find_arrays(source: bytes) -> list[CArray]:
    """Those that are defined with braces. A bare list, as from `xxd -i < FILE`, is one too."""
    code = _without_comments(source)
    arrays, outside = [], []
    after, depth, declaration, opened = 0, 0, (b"", b"", b""), 0
    for mark in _PUNCTUATION.finditer(code + b";"):
        if depth:
            depth += (mark[0] == b"{") - (mark[0] == b"}")
            if depth and mark[0] in b"{}":
                continue
            arrays.append((declaration, code[opened : mark.start()], not depth))
            depth, after = 0, mark.end()
            if mark[0] == b"=":  # it may belong to a definition that follows a cut-off one
                after = max(opened, mark.start() - _LONGEST_DECLARATION)
        elif mark[0] != b"=":
            head = code[max(after, mark.start() - _LONGEST_DECLARATION) : mark.end()]
            if mark[0] == b"{" and (found := _declaration(head[:-1])):
                depth, declaration, opened = 1, found, mark.end()
            outside.append(head)
            after = mark.end()
    if not arrays and not _PUNCTUATION.search(code) and b"," in code:
        return [CArray("without a name", frozenset(), None, None, code, True)]
    lengths = {name: int(length) for name, length in _LENGTH.findall(b"\n".join(outside))}
    return [
        CArray(
            name.decode(),
            frozenset(re.findall(r"\w+", type_.decode("ascii", "replace"))),
            _shape(axes),
            lengths.get(name),
            elements.translate(None, b"{}"),
            is_closed,
        )
        for (type_, name, axes), elements, is_closed in arrays
    ]


def _without_comments(source: bytes) -> bytes:
    """And without strings, directives, and the lines that `#if 0` turns off."""

    def blanked(match: re.Match[bytes]) -> bytes:
        is_plain_character = match[0].startswith(b"'") and len(match[0]) == 3
        return b"%d" % match[0][1] if is_plain_character else b" "

    lines = source.removeprefix(_BYTE_ORDER_MARK).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    code = b"\n" + _NOT_CODE.sub(blanked, lines)
    kept, start = [], 0
    conditions: list[bool | None] = []  # for each open #if, whether it holds, if that is known
    failing = 0
    for directive in _DIRECTIVE.finditer(code):
        if not failing:
            kept.append(code[start : directive.start()])
        word, start = directive[1], directive.end()
        holds = {b"0": False, b"1": True}.get(directive[2].strip())
        if word in (b"else", b"elif", b"endif") and conditions:
            held = conditions.pop()
            failing -= held is False
            holds = None if held is None or (word == b"elif" and not held) else not held
        if word in (*_CONDITIONS, b"else", b"elif"):
            conditions.append(holds)
            failing += holds is False
            if holds is None and word in _CONDITIONS and not failing:
                kept.append(b"\n" + _CONDITION_MARK)
    return b"".join([*kept, b"" if failing else code[start:]])


def _declaration(head: bytes) -> tuple[bytes, bytes, bytes] | None:
    """The type, name and axes of the array that a brace after this text would start."""
    if b"=" not in head and head.rstrip().endswith(b")"):  # a function, a loop or a condition
        return None
    head = _ATTRIBUTE.sub(b" ", head)
    if not (found := list(_DECLARATOR.finditer(head))):
        return None
    last = found[-1]
    return head[: last.start() + bool(last[3])], last[1] or last[3], last[2] or b""


def _shape(axes: bytes) -> tuple[int, ...] | None:
    sizes = [size.strip() or b"-1" for size in re.findall(rb"\[([^\]]*)\]", axes)]
    if not sizes or not all(re.fullmatch(rb"-1|[1-9][0-9]{0,17}", size) for size in sizes):
        return None
    return tuple(map(int, sizes))


def _parsed(elements: bytes) -> Iterator[Array]:
    elements, start = elements.rstrip().removesuffix(b","), 0
    while start < len(elements):
        end = elements.find(b",", start + _PIECE_BYTES)
        end = len(elements) if end < 0 else end
        values = np.array(list(map(cache(_number), elements[start:end].split(b","))))
        if values.dtype.hasobject:
            raise CArrayError("holds a number of more than 64 bits")
        if values.dtype.kind == "i" and -(2**15) <= values.min() <= values.max() < 2**15:
            values = values.astype(np.int16)
        yield values
        start = end + 1


def _number(cell: bytes) -> int | float:
    """As C reads it, so 010 is eight."""
    plain = _CAST.sub(b"", cell.strip()[:_LONGEST_DECLARATION]).strip(b"() \t\n").lower()
    if integer := _INTEGER.fullmatch(_TRUTHS.get(plain, plain)):
        is_octal = integer[2].startswith(b"0") and integer[2].isdigit()
        return int(integer[1] + integer[2], 8 if is_octal else 0)
    if real := _REAL.fullmatch(plain):
        return float(real[1] + real[2])
    shown = b" ".join(cell[:_LONGEST_DECLARATION].split())[:40].decode("ascii", "replace")
    raise CArrayError(f"holds {shown!r} where a number should be")
