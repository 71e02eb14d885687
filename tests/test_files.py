"""Folders of outputs, and arrays that are saved without loss."""

import zipfile

import numpy as np
import pytest

import pytflite
from pytflite.files import FOLDER_RECORD, Outputs
from pytflite.inputs.readers.numpy_files import read_npy, read_npz
from pytflite.saved_arrays import write_npy, write_npz


def export(path, files):
    with Outputs(inputs=()) as outputs:
        folder = outputs.folder(path)
        for name, content in files.items():
            folder.write(name, content)


def contents(path):
    files = [each for each in path.rglob("*") if each.is_file() and each.name != FOLDER_RECORD]
    return {each.relative_to(path).as_posix(): each.read_bytes() for each in files}


def test_a_folder_is_made_and_then_updated(tmp_path):
    export(tmp_path / "a/b", {"m.h": b"1", "src/m.c": b"2"})
    (tmp_path / "a/b/main.c").write_bytes(b"mine")
    export(tmp_path / "a/b", {"m.h": b"3"})
    export(tmp_path / "a/b", {"src/m.c": b"4"})
    assert contents(tmp_path / "a/b") == {"m.h": b"3", "src/m.c": b"4", "main.c": b"mine"}


@pytest.mark.parametrize("name", ["edited.c", "main.c"])
def test_a_users_file_in_a_folder_stops_the_whole_job(tmp_path, name):
    export(tmp_path, {"m.h": b"1", "edited.c": b"2"})
    (tmp_path / name).write_bytes(b"mine")
    before = contents(tmp_path)
    with pytest.raises(pytflite.UsageError, match=f"{name}' would be written too"):
        export(tmp_path, {"m.h": b"3", name: b"4"})
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["../out.c", "/out.c", "nul\0.c"])
def test_a_failed_job_leaves_no_folder(tmp_path, name):
    with pytest.raises(pytflite.UsageError):
        export(tmp_path / "new/inner", {"src/m.c": b"1", name: b"2"})
    assert not list(tmp_path.iterdir())


def test_any_names_come_back(tmp_path):
    plain = ["a", "scope/op:0", "x:0", "file", "größe", "a%00", "a..b", "a;b/c", ""]
    odd = ["a\0", "a\0b", "a.npy", "..", "../x", "x/../../y", "/x", "x//y", "..\\x", "\n", "\udc80"]
    arrays = {name: np.array(number) for number, name in enumerate(plain + odd)}
    with (tmp_path / "o.npz").open("wb") as file:
        write_npz(file, arrays)
    assert read_npz(tmp_path / "o.npz") == arrays
    with np.load(tmp_path / "o.npz") as loaded:
        assert [loaded[key] for key in loaded] == list(range(len(arrays)))
        assert list(loaded)[: len(plain)] == plain
    with zipfile.ZipFile(tmp_path / "o.npz") as archive:
        archive.extractall(tmp_path / "unpacked")
        assert set(contents(tmp_path / "unpacked")) == set(archive.namelist())


@pytest.mark.parametrize("strings", [[[b"a\0", b""], [b"\0\0", b"b\0c"]], b"alone\0"])
def test_strings_keep_their_last_nuls(tmp_path, strings):
    with (tmp_path / "o.npy").open("wb") as file:
        write_npy(file, np.array(strings, object))
    assert read_npy(tmp_path / "o.npy").tolist() == strings
    lengths = np.vectorize(len)(np.array(strings, object))
    assert np.array_equal(np.load(tmp_path / "o.npy")["length"], lengths)


def test_one_long_string_among_many_meets_the_memory_limit(tmp_path):
    strings = np.array([b"x" * 2**20] + [b""] * 2**13, object)
    with (tmp_path / "o.npy").open("wb") as file, pytest.raises(pytflite.LimitError):
        write_npy(file, strings)
