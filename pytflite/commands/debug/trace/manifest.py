"""The JSON that describes a saved trace. Every version that has shipped must stay readable."""

import json
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np

from pytflite.commands.debug.statistics import Statistics
from pytflite.commands.debug.trace.records import (
    NonFinite,
    Trace,
    TracedInvoke,
    TracedNode,
    TracedTensor,
)
from pytflite.commands.info.info import QuantizationInfo
from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.inputs.readers.trace_files import (
    FORMAT,
    MANIFEST,
    STREAM_VERSION,
    VERSION,
    Json,
    parsing_manifest,
    read_manifest,
    write_tensor,
)


def manifest_of(trace: Trace) -> Json:
    """Only a stream needs version 2, so older readers can still open any other trace."""
    left_out = ("path",) if trace.invokes else ("path", "invoke", "invokes")
    fields = asdict(trace, dict_factory=lambda items: {k: v for k, v in items if k not in left_out})
    return {"format": FORMAT, "version": STREAM_VERSION if trace.invokes else VERSION} | fields


def write_manifest(archive: zipfile.ZipFile, trace: Trace) -> None:
    # Only a damaged model's scales can be NaN or infinite. Strict JSON has them as strings.
    strict = json.loads(json.dumps(manifest_of(trace)), parse_constant=str)
    write_tensor(archive, MANIFEST, np.array(json.dumps(strict).encode()))


def load_trace(path: FilePath) -> Trace:
    """Open a saved trace. Its tensors stay on disk until `values` asks for one."""
    path = Path(path)
    if (manifest := read_manifest(path)) is None:
        raise BadValueError(
            f"{str(path)!r} is not a trace: it has no manifest from `pytflite trace -o`"
        )
    with parsing_manifest(path):
        return _trace(manifest, path.resolve())


def _trace(stored: Json, path: Path) -> Trace:
    first = stored["first_non_finite"]
    invokes = [
        TracedInvoke(_named(i["inputs"]), _named(i["outputs"])) for i in stored.get("invokes", ())
    ]
    nodes = [_node(node) for node in stored["nodes"]]
    if any(node.invoke not in range(len(invokes) or 1) for node in nodes):
        raise ValueError("a node is in no invoke")
    return Trace(
        model_sha256=stored["model_sha256"],
        numerics=stored["numerics"],
        signature=stored["signature"],
        subgraph=stored["subgraph"],
        inputs=_named(stored["inputs"]),
        outputs=_named(stored["outputs"]),
        nodes=nodes,
        first_non_finite=first and NonFinite(_node(first["node"]), _tensors(first["inputs"])),
        path=path,
        invokes=invokes,
    )


def _node(stored: Json) -> TracedNode:
    parsed: Json = {"inputs": tuple(stored["inputs"]), "outputs": _tensors(stored["outputs"])}
    return TracedNode(**stored | parsed)


def _named(stored: Json) -> dict[str, TracedTensor]:
    return {name: _tensor(tensor) for name, tensor in stored.items()}


def _tensors(stored: list[Json]) -> list[TracedTensor]:
    return [_tensor(tensor) for tensor in stored]


def _tensor(stored: Json) -> TracedTensor:
    quantization, statistics = stored["quantization"], stored["statistics"]
    if quantization:
        scales = [float(scale) for scale in quantization["scales"]]
        quantization = QuantizationInfo(**quantization | {"scales": scales})
    parsed = {
        "shape": tuple(stored["shape"]),
        "quantization": quantization,
        "statistics": statistics and Statistics(**statistics),
    }
    return TracedTensor(**stored | parsed)
