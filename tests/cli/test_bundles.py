"""Every command opens the model inside a .task or a .litertlm."""

import io
import os
import struct
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import flatbuffers
import numpy as np
import pytest

import pytflite
from pytflite.format.containers.opening import model_bytes
from tests.interpreter.examples import DENSE, SCALAR, SPLIT, X, Y
from tests.support.build import vector_of_tables


def task(files, compression=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as archive:
        for name, held in files.items():
            archive.writestr(name, held)
    return b"\0\0" + content.getvalue()


def litertlm(*sections):
    """Each section is its data type, its role and its bytes."""
    builder, tables, begin = flatbuffers.Builder(), [], 1024

    def table(*fields):
        builder.StartObject(len(fields))
        for slot, (type_, value) in enumerate(fields):
            getattr(builder, f"Prepend{type_}Slot")(slot, value, 0)
        return "UOffsetTRelative", builder.EndObject()

    def text(string):
        return "UOffsetTRelative", builder.CreateString(string)

    def vector(items):
        return "UOffsetTRelative", vector_of_tables(builder, [offset for _, offset in items])

    for kind, role, held in sections:
        items = vector([table(text("model_type"), ("Uint8", 9), table(text(role)))])
        end = begin + len(held)
        tables.append(table(items, ("Uint64", begin), ("Uint64", end), ("Uint8", kind)))
        begin = end
    builder.Finish(table(table(vector([])), table(vector(tables)))[1])
    header = bytes(builder.Output())
    preamble = b"LITERTLM" + struct.pack("<4IQ", 1, 7, 0, 0, 32 + len(header))
    return (preamble + header).ljust(1024, b"\0") + b"".join(held for *_, held in sections)


NESTED = task(
    {"first.tflite": SPLIT, "notes.txt": b"hello", "inner.task": task({"a/DENSE@2": DENSE})},
    zipfile.ZIP_DEFLATED,
)
LLM = litertlm((4, "tokenizer", b"words"), (3, "decoder", DENSE), (3, "decoder", SCALAR))


@pytest.fixture(autouse=True)
def bundles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("one.task").write_bytes(task({"labels.txt": b"a", "dense.tflite": DENSE}))
    Path("nested.task").write_bytes(NESTED)
    Path("llm.litertlm").write_bytes(LLM)
    np.savez("data.npz", x=X, y=[1])
    np.save("x.npy", X)


@pytest.mark.parametrize("model", ["one.task", "nested.task/inner.task", "llm.litertlm/decoder"])
@pytest.mark.parametrize(
    "line",
    [
        *("info M", "check M", "memory M", "memory M --target micro"),
        *("run M x.npy", "trace M x.npy", "debug M x.npy", "bench M --runs 1"),
        *("extract M x.npy --nodes 0:1 -o part.tflite", "compare M M@micro x.npy"),
        "eval M data.npz --task classify",
    ],
)
def test_a_command_treats_it_as_the_plain_file(cli, monkeypatch, line, model):
    Path("dense.tflite").write_bytes(DENSE)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"continue")))
    plain = cli(*line.replace("M", "dense.tflite").split())
    sys.stdin.seek(0)
    inside = cli(*line.replace("M", model).split())
    assert inside.status == plain.status < 2
    if not line.startswith(("bench", "compare")):  # which show times, and fold the path
        assert inside.out.replace(model, "dense.tflite") == plain.out


def test_an_interpreter_opens_a_bundles_bytes():
    interpreter = pytflite.Interpreter(model_content=Path("one.task").read_bytes())
    assert np.array_equal(interpreter.run(X)[0], Y)


@pytest.mark.parametrize(
    ("bundle", "models"), [("nested.task", [SPLIT, DENSE]), ("llm.litertlm", [DENSE, SCALAR])]
)
@pytest.mark.parametrize("suffix", ["", "/absent"])
def test_several_models_are_listed_by_paths_that_open_them(cli, bundle, models, suffix):
    _, *lines = cli.refusal("info", bundle + suffix).splitlines()
    assert [model_bytes(line.split("'")[1]) for line in lines] == models


def test_no_output_replaces_the_bundle(cli):
    os.link("nested.task", "o.npz")
    assert "one of the inputs" in cli.refusal(
        "run", "nested.task/inner.task", "x.npy", "-o", "o.npz"
    )
    assert Path("nested.task").read_bytes() == NESTED


@pytest.mark.parametrize("model", ["one.task", "nested.task/first.tflite", "llm.litertlm/decoder"])
def test_the_archive_limit_applies(cli, model):
    assert "the unpacked limit is 100" in cli.refusal("--limit", "unpacked=100", "info", model)


def test_inner_bundles_count_together_and_cannot_nest_for_ever():
    inner = task({"zeros": bytes(600)})
    with pytflite.Limits(unpacked=1000), pytest.raises(pytflite.LimitError):
        model_bytes(task({"a": inner, "b": inner}))
    for _ in range(8):
        inner = task({"inner": inner})
    with pytest.raises(pytflite.ModelError, match="more than 8 deep"):
        model_bytes(inner)


@pytest.mark.parametrize("whole", [NESTED, LLM], ids=["task", "litertlm"])
def test_a_damaged_bundle_gives_an_error_of_ours(whole):
    for at in range(8, len(whole), 7):
        with pytest.raises(pytflite.ModelError, match=r"cannot be read|damaged"):
            model_bytes(whole[:at])
        Path("damaged").write_bytes(whole[:at] + b"\xff" + whole[at + 1 :])
        with suppress(pytflite.Error):
            assert len(model_bytes("damaged")) < len(whole)


def test_a_real_litertlm(corpus):
    interpreter = pytflite.Interpreter(corpus / "pytorch/llama.litertlm")
    assert "decode" in interpreter.get_signature_list()
