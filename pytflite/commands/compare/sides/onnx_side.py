"""An .onnx file, run by onnxruntime."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pytflite.commands.compare.sides.onnx_graph import read_nodes, with_outputs
from pytflite.commands.compare.sides.side import INPUT, Feed, Side, SideTensor, Values
from pytflite.errors import ModelError, UnsupportedError, import_extra
from pytflite.files import FilePath
from pytflite.format.containers.opening import read_file
from pytflite.format.enums import TensorType
from pytflite.format.records import TensorRecord

_TYPES = {f"tensor({type_})": type_ for type_ in TensorType if type_.dtype.name == str(type_)} | {
    "tensor(float)": TensorType.FLOAT32,
    "tensor(double)": TensorType.FLOAT64,
    "tensor(string)": TensorType.STRING,
}
_QUANTIZING = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
_FATAL_ONLY = 4  # its errors arrive as exceptions, and need not be logged as well


class OnnxSide(Side):
    """An ONNX model, run without optimisations and with every inner tensor made an output."""

    is_tflite = False

    def __init__(self, label: str, path: FilePath, threads: int) -> None:
        super().__init__(label, path)
        runtime, content = import_extra("onnxruntime", "onnx"), read_file(path)
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, _FATAL_ONLY
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path",
            str(Path(path).absolute().parent),
        )
        with self._reporting():
            session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
            ends = [output.name for output in session.get_outputs()]
            nodes = read_nodes(content)
            inner = [name for node in nodes for name in node.outputs if name and name not in ends]
            exposed = with_outputs(content, inner)
            self._session = runtime.InferenceSession(exposed, options, ["CPUExecutionProvider"])
        self.has_reduced_weights = any(node.op in _QUANTIZING for node in nodes)
        for index, given in enumerate(session.get_inputs()):
            if given.type not in _TYPES:
                raise UnsupportedError(f"the input {given.name!r} of {label} is a {given.type}")
            self.inputs[given.name] = SideTensor(0, index, _record(given), INPUT)
        records = {o.name: _record(o) for o in self._session.get_outputs() if o.type in _TYPES}
        made = dict(self.inputs)
        # A sequence is no tensor, so what reads one reads the tensors that it was made of.
        sources: dict[str, tuple[SideTensor, ...]] = {name: (s,) for name, s in made.items()}
        for node in nodes:
            reads = tuple(tensor for name in node.inputs for tensor in sources.get(name, ()))
            for position, name in enumerate(node.outputs):
                if name in records and (reads or name in ends):
                    made[name] = SideTensor(
                        0, len(made), records[name], node.op, node.number, reads, position
                    )
                if name:
                    sources[name] = (made[name],) if name in made else tuple(dict.fromkeys(reads))
        for name in ends:
            if name in records and name not in made:
                made[name] = SideTensor(0, len(made), records[name], "constant")
        self.tensors = list(made.values())
        self.outputs = {name: made[name] for name in ends if name in made}

    def run(self, feed: Feed, row: int, rows: int) -> Values:
        computed = [tensor for tensor in self.tensors if tensor not in feed]
        given = {
            tensor.name: np.char.decode(values.astype(bytes)) if values.dtype.hasobject else values
            for tensor, values in feed.items()
        }
        with self._reporting():
            results = self._session.run([tensor.name for tensor in computed], given)
        pairs = (*feed.items(), *zip(computed, results, strict=False))
        return {(tensor, 0): values for tensor, values in pairs}

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # onnxruntime's classes have no other base in common
            raise ModelError(f"onnxruntime cannot run {self.label}: {error}") from error


def _record(argument: Any) -> TensorRecord:
    allowed = tuple(size if isinstance(size, int) else -1 for size in argument.shape)
    shape = tuple(map(abs, allowed))
    return TensorRecord(argument.name, _TYPES[argument.type], shape, shape_signature=allowed)
