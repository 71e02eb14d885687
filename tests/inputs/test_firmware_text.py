"""Inputs as C arrays and as hexadecimal text."""

from pathlib import Path

import numpy as np
import pytest

from pytflite import UsageError
from tests.inputs.test_text import write
from tests.support.build import rand

INT8 = rand("int8", [1, 4], scale=0.5, zero_point=0)
INT16, FLOATS = rand("int16", [1, 2]), rand("float32", [1, 2])
STORED = [-128, -1, 16, 127]


@pytest.mark.parametrize(
    ("spec", "name", "content", "values"),
    [
        (INT8, "x.h", "const int8_t x[] = {-128, -1, 16, 127,};", STORED),
        (INT8, "x.h", "const signed char x[2][2] = {{0x80, 0xff}, {020, 127}};", STORED),
        (INT8, "x.cc", "unsigned char x[] = {0x80, 0xff, 0x10, 0x7f};\nint x_len = 4;", STORED),
        (INT8, "x.inc", "0x80, 0xff,\n0x10, 0x7f", STORED),
        (INT8, "x.txt", "// pasted\nint8_t x[4] = {-128, -1, 16, 127};", STORED),
        (INT8, "x.h", "float x[] = {-64, -.5f, 8.F, 6.35e1};", STORED),
        (INT8, "x.h", "int8_t y[] = {1, 2}; int8_t x[] = {-128, -1, 16, 127};", STORED),
        (INT8, "x.h", "int8_t b[] = {1, 2, 3, 4}; int8_t a[] = {-128, -1, 16, 127};", STORED),
        (FLOATS, "x.h", "uint8_t x[] = {0, 0, 128, 63, 0, 0, 0, 192};", [1, -2]),
        (INT8, "x.txt", "80 FF\r\n10 7F\r\n", STORED),
        (INT8, "x.csv", "Input tensor:\n0x80,0xff,0x10,0x7f", STORED),
        (INT8, "x.txt", "ffffff80 ffffffff 10 7f", STORED),
        (INT8, "x.txt", "80ff107f\n", STORED),
        (INT8, "x.txt", "00000000: 80ff 107f              ....\n", STORED),
        (INT8, "x.txt", "a 0 1F 7", [10, 0, 31, 7]),
        (INT8, "x.txt", "ff fe\n0a 01", [-1, -2, 10, 1]),
        (INT8, "x.hex", "00 10 20 30", [0, 16, 32, 48]),
        (INT16, "x.txt", "ffff8000 1a", [-32768, 26]),
        (INT16, "x.txt", "00 80 1a 00", [-32768, 26]),
        (FLOATS, "x.txt", "3f800000 c0000000", [1, -2]),
        (FLOATS, "x.txt", "00 00 80 41 00 00 00 40", [16, 2]),
        (FLOATS, "x.txt", "10 20", [10, 20]),
        (FLOATS, "x.txt", "01 20", [1, 20]),
        (FLOATS, "x.txt", "1e3 2", [1000, 2]),
        (FLOATS, "x.csv", "a,b\n10,20", [10, 20]),
    ],
)
def test_values(load, spec, name, content, values):
    np.testing.assert_array_equal(load(spec, write(name, content)), [values])


def test_an_array_is_named_after_its_file(load):
    write("x.h", "int8_t yes[] = {1, 2, 3, 4}; int8_t no[] = {5, 6, 7, 8};")
    assert load(INT8, Path("x.h", "no")).tolist() == [[5, 6, 7, 8]]
    with pytest.raises(UsageError, match=r"no one array(.|\n)*x.h.yes'  \(4 values"):
        load(INT8, "x.h")


def test_bytes_are_pixels_where_they_are_to_be_scaled(load):
    name = write("x.h", "unsigned char x[] = {0x00, 0x80, 0x90, 0xff};")
    assert load(INT8, name, mean=128, std=2).tolist() == [[-128, 0, 16, 127]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.txt", "00 10 20 30", "may be decimal or hexadecimal.*30 means 48"),
        ("x.h", "uint8_t x[] = {0, 128, 144, 255};", "give --raw if"),
        ("x.h", "int8_t x[] = {1, 2, 3, 4", "'x' is cut off"),
        ("x.h", "int8_t x[4] = {0};", "'x' is cut off"),
        ("x.h", "int8_t x[] = {1, 2, 3, 400};", "numbers that its int8 cannot"),
        ("x.h", "extern const int8_t x[];", "defines no array"),
        ("x.txt", "80 ff 10", "has 3 bytes"),
        ("x.txt", "180 ff 10 0", "more than the input's 8 bits"),
        ("x.hex", ":10010000214601360121", "only hexadecimal numbers"),
    ],
)
def test_refusals(load, name, content, message):
    with pytest.raises(UsageError, match=message):
        load(INT8, write(name, content))
