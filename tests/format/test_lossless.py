"""A file that is read and written again holds what it held, as LiteRT's own schema reads it."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import pytflite
from pytflite.format import writer
from pytflite.format.reader import load_model, salvage_model
from pytflite.format.writer import write_model
from tests.format.files import WEIGHTS, Editable, X, Y, dense, plain, schema
from tests.support.build import Net, const, out, rand
from tests.support.metadata import described
from tests.support.wheels import RESOLVERS, drive, in_child, needs_wheel, run_wheel

# LiteRT reads memory that it has not written, so two runs of the same file differ.
STALE_ON_LITERT = {"faults/read_before_written_node3.tflite", "reports/if_duplicate_output.tflite"}


def copy_of(content):
    return write_model(load_model(content))


def values(item):
    """An object of LiteRT's schema as plain values. To be empty is the same as to be absent."""
    if item is None or isinstance(item, int):
        return item
    if isinstance(item, np.ndarray):
        return item.tobytes() or None
    if isinstance(item, list):
        return [values(element) for element in item] or None
    if hasattr(item, "__dict__"):
        return {name: values(value) for name, value in vars(item).items()}
    return None if item == b"" else item


def as_litert_reads(content):
    """Every field, with what each index of a buffer or an operator code stands for in its place."""
    model = schema().ModelT.InitFromPackedBuf(content, 0)
    buffers = [
        ("appended", content[b.offset : b.offset + b.size]) if b.offset > 1 else values(b.data)
        for b in model.buffers or []
    ] or [None]
    for code in model.operatorCodes or []:
        code.builtinCode = code.deprecatedBuiltinCode = max(
            code.builtinCode, code.deprecatedBuiltinCode
        )
    no_quantization = values(schema().QuantizationParametersT())
    for graph in model.subgraphs:
        for tensor in graph.tensors or []:
            tensor.buffer = buffers[tensor.buffer]
            if values(tensor.quantization) == no_quantization:
                tensor.quantization = None
        for operator in graph.operators or []:
            operator.opcodeIndex = model.operatorCodes[operator.opcodeIndex]
    for entry in model.metadata or []:
        entry.buffer = buffers[entry.buffer]
    if model.metadataBuffer is not None:
        model.metadataBuffer = [buffers[index] for index in model.metadataBuffer]
    model.buffers = model.operatorCodes = None
    return values(model)


def attached(content):
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return None
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return [(m.filename, m.compress_type, archive.read(m)) for m in archive.infolist()]


def assert_copied_whole(content, copy, name=None):
    original, copied = (replace(load_model(file), attached_zip=b"") for file in (content, copy))
    # Not `assert a == b`, as pytest would take minutes to show the difference.
    checks = {
        "records": plain(copied) == plain(original),
        "fields": as_litert_reads(copy) == as_litert_reads(content),
        "zip": attached(copy) == attached(content),
    }
    assert all(checks.values()), (name, checks)


@pytest.fixture(scope="module")
def copies(corpus):
    """Each corpus model's bytes, and those of our copy, by its path in the corpus."""
    paths = sorted(corpus.rglob("*.tflite"))
    assert paths
    contents = {path.relative_to(corpus).as_posix(): path.read_bytes() for path in paths}
    return {name: (content, copy_of(content)) for name, content in contents.items()}


def test_every_corpus_model_reads_back_equal(copies):
    for name, (content, copy) in copies.items():
        assert_copied_whole(content, copy, name)


