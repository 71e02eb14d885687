"""Archives that are too large, and files that lie about their size."""

import io
import struct
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.format import write_array_header_1_0

import pytflite
from pytflite import LimitError, Limits, UsageError
from pytflite.inputs.readers.trace_files import read_tensor
from tests.support.build import rand

BYTES = rand("uint8", (4,))
SIZES_IN_THE_DIRECTORY = 20  # the packed size, and then the unpacked


@pytest.fixture
def in_little_memory():
    tracemalloc.start()
    yield
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 2**20


def npy(shape, data=b"1234"):
    file = io.BytesIO()
    write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
    return file.getvalue() + data


def npz(content, method=zipfile.ZIP_DEFLATED, sizes=None):
    with zipfile.ZipFile("x.npz", "w", method) as archive:
        archive.writestr("a.npy", content)
    stored = bytearray(Path("x.npz").read_bytes())
    if sizes:
        struct.pack_into("<II", stored, stored.rindex(b"PK\1\2") + SIZES_IN_THE_DIRECTORY, *sizes)
    Path("x.npz").write_bytes(stored)
    return "x.npz"


def test_the_limit_is_on_the_sum_of_the_arrays(load):
    np.savez_compressed("x.npz", a=np.zeros(4, np.uint8), b=np.zeros(1000, np.uint8))
    with Limits(unpacked=1260):
        assert load(BYTES, "x.npz").tolist() == [0] * 4
    with Limits(unpacked=1259), pytest.raises(LimitError, match=r"'x\.npz' unpacks to 1,260 bytes"):
        load(BYTES, "x.npz")


def test_the_limit_holds_for_a_data_set(models):
    with Limits(unpacked=1000), pytest.raises(LimitError, match="unpacked"):
        pytflite.evaluate(models / "digits_int8.tflite", models / "digits_test.npz")


def test_a_traces_string_lengths_count_as_unpacked(in_little_memory):
    np.savez("t.npz", s=[b"a"], s_lengths=[2**31])
    with pytest.raises(LimitError, match="unpacked"):
        read_tensor(Path("t.npz"), "s")


@pytest.mark.parametrize(
    "content",
    [
        npy((2**29,)),
        npy((2**40, 2**40)),
        npy((-1,)),
        b"\x93NUMPY\2\0\xff\xff\xff\x7f{}",
        b"\x93NUMPY\1\0\7\0{[]: 1}",
    ],
)
def test_a_lying_header(load, in_little_memory, content):
    Path("x.npy").write_bytes(content)
    for name in ("x.npy", npz(content)):
        with pytest.raises(UsageError, match="not a whole NumPy file"):
            load(BYTES, name)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_directory_that_claims_too_much(load, in_little_memory, method):
    with pytest.raises(UsageError, match="not a whole NumPy file"):
        load(BYTES, npz(npy((2**29,)), method, sizes=(2**29 + 128,) * 2))


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_directory_that_claims_too_little(load, request, method):
    name = npz(npy((4,), bytes(2**24)), method, sizes=(2**14, 132))
    request.getfixturevalue("in_little_memory")
    with pytest.raises(UsageError, match="not a whole NumPy file"):
        load(BYTES, name)


def test_no_changed_byte_is_misread_or_raises_a_stray_error(load):
    content, refusals = Path(npz(npy((4,)))).read_bytes(), 0
    for position in range(len(content)):
        for flip in (0x01, 0xFF):
            changed = bytearray(content)
            changed[position] ^= flip
            Path("x.npz").write_bytes(changed)
            try:
                assert load(BYTES, "x.npz").tobytes() == b"1234"
            except pytflite.Error:
                refusals += 1
    assert refusals > len(content)


def test_fortran_order(load):
    np.save("x.npy", np.asfortranarray([[1, 2], [3, 4]], np.int32))
    assert load(rand("int32", (2, 2)), "x.npy").tolist() == [[1, 2], [3, 4]]
