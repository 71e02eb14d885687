import itertools
import os

import numpy as np
import pytest

import pytflite
from pytflite.jit import backend
from pytflite.jit.native import cache, compiler, driver
from tests.jit.nets import INT8_NET


@pytest.fixture
def folder(tmp_path, monkeypatch):
    driver.load_driver()  # compiled once in a process, and so kept out of the counts
    monkeypatch.setenv(cache.CACHE_VARIABLE, str(tmp_path / "code"))
    return tmp_path / "code"


@pytest.fixture
def compiles(folder, monkeypatch):
    targets, real = [], compiler.compile_text

    def counted(text, target):
        targets.append(target.name)
        return real(text, target)

    monkeypatch.setattr(compiler, "compile_text", counted)
    return targets


def image(height=9):
    return np.random.default_rng(height).integers(-128, 128, (1, height, 11, 3), np.int8)


def assert_right(interpreter=None, height=9):
    interpreter = interpreter or pytflite.Interpreter(model_content=INT8_NET, backend="jit")
    want = pytflite.Interpreter(model_content=INT8_NET, backend="numpy").run(image(height))
    assert all(map(np.array_equal, interpreter.run(image(height)), want))


def test_a_model_is_compiled_once_for_each_target(compiles, folder, monkeypatch):
    assert_right()
    assert_right()
    assert len(compiles) == 1
    monkeypatch.setenv("PYTFLITE_TARGET", "portable")
    assert_right()
    assert compiles[-1] == "portable"
    assert len(list(folder.iterdir())) == len(set(compiles)) == len(compiles)


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:999] + bytes([b[999] ^ 1]) + b[1000:]]
)
def test_a_damaged_file_costs_one_compile(compiles, folder, damage):
    assert_right()
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert_right()
    assert_right()
    assert len(compiles) == 2


def test_a_folder_that_cannot_be_made_costs_a_compile(compiles, folder):
    folder.write_text("in the way")
    assert_right()
    assert_right()
    assert len(compiles) == 2


@pytest.mark.skipif(os.name != "posix", reason="needs Unix permissions")
def test_only_a_private_folder_is_used(compiles, folder):
    assert_right()
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert_right()
    assert len(compiles) == 2


def test_the_files_unused_for_longest_go_first(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    for key in "abac":
        for path in folder.glob("*"):
            os.utime(path, (0, path.stat().st_mtime - 10))
        cache.cached([key], lambda: bytes(1000))
    assert [cache.cached([key], lambda: b"new")[:3] for key in "acb"] == [b"\0\0\0"] * 2 + [b"new"]


def test_a_caller_who_keeps_resizing_compiles_once(compiles):
    interpreter = pytflite.Interpreter(model_content=INT8_NET, backend="jit")
    for height in range(3, 12):
        assert_right(interpreter, height)
    assert len(compiles) == 1


def test_a_shape_that_stays_is_compiled(compiles, monkeypatch):
    monkeypatch.setattr(backend.time, "perf_counter", itertools.count().__next__)
    interpreter = pytflite.Interpreter(model_content=INT8_NET, backend="jit")
    for height in (9, 5, 5, 5, 5):
        assert_right(interpreter, height)
    assert len(compiles) == 2


def test_only_auto_falls_back_when_compiling_fails(folder, monkeypatch):
    monkeypatch.setattr(compiler, "module_text", lambda routines, target: "not LLVM")
    with pytest.warns(UserWarning, match="running on NumPy"):
        assert_right(pytflite.Interpreter(model_content=INT8_NET, backend="auto"))
    with pytest.raises(RuntimeError, match="parsing"):
        assert_right()
