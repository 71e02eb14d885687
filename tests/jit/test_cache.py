"""A second start finds its whole program on disk, and never one that was made for another case."""

import io
import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import pytflite
from pytflite.format.reader import load_model
from pytflite.format.writer import write_model
from pytflite.interpreter.options import run_options
from pytflite.jit import compile as stages
from pytflite.jit import stored
from pytflite.jit.native import cache, compiler, driver, elf, library, targets
from pytflite.jit.plan.program import Program
from pytflite.jit.plan.recipes import Recipe
from pytflite.numerics.profile import LITERT
from pytflite.runtime.entry import Entry
from pytflite.runtime.graph import Graph
from tests.jit.nets import INT8_NET, NETS
from tests.support.build import Net, const, out, rand
from tests.support.cases import check
from tests.support.manual import ROOT


@pytest.fixture
def folder(tmp_path, monkeypatch):
    driver.load_driver()  # compiled once in a process, and so kept out of the counts
    monkeypatch.setenv(cache.CACHE_VARIABLE, str(tmp_path / "code"))
    return tmp_path / "code"


@pytest.fixture
def done(folder, monkeypatch):
    """Each time that nodes have been lowered, or routines compiled."""
    events = []

    def count(module, name, event):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: events.append(event) or real(*given))

    count(stages, "assemble", "lower")
    count(compiler, "compile_routines", "compile")
    return events


def assert_right(content=INT8_NET, height=9, backend="jit", **settings):
    image = np.random.default_rng(height).integers(-128, 128, (1, height, 11, 3), np.int8)
    got, want = (
        pytflite.Interpreter(model_content=content, backend=name, **settings).run(image)
        for name in (backend, "numpy")
    )
    assert all(map(np.array_equal, got, want))


def test_a_second_start_neither_lowers_nor_compiles(done):
    assert_right()
    assert_right()
    assert done == ["lower", "compile"]


@pytest.mark.parametrize("net", NETS[:2], ids=lambda net: net.name)
def test_a_stored_program_gives_what_the_wheel_does(done, net):
    check(net, ["jit"])
    done.clear()
    check(net, ["jit"])
    assert done == []


@pytest.mark.parametrize(
    "other",
    [
        {"height": 5},
        {"numerics": "xnnpack"},
        {"scratch_limit": 10**7},
        {"limits": pytflite.Limits(memory=2**24)},
        {"experimental_preserve_all_tensors": True},
    ],
    ids=str,
)
def test_other_shapes_or_options_get_a_program_of_their_own(done, other):
    for settings in ({}, other) * 2:
        assert_right(**settings)
    assert done.count("lower") == 2


def test_another_target_gets_code_of_its_own(done, monkeypatch):
    for name in targets.available_targets()[-2:] * 2:
        monkeypatch.setenv(targets.TARGET_VARIABLE, name)
        assert_right()
    assert done == ["lower", "compile"] * len(targets.available_targets()[-2:])


def dense(value, inputs=3):
    net, weights = Net(), const(np.full((8, inputs), value), "float32")
    x = rand("float32", (1, inputs))
    return write_model(net.model(net.op("FULLY_CONNECTED", [x, weights, None], out("float32"))))


def total(content, inputs=3):
    interpreter = pytflite.Interpreter(model_content=content, backend="jit")
    return interpreter.run(np.ones((1, inputs), np.float32))[0][0, 0]


def test_new_weights_are_lowered_again_and_share_the_code(done):
    assert [total(dense(value)) for value in (1, 2)] == [3, 6]
    assert done == ["lower", "compile", "lower"]


def test_large_weights_stay_out_of_the_cache(folder):
    assert total(dense(1, 20_000), 20_000) == 20_000
    assert sum(path.stat().st_size for path in folder.iterdir()) < 20_000


def test_a_program_with_large_constants_is_not_stored(done, monkeypatch):
    monkeypatch.setattr(stored, "MOST_CONSTANT_BYTES", 100)
    assert_right()
    assert_right()
    assert done == ["lower", "compile", "lower"]


def key_of(model, options=None):
    options = options or run_options(backend="jit")
    entry = Entry(Graph(model, options))
    entry.allocate()
    nodes, kept = entry.subgraph.nodes, entry.subgraph.kept
    return entry, lambda: stored.program_key(nodes, kept, targets.TARGETS["portable"], options)


