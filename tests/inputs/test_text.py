"""CSV, JSON, text and bare bytes."""

from pathlib import Path

import numpy as np
import pytest

from pytflite import UsageError
from tests.support.build import rand


def opened(type_, *signature):
    shape = [abs(size) for size in signature]
    return rand(type_, shape, record_fields={"shape_signature": signature})


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


ROWS = opened("float32", -1, 3)
TABLE = [[1.5, -2, 3000], [4, 0.25, 6]]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("1.5,-2,3000\n4,0.25,6", "cast"),
        ("\ufeff1.5, -2, 3e3,\r\n\r\n,,\r\n4,\t.25,\t+6,\r\n", "cast"),
        ('"1.5","\N{MINUS SIGN}2","3000"\r"4","0.25","6"\r', "cast"),
        ("# x y z\n 1.5  -2 3.0E+03\n 4.0 0.25 6\n", "cast"),
        ("1.5\t-2\t3000\n4\t0.25\t6\n", "cast"),
        ("sep=;\n1,5;-2;3000\n4;0,25;6\n", "decimal points"),
        ('"1,5",-2,3000\n4,"0,25",6\n', "decimal points"),
        ("Run 7; bench, left\n\nx1,x2,x3\n1.5,-2,3000\n4,0.25,6\n", "up to line 3"),
        (",0,1,2\n0,1.5,-2,3000\n1,4,0.25,6\n", "first column skipped"),
        (",x,y,z\n,1.5,-2,3000\n,4,0.25,6\n", "heading"),
        ("x,y,z,kind\n1.5,-2,3000,big\n4,0.25,6,\n", "'kind' skipped"),
    ],
)
def test_the_ways_that_people_save_a_table(load, caplog, content, note):
    assert load(ROWS, write("x.csv", content)).tolist() == TABLE
    [message] = caplog.messages
    assert note in message


@pytest.mark.parametrize(
    ("spec", "content", "expected"),
    [
        (rand("int32", (1, 2, 2, 1)), "1\n2\n3\n4\n", [[[[1], [2]], [[3], [4]]]]),
        (rand("int32", (1, 4)), "1, 2, 3,\n4\n", [[1, 2, 3, 4]]),
        (rand("int32", (1, 2)), "0,1\n7,8\n", [[7, 8]]),
        (rand("int32", (2, 2)), "0,1\n7,8\n", [[0, 1], [7, 8]]),
        (opened("int32", -1, 2, 2), "1,2,3,4\n5,6,7,8", [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]),
        (rand("int64", ()), str(2**62 + 1), 2**62 + 1),
        (rand("bool", (2,)), "TRUE,false", [True, False]),
        (rand("int8", (2,), scale=0.5), "1.0,-2", [2, -4]),
    ],
)
def test_a_table_takes_the_inputs_shape_and_type(load, spec, content, expected):
    assert load(spec, write("x.csv", content)).tolist() == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.csv", "#DIV/0!,2,3\n4,5,6\n", "value 1 on line 1 .* '#DIV/0!'"),
        ("x.csv", "1,2,3\n4,,6\n", "value 2 on line 2 .* is empty"),
        ("x.csv", "1,2,3\n4,5,\n", "line 2 .* has 2 values, and line 1 has 3"),
        ("x.csv", "1,2,3\nTotal,5,6\n", "line 2 .* 'Total'"),
        ("x.csv", '1,2,"3,000"\n', "thousands"),
        ("x.csv", "1;2;3.000\n", "thousands"),
        ("x.csv", "1,5;2;3.25\n", "thousands"),
        ("x.csv", "1,2\n3,4\n5,6\n", r"\[3, 2\].*\[-1, 3\]"),
        ("x.csv", "x,y,z\n", "no row of numbers"),
        ("x.csv", "1,2,3".encode("utf-16"), "UTF-8"),
        ("x.json", "[[1, 2, 3], [4, 5]]", "different lengths"),
        ("x.json", "[1, null, 3]", "holds null"),
        ("x.json", '[1, "2", 3]', 'holds "2"'),
        ("x.json", '["1", "2", "3"]', "holds strings"),
        ("x.json", '[{"x": 1}]', "an object"),
        ("x.json", '{"a": [1, 2, 3], "a": [4, 5, 6]}', "'a' 2 times"),
        ("x.json", "[1, 2, 3,]", "line 1 column"),
        ("x.json", "[" * 5000, "not valid JSON"),
        ("x.json", "[" * 70 + "]" * 70, "depths"),
        ("x.json", f"[1, 2, {10**30}]", "huge integers"),
        ("x.bin", bytes(3), "3 bytes.*takes 12.*--mean"),
        ("x.bin", bytes(24), r"float32\[2, 3\], give --raw.*64-bit"),
        ("x.bin", b"", "0 bytes"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_would_be_misread_is_refused(load, name, content, cause):
    with pytest.raises(UsageError, match=cause):
        load(ROWS, write(name, content))


def test_whole_numbers_for_a_quantised_input_need_a_flag(load):
    spec, name = rand("int8", (2,), scale=0.5), write("x.csv", "1,2")
    with pytest.raises(UsageError, match=r"--raw.*--std 1"):
        load(spec, name)
    assert load(spec, name, raw=True).tolist() == [1, 2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json(load, encoding):
    assert load(ROWS, write("x.json", str(TABLE).encode(encoding))).tolist() == TABLE


def test_json_names_its_inputs_and_may_hold_more(load, caplog):
    name = write("x.json", '{"b": ["né"], "notes": {"by": null}, "a": [1, "-Infinity"]}')
    numbers, words = load([rand("float32", (2,)), rand("string", (1,))], name)
    assert (numbers.tolist(), words.tolist()) == ([1, -np.inf], ["né".encode()])
    assert "left out ['notes']" in caplog.text


@pytest.mark.parametrize(
    ("spec", "name", "content", "expected"),
    [
        (rand("string", (1,)), "x.txt", "\ufeffa, b\r\nc\r\n", [b"a, b\nc"]),
        (opened("string", -1), "x.txt", "a, b \n\nc\n \n", [b"a, b", b"", b"c"]),
        (rand("string", (2, 2)), "x.csv", 'a,"b, c"\n1,d\n', [[b"a", b"b, c"], [b"1", b"d"]]),
        (rand("string", ()), "x.jpg", b"\xff\xd8\0", b"\xff\xd8\0"),
    ],
)
def test_strings(load, spec, name, content, expected):
    assert load(spec, write(name, content)).tolist() == expected


@pytest.mark.parametrize(
    ("spec", "content", "options", "expected"),
    [
        (rand("int8", (1, 2)), b"\x01\xff", {}, [[1, -1]]),
        (rand("int16", (2,)), b"\x01\x02\xfe\xff", {}, [513, -2]),
        (rand("float32", ()), b"\0\0\xc0\x3f", {}, 1.5),
        (rand("int4", (3,)), b"\xf1\x07", {}, [1, -1, 7]),
        (opened("int8", -1, 2), b"\1\2\3\4", {"raw": True}, [[1, 2], [3, 4]]),
        (rand("float32", (2,)), b"\x00\xff", {"std": 255}, [0, 1]),
        (rand("int8", (2,), scale=1.0), b"\x00\xff", {"mean": 128}, [-128, 127]),
    ],
)
def test_a_dump_from_a_board(load, caplog, spec, content, options, expected):
    assert load(spec, write("x.bin", content), **options).tolist() == expected
    assert "bytes read as" in caplog.text
