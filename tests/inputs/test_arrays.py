from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pytflite import Inputs, UsageError
from tests.support.build import rand

QUANTIZED = rand("int8", (3,), scale=0.5, zero_point=10)
BATCHED = rand("float32", (1, 2, 3), record_fields={"shape_signature": (-1, 2, 3)})
PAIR = [rand("int32", ())] * 2


@pytest.mark.parametrize(
    ("spec", "given", "options", "expected", "note"),
    [
        (QUANTIZED, np.int8([1, 2, 3]), {}, [1, 2, 3], ""),
        (QUANTIZED, [-1.25, 0.2, 3], {}, [7, 10, 16], "quantised to int8"),
        (QUANTIZED, [-100.0, 0, np.inf], {}, [-128, 10, 127], "CLIPPING 2 of 3"),
        (QUANTIZED, [1, 2, 3], {"raw": True}, [1, 2, 3], "cast from int64"),
        (QUANTIZED, [1, 2, 3], {"std": 1}, [12, 14, 16], "quantised"),
        (rand("int32", (2,)), [1.0, -2.0], {}, [1, -2], "cast from float64"),
        (rand("float32", (2,)), np.array([1, 2], ">f4"), {}, [1, 2], "cast"),
        (rand("float32", (1, 2, 1)), np.float32([1, 2]), {}, [[[1], [2]]], "reshaped"),
        (BATCHED, np.float32(range(6)), {}, [[[0, 1, 2], [3, 4, 5]]], "reshaped"),
        (BATCHED, np.ones((4, 2, 3), np.float32), {}, np.ones((4, 2, 3)).tolist(), ""),
        (BATCHED, [[[0, 1], [2, 3], [4, 5]]], {}, [[[0, 2, 4], [1, 3, 5]]], "transposed"),
        (rand("string", ()), "né", {}, "né".encode(), ""),
    ],
)
def test_conversions_are_stated(load, caplog, spec, given, options, expected, note):
    np.save("x.npy", given)
    assert load(spec, "x.npy", **options).tolist() == expected
    assert len(caplog.messages) == bool(note)
    assert note in caplog.text


@pytest.mark.parametrize(
    ("spec", "given", "cause"),
    [
        (QUANTIZED, [1, 2, 3], "--raw"),
        (QUANTIZED, [np.nan, 0, 0], "NaN"),
        (BATCHED, np.ones((3, 2)), r"\[3, 2\].*\[-1, 2, 3\]"),
        (rand("int32", ()), 1.5, "cannot"),
        (rand("int32", ()), 2**40, "cannot"),
        (rand("float32", ()), 1e300, "cannot"),
        (rand("float32", ()), 1j, "cannot"),
        (rand("float32", ()), "1", "unlike"),
        (rand("string", ()), 1, "unlike"),
        (rand("float32", ()), np.array({}), "plain numbers or strings"),
    ],
)
def test_what_would_be_misread_is_refused(load, spec, given, cause):
    np.save("x.npy", given)
    np.savez("x.npz", given)
    for name in ("x.npy", "x.npz"):
        with pytest.raises(UsageError, match=cause):
            load(spec, name)


@pytest.mark.parametrize(("name", "write"), [("x.npy", np.save), ("x.npz", np.savez_compressed)])
def test_every_truncation_is_refused(load, name, write):
    write(name, np.int8([1, 2, 3]))
    content = Path(name).read_bytes()
    for length in range(len(content)):
        Path(name).write_bytes(content[:length])
        with pytest.raises(UsageError, match="not a whole NumPy file"):
            load(QUANTIZED, name)


def test_an_archive_is_matched_by_name(load, caplog):
    np.savez("x.npz", b=2, labels=9, a=1)
    assert load(PAIR, "x.npz") == [1, 2]
    assert "left out ['labels']" in caplog.text
    assert load(PAIR, "x.npz", named={"a": np.array(3)}) == [3, 2]
    np.savez("x.npz", p=1, q=2)
    with pytest.raises(UsageError, match=r"each of the arrays .* could be the input 'a'"):
        load(PAIR, "x.npz")
    np.savez("x.npz", p=[[1, 2]], q=[[3, 4]])
    with pytest.raises(UsageError, match="none has the name or the shape"):
        load(PAIR, "x.npz")
    np.savez("x.npz", a=1, labels=9)
    with pytest.raises(UsageError, match=r"nothing is given for \['b'\]"):
        load(PAIR, "x.npz")
    with pytest.raises(UsageError, match="twice"):
        load(PAIR, "x.npz", named={"a": np.array(3)})


def test_random_fills_what_is_not_given_and_follows_the_seed(load):
    specs = [rand(type_, (999,)) for type_ in ("float32", "int8", "int32", "bool", "string")]
    first = load(specs, random=True, seed=1)
    assert (first[1].min(), first[1].max(), first[2].max()) == (-128, 127, 1)
    again = load(specs, np.zeros(999), random=True, seed=1)
    assert not again[0].any()
    for one, same, other in zip(first[1:], again[1:], load(specs, random=True)[1:], strict=True):
        assert_array_equal(one, same)
        assert not np.array_equal(one, other)


def test_a_lone_path_is_not_read_letter_by_letter():
    with pytest.raises(UsageError, match="must be a list"):
        Inputs("cat.png")
