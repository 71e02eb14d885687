"""The little of an ONNX file that a comparison needs, read without ONNX's own package."""

from collections.abc import Iterable
from dataclasses import dataclass

# Field numbers, from onnx.proto.
_MODEL_GRAPH = 7
_GRAPH_NODE, _GRAPH_OUTPUT = 1, 12
_NODE_INPUT, _NODE_OUTPUT, _NODE_OP = 1, 2, 4
_VALUE_NAME = 1
_LENGTH_DELIMITED = 2


@dataclass(frozen=True)
class OnnxNode:
    op: str
    inputs: list[str]
    outputs: list[str]


def read_nodes(content: bytes) -> list[OnnxNode]:
    """The main graph's nodes, which the format keeps in an order that they can run in."""

    def texts(node: bytes, number: int) -> list[str]:
        return [text.decode(errors="replace") for text in _fields(node, number)]

    return [
        OnnxNode(
            "".join(texts(node, _NODE_OP)), texts(node, _NODE_INPUT), texts(node, _NODE_OUTPUT)
        )
        for graph in _fields(content, _MODEL_GRAPH)
        for node in _fields(graph, _GRAPH_NODE)
    ]


def with_outputs(content: bytes, names: Iterable[str]) -> bytes:
    """Protocol buffers merge when they are joined, so this adds to the graph's outputs."""
    outputs = (field(_GRAPH_OUTPUT, field(_VALUE_NAME, name.encode())) for name in names)
    return content + field(_MODEL_GRAPH, b"".join(outputs))


def field(number: int, payload: bytes) -> bytes:
    """A string or a message, under a field number below 16."""
    from google.protobuf.wrappers_pb2 import BytesValue

    sized: bytes = BytesValue(value=payload).SerializeToString()[1:] or b"\0"
    return bytes([number << 3 | _LENGTH_DELIMITED]) + sized


def _fields(message: bytes, number: int) -> list[bytes]:
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.unknown_fields import UnknownFieldSet

    fields = UnknownFieldSet(Empty.FromString(message))
    return [f.data for f in fields if (f.field_number, f.wire_type) == (number, _LENGTH_DELIMITED)]
