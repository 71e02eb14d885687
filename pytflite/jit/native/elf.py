"""Loads object files on x86-64 Linux, as importing LLVM would be much of a cached start.

Our code is position independent, has no variables and calls no library. So all that is left to do
is to lay out its sections and fill in the distances between them. The file's layout is
that of the System V ABI.
"""

import ctypes
import mmap
import platform
import struct
import sys
from collections.abc import Iterable
from typing import NamedTuple

IS_SUPPORTED = sys.platform == "linux" and platform.machine() == "x86_64"

_SECTION_TABLE = struct.Struct("<40xQ12xH")  # in the file's header: its offset, and its length
_SECTION = struct.Struct("<4xIQ8xQQIIQ8x")
_SYMBOL = struct.Struct("<I2xHQ8x")  # the offset of its name, its section, and its offset there
_RELOCATION = struct.Struct("<QIIq")  # its offset, its kind, its symbol and an addend
_PROGBITS, _SYMTAB, _RELA = 1, 2, 4
_WRITE, _ALLOC = 1, 2
_DISTANCES = (2, 4)  # R_X86_64_PC32 and R_X86_64_PLT32


class _Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    link: int  # a symbol table's names, or the symbol table of relocations
    info: int  # the section that relocations apply to
    alignment: int


def load(object_files: Iterable[bytes]) -> tuple[mmap.mmap, dict[str, int]]:
    """Executable memory, which is unmapped when it is dropped, and the address of each symbol."""
    image, offsets = bytearray(), dict[str, int]()
    for object_file in object_files:
        offsets |= _append(object_file, image)
    memory, start = executable(image)
    return memory, {name: start + offset for name, offset in offsets.items()}


def executable(code: bytes | bytearray) -> tuple[mmap.mmap, int]:
    """A copy that can be run and not written, and its address. The system may raise OSError."""
    memory = mmap.mmap(-1, len(code) or 1, mmap.MAP_PRIVATE)
    memory.write(code)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    pages = ctypes.c_void_p(start), ctypes.c_size_t(len(code))
    if ctypes.CDLL(None, use_errno=True).mprotect(*pages, mmap.PROT_READ | mmap.PROT_EXEC):
        raise OSError(ctypes.get_errno(), "mprotect failed")
    return memory, start


def _append(file: bytes, image: bytearray) -> dict[str, int]:
    """Add the file's code and constants to the image, and return where its symbols are."""
    table, count = _SECTION_TABLE.unpack_from(file)
    headers = _SECTION.iter_unpack(file[table : table + count * _SECTION.size])
    sections = [_Section(*fields) for fields in headers]
    contents = [file[section.offset : section.offset + section.size] for section in sections]
    starts: dict[int, int] = {}
    for number, section in enumerate(sections):
        if section.flags & _ALLOC:
            if section.flags & _WRITE or section.kind != _PROGBITS:
                raise RuntimeError("the compiled code has variables")
            image += bytes(-len(image) % max(section.alignment, 1))
            starts[number] = len(image)
            image += contents[number]
    (symtab,) = (number for number, section in enumerate(sections) if section.kind == _SYMTAB)
    symbols, names = list(_SYMBOL.iter_unpack(contents[symtab])), contents[sections[symtab].link]
    for section, content in zip(sections, contents, strict=True):
        if section.kind == _RELA and section.info in starts:
            for offset, kind, symbol, addend in _RELOCATION.iter_unpack(content):
                _, home, value = symbols[symbol]
                if kind not in _DISTANCES or home not in starts:
                    raise RuntimeError("the compiled code refers to something outside it")
                place = starts[section.info] + offset
                struct.pack_into("<i", image, place, starts[home] + value + addend - place)
    return {
        names[name : names.index(0, name)].decode(): starts[home] + value
        for name, home, value in symbols
        if name and home in starts
    }
