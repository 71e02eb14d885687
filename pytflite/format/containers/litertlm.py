"""LiteRT-LM's .litertlm: a preamble, a flatbuffer that lists sections, and then the sections."""

import os
import struct
from functools import partial
from typing import IO

from pytflite.errors import ModelError
from pytflite.format.containers.member import Member
from pytflite.format.table import Flatbuffer, Table

MAGIC = b"LITERTLM"

_PREAMBLE = struct.Struct("<8xI12xQ")  # the major version, and where the flatbuffer ends
_MAJOR_VERSION = 1
_TFLITE_MODEL = 3  # of AnySectionDataType
_STRING_VALUE = 9  # a member of the VData union


def members(file: IO[bytes], shown: str) -> list[Member]:
    """Each is named by its role, such as "tf_lite_prefill_decode"."""
    size, found = file.seek(0, os.SEEK_END), []
    damaged = f"{shown} is a .litertlm file that is truncated or damaged"
    if size < _PREAMBLE.size:
        raise ModelError(damaged)
    version, header_end = _PREAMBLE.unpack(_read(file, 0, _PREAMBLE.size))
    if version != _MAJOR_VERSION:
        raise ModelError(f"{shown} is a .litertlm file of version {version}, not {_MAJOR_VERSION}")
    try:
        header = Flatbuffer(_read(file, _PREAMBLE.size, _within(header_end, _PREAMBLE.size, size)))
        listed = header.root("LiteRTLMMetaData").table("section_metadata", "SectionMetadata")
        for section in listed.tables("objects", "SectionObject") if listed else ():
            if section.number("data_type") == _TFLITE_MODEL:
                begin = section.number("begin_offset")
                end = _within(section.number("end_offset"), begin, size)
                found.append(Member(_role(section), end - begin, partial(_read, file, begin, end)))
    except ModelError as error:
        raise ModelError(damaged) from error
    if not found:
        raise ModelError(f"{shown} is a .litertlm file with no .tflite model in it")
    return found


def _role(section: Table) -> str:
    for item in section.tables("items", "KeyValuePair"):
        is_role = item.text("key") == "model_type" and item.number("value_type") == _STRING_VALUE
        if is_role and (value := item.table("value", "StringValue")):
            return value.text("value")
    return "model"


def _within(offset: int, low: int, high: int) -> int:
    if not low <= offset <= high:
        raise ModelError(f"the offset {offset:,} is not from {low:,} to {high:,}")
    return offset


def _read(file: IO[bytes], begin: int, end: int) -> bytes:
    file.seek(begin)
    return file.read(end - begin)