def test_what_no_key_can_describe_is_not_stored():
    model, options = load_model(INT8_NET), run_options(backend="jit")
    assert key_of(model)[1]()
    assert not key_of(replace(model, description="edited"))[1]()
    assert not key_of(model, replace(options, profile=replace(LITERT, wraps=False)))[1]()
    assert not key_of(model, run_options(custom_ops={"Twice": lambda x: 2 * x}))[1]()


def test_the_key_tells_where_tensors_lie_but_not_where_the_arena_does():
    (entry, key), (_, other) = (key_of(load_model(INT8_NET)) for _ in range(2))
    assert key() == other()
    entry.subgraph.outputs[0].allocate()
    assert key() != other()


def test_a_stored_program_is_plain_records():
    class RecordsOnly(pickle.Unpickler):
        def find_class(self, module, name):
            assert module in (Program.__module__, Recipe.__module__) or module.startswith("numpy")
            return super().find_class(module, name)

    (interpreter := pytflite.Interpreter(model_content=INT8_NET, backend="jit")).allocate_tensors()
    interpreter.invoke()
    program = interpreter._graph.backend.programs[0]
    assert str(RecordsOnly(io.BytesIO(pickle.dumps(program))).load()) == str(program)


@pytest.mark.parametrize(
    "damage",
    [
        lambda own, other: b"",
        lambda own, other: own[:-9],
        lambda own, other: own[:999] + bytes([own[999] ^ 1]) + own[1000:],
        lambda own, other: other,
    ],
)
def test_a_damaged_or_foreign_file_costs_one_compile(done, folder, damage):
    assert_right()
    contents = {path: path.read_bytes() for path in folder.iterdir()}
    for (path, own), other in zip(contents.items(), reversed(contents.values()), strict=True):
        path.write_bytes(damage(own, other))
    assert_right()
    assert_right()
    assert done == ["lower", "compile"] * 2


def test_a_folder_that_cannot_be_made_costs_a_compile(done, folder):
    folder.write_text("in the way")
    assert_right()
    assert_right()
    assert done.count("compile") == 2


@pytest.mark.skipif(os.name != "posix", reason="needs Unix permissions")
def test_only_a_private_folder_is_used(done, folder):
    assert_right()
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert_right()
    assert done.count("compile") == 2


def test_the_files_unused_for_longest_go_first(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    for key in "abac":
        for path in folder.glob("*"):
            os.utime(path, (0, path.stat().st_mtime - 10))
        cache.cached([key], lambda: bytes(1000))
    assert [cache.cached([key], lambda: b"new")[:3] for key in "acb"] == [b"\0\0\0"] * 2 + [b"new"]


def test_only_auto_falls_back_when_compiling_fails(folder, monkeypatch):
    monkeypatch.setattr(compiler, "module_text", lambda *given: "not LLVM")
    with pytest.warns(UserWarning, match="running on NumPy"):
        assert_right(backend="auto")
    with pytest.raises(RuntimeError, match="parsing"):
        assert_right()


def test_llvm_loads_the_code_on_other_systems(monkeypatch):
    monkeypatch.setattr(elf, "IS_SUPPORTED", False)
    assert_right()


@pytest.mark.skipif(not elf.IS_SUPPORTED, reason="needs x86-64 Linux")
@pytest.mark.parametrize(
    "text",
    [
        "declare i32 @ffs(i32) define i32 @f() { %x = call i32 @ffs(i32 64) ret i32 %x }",
        "@n = internal global i32 7 define i32 @f() { %x = load i32, ptr @n ret i32 %x }",
    ],
)
def test_code_that_calls_out_or_has_variables_is_refused_and_not_run(text):
    with pytest.raises(RuntimeError, match="the compiled code"):
        library.Library([compiler.compile_text(text)], ["f"])


def test_a_cached_start_imports_no_compiler(folder):
    program = """import sys, pytflite
model = pytflite.Interpreter("models/digits_int8.tflite")
model.allocate_tensors()
model.invoke()
print(*sys.modules)"""
    cold, warm = (
        set(subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split())
        for _ in range(2)
    )
    spared = {"pytflite.jit.lower", "pytflite.jit.plan.builder", "pytflite.jit.codegen.routine"}
    if elf.IS_SUPPORTED and targets._features_from_glibc():
        spared.add("llvmlite.binding")
    assert spared <= cold - warm
