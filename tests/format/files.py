"""A small model, and ways to change it with a writer that is not ours."""

import dataclasses
from collections.abc import Mapping

import flatbuffers
import numpy as np
import pytest

import pytflite
from pytflite.format.writer import write_model
from tests.support.build import Net, const, out, rand

WEIGHTS = np.arange(6, dtype=np.float32).reshape(2, 3)
X = np.array([[1, -2, 4]], np.float32)
Y = X @ WEIGHTS.T


def dense():
    """Tensor 0 is the input, 1 the weights and 2 the output. There is no bias."""
    net = Net()
    inputs = [rand("float32", X.shape), const(WEIGHTS, "float32"), None]
    return net.model(net.op("FULLY_CONNECTED", inputs, out("float32", Y.shape)))


def plain(value):
    """Records as values that compare by content."""
    if value is None or isinstance(value, int | str):
        return value
    if dataclasses.is_dataclass(value):
        compared = (f.name for f in dataclasses.fields(value) if f.compare)
        return {name: plain(getattr(value, name)) for name in compared}
    if isinstance(value, Mapping):
        return getattr(value, "table", None), dict(value)
    if isinstance(value, np.ndarray | memoryview):
        return np.asarray(value).dtype, value.tobytes()
    return [plain(item) for item in value] if isinstance(value, tuple) else value


def schema():
    return pytest.importorskip("ai_edge_litert.schema_py_generated")


class Editable:
    """A model as the objects of LiteRT's own, newer schema."""

    def __init__(self, model=None):
        self.model = schema().ModelT.InitFromPackedBuf(write_model(model or dense()), 0)
        self.graph = self.model.subgraphs[0]
        self.tensors, self.operator = self.graph.tensors, self.graph.operators[0]
        self.code = self.model.operatorCodes[0]

    def content(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def run(content, *inputs):
    return pytflite.Interpreter(model_content=content, backend="numpy").run(*inputs)


def assert_computes_y(content):
    np.testing.assert_array_equal(run(content, X)[0], Y, strict=True)
