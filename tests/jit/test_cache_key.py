"""Code that differs must never share a key."""

import ast
import os
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.vector import basic
from pytflite.jit.native import cache


def scaled_by(factor):
    def scale(x):
        return x * factor

    return scale


def as_if_ours(function):
    function.__module__ = basic.__name__
    return function


@pytest.mark.parametrize(
    "function",
    [as_if_ours(lambda x: x + 1), as_if_ours(scaled_by(2)), partial(basic.clamp, low=0), scaled_by],
)
def test_a_formula_refuses_a_function_that_its_name_does_not_identify(function):
    with pytest.raises(TypeError, match="named function"):
        formula(function)


@pytest.mark.parametrize("constant", [np.arange(2000), lambda x: x, (1, object())])
def test_a_formula_refuses_a_constant_that_its_key_cannot_hold(constant):
    with pytest.raises(TypeError, match="constant"):
        formula(basic.clamp, constant)


def test_each_part_of_a_formula_is_in_its_key():
    first = formula(basic.clamp, 0, 0.1)
    others = [
        replace(first, function=basic.offset),
        replace(first, constants=(0, np.float32(0.1))),
        replace(first, takes_table=True),
        replace(first, result=np.dtype(np.int8)),
        replace(first, result=np.dtype(np.uint8)),
    ]
    assert len({repr(each) for each in (first, *others)}) == 6


def imported_files(path):
    for statement in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(statement, ast.ImportFrom) and statement.module.startswith("pytflite"):
            module = cache.PACKAGE.parent.joinpath(*statement.module.split("."))
            for stem in (module, *(module / alias.name for alias in statement.names)):
                if (file := stem.with_suffix(".py")).exists():
                    yield file


def test_an_edit_to_any_file_that_the_jit_imports_changes_the_key(tmp_path):
    reached, waiting = set(), list(cache.PACKAGE.glob("jit/**/*.py"))
    while waiting:
        if (path := waiting.pop()) not in reached:
            reached.add(path)
            waiting += imported_files(path)
    assert cache.PACKAGE / "kernels/base/window.py" in reached
    for number, path in enumerate({path.parent: path for path in reached}.values()):
        copy = tmp_path / str(number) / path.relative_to(cache.PACKAGE)
        copy.parent.mkdir(parents=True)
        digests = set()
        for text, time in ("a = 1", 5), ("a = 2", 6), ("a = 22", 6):
            copy.write_text(text)
            os.utime(copy, (time, time))
            digests.add(cache.source_stamp.__wrapped__(tmp_path / str(number)))
        assert len(digests) == 3, path


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("llvmlite.__version__", "0.50.99"),
        ("numpy.__version__", "1"),
        ("sys.version", "4"),
        ("platform.machine", lambda: "abacus"),
        ("pytflite.jit.native.cache.PACKAGE", cache.PACKAGE / "jit"),
    ],
)
def test_the_source_and_the_toolchain_are_in_every_key(monkeypatch, empty_cache, name, value):
    cache.write(["key"], "code")
    assert cache.read(["key"]) == "code"
    monkeypatch.setattr(name, value)
    assert cache.read(["key"]) is None