def run_on_litert(content):
    """The outputs for one input, or None if LiteRT refuses the model."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    rng = np.random.default_rng(0)
    try:
        kernels = OpResolverType[RESOLVERS["litert-undelegated"]]
        interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
        inputs = interpreter.get_input_details()
        return drive(
            interpreter,
            [[rng.integers(1, 3, d["shape"], np.uint8).astype(d["dtype"]) for d in inputs]],
        )
    except (ValueError, RuntimeError):
        return None


@needs_wheel("litert")
def test_litert_runs_the_copies_of_corpus_models_as_it_runs_the_originals(copies):
    ran = 0
    for name, (content, copy) in copies.items():
        # Micro runs its own examples below, and one of them crashes LiteRT.
        if name.startswith("micro/") or name in STALE_ON_LITERT:
            continue
        expected = in_child(run_on_litert, content)
        np.testing.assert_equal(in_child(run_on_litert, copy), expected, name)
        ran += expected is not None
    assert ran > len(copies) // 2


def test_micro_runs_the_copies_of_its_models_as_it_runs_the_originals(copies):
    names = [name for name in copies if name.startswith(("micro/", "seanet/"))]
    assert names
    for name in names:
        content, copy = copies[name]
        graph, rng = load_model(content).subgraphs[0], np.random.default_rng(0)
        inputs = [graph.tensors[index] for index in graph.inputs]
        feeds = [[rng.integers(0, 100, t.shape).astype(t.type.dtype) for t in inputs]]
        expected = run_wheel("micro", content, feeds)
        np.testing.assert_equal(run_wheel("micro", copy, feeds), expected, name)


def test_fields_that_no_kernel_reads_are_kept():
    file = Editable()
    file.tensors[0].quantization = schema().QuantizationParametersT(min=[-1.5], max=[2])
    file.tensors[1].quantization = schema().QuantizationParametersT(scale=[1, 2], zeroPoint=[0])
    file.tensors[2].variantTensors = [schema().VariantSubTypeT([2, 3], 9, True)]
    file.operator.mutatingVariableInputs = [True, False, False]
    file.operator.customOptions, file.operator.customOptionsFormat = [1, 2], 1
    file.operator.debugMetadataIndex, file.graph.debugMetadataIndex = 0, 4
    file.model.metadataBuffer = [1]
    assert_copied_whole(file.content(), copy_of(file.content()))


def test_the_zip_is_packed_again_for_its_new_place():
    model = load_model(described(dense(), None, {"labels.txt": "cat\ndog", "é/b": ""}))
    copy = write_model(replace(model, description="longer " * 20))
    assert attached(copy) == [("labels.txt", 8, b"cat\ndog"), ("é/b", 8, b"")]
    # Python finds a zip wherever it was moved to. Other readers go by the offset that it states.
    assert int.from_bytes(copy[-6:-2], "little") == copy.index(b"PK\1\2")


def test_a_damaged_zip_is_not_written():
    content = described(dense(), None, {"labels.txt": "cat"}).replace(b"PK\1\2", b"PK\0\0")
    with pytest.raises(pytflite.Error, match="zip inside the model is damaged"):
        copy_of(content)


def test_weights_that_look_like_the_end_of_a_zip_are_not_one():
    net = Net()
    weights = net.tensor(const(list(b"PK\5\6" + bytes(range(40))), "uint8"))
    content = write_model(net.model(weights))
    assert not load_model(content).attached_zip
    assert copy_of(content) == content


def entries(*names):
    return [schema().MetadataT(name, 1) for name in names]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: {"metadata": entries("a", "a")}, "two Metadata entries named 'a'"),
        (lambda: {"metadata": entries("COMPRESSION_METADATA")}, "compressed weights"),
        (lambda: {"description": b"\xff"}, "description that is not UTF-8"),
        (lambda: {"metadataBuffer": [9]}, "refers to no buffer"),
        (lambda: {"externalBuffers": [schema().ExternalBufferT(1)]}, "external buffers"),
    ],
)
def test_what_the_records_cannot_hold_is_run_and_is_not_written(change, cause):
    file = Editable()
    vars(file.model).update(change())
    np.testing.assert_equal(pytflite.Interpreter(model_content=file.content()).run(X), [Y])
    with pytest.raises(pytflite.UnsupportedError, match=cause):
        copy_of(file.content())


def test_a_field_from_a_newer_schema_is_not_dropped(monkeypatch):
    def start(builder):
        builder.StartObject(7)
        builder.PrependInt32Slot(6, 1, 0)

    monkeypatch.setattr(schema(), "SubGraphStart", start)
    with pytest.raises(pytflite.UnsupportedError, match="SubGraph from a newer schema"):
        copy_of(Editable().content())


def test_a_salvaged_model_is_not_written():
    file = Editable()
    file.tensors[1].buffer = 7
    with pytest.raises(pytflite.UnsupportedError, match="buffer 7"):
        write_model(salvage_model(file.content()))


def test_weights_too_large_for_a_flatbuffer_follow_it(monkeypatch):
    net = Net()
    odd = net.tensor(const([1, 2, 3], "int8"))
    inputs = [rand("float32", X.shape), const(WEIGHTS, "float32"), None]
    model = net.model(net.op("FULLY_CONNECTED", inputs, out("float32", Y.shape)), odd)
    monkeypatch.setattr(writer, "_MOST_INLINE_BYTES", WEIGHTS.nbytes + 3)
    small = load_model(described(model, None, {"labels.txt": "cat"}))
    assert not any(tensor.is_appended for tensor in small.subgraphs[0].tensors)
    monkeypatch.setattr(writer, "_MOST_INLINE_BYTES", WEIGHTS.nbytes + 2)
    content = write_model(small)
    monkeypatch.undo()
    stored = schema().ModelT.InitFromPackedBuf(content, 0).buffers
    assert [(b.offset % 16, b.size) for b in stored if b.offset] == [(0, 3), (0, WEIGHTS.nbytes)]
    large = load_model(content)
    assert [t.is_appended for t in large.subgraphs[0].tensors] == [True, False, True, False]
    assert large.metadata == {"buffer_location": b"outside flatbuffers"}
    assert attached(content) == [("labels.txt", 8, b"cat")]
    assert_copied_whole(content, copy_of(content))
    np.testing.assert_equal(run_wheel("litert", content, [[X]]), [[Y, [1, 2, 3]]])


@needs_wheel("litert")
def test_what_cannot_be_written_does_not_stop_a_comparison_with_xnnpack(tmp_path):
    content = described(replace(dense(), description="abc"), None, {"labels.txt": "cat"})
    path = tmp_path / "m.tflite"
    path.write_bytes(content.replace(b"PK\1\2", b"PK\0\0").replace(b"abc", b"a\xffc"))
    result = pytflite.compare(path, f"{path}@native-xnnpack", pytflite.Inputs([X]), backend="numpy")
    assert result.passed
