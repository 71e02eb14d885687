"""Code that differs must never share a key."""

import ast
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.vector import basic
from pytflite.jit.native import cache, compiler
from pytflite.jit.native.targets import TARGETS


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
    ]
    assert len({repr(each) for each in (first, *others)}) == 4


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
        for text in ("a = 1", "a = 2"):
            copy.write_text(text)
            digests.add(cache.source_digest.__wrapped__(tmp_path / str(number)))
        assert len(digests) == 2, path


def test_the_source_the_target_and_the_toolchain_are_in_the_key(monkeypatch, tmp_path):
    monkeypatch.setenv(cache.CACHE_VARIABLE, str(tmp_path / "code"))
    monkeypatch.setattr(compiler, "compile_text", lambda text, target: text.encode())
    target = TARGETS["portable"]

    def is_compiled_anew(text, target=target):
        return compiler.compile_cached(["key"], lambda: text, target) == text.encode()

    assert is_compiled_anew("first")
    assert not is_compiled_anew("the same")
    assert is_compiled_anew("target", replace(target, lanes=8))
    monkeypatch.setattr(compiler.llvm, "llvm_version_info", (0, 0, 0))
    assert is_compiled_anew("toolchain")
    monkeypatch.setattr(cache, "PACKAGE", tmp_path)
    assert is_compiled_anew("source")
