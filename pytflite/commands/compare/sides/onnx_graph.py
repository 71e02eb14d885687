"""The little of an ONNX file that a comparison needs, read without ONNX's own package."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from heapq import heappop, heappush

# Field numbers, from onnx.proto.
_MODEL_GRAPH = 7
_GRAPH_NODE, _GRAPH_INPUT, _GRAPH_OUTPUT = 1, 11, 12
_NODE_INPUT, _NODE_OUTPUT, _NODE_OP, _NODE_ATTRIBUTE = 1, 2, 4, 5
_ATTRIBUTE_GRAPHS = 6, 11
_VALUE_NAME = 1
_LENGTH_DELIMITED = 2


@dataclass(frozen=True)
class OnnxNode:
    number: int  # its place in the file
    op: str
    inputs: list[str]  # with all that its branches or its body read
    outputs: list[str]


def read_nodes(content: bytes) -> list[OnnxNode]:
    """The main graph's nodes, each after those that it reads.

    The format asks for that order, but onnxruntime does not, so edited files often lack it.
    """
    stored = [
        node for graph in _fields(content, _MODEL_GRAPH) for node in _fields(graph, _GRAPH_NODE)
    ]
    nodes = [
        OnnxNode(number, "".join(_texts(node, _NODE_OP)), _reads(node), _texts(node, _NODE_OUTPUT))
        for number, node in enumerate(stored)
    ]
    writers = {name: node.number for node in nodes for name in node.outputs if name}
    awaited = [{writers[name] for name in node.inputs if name in writers} for node in nodes]
    readers = defaultdict(list)
    for number, sources in enumerate(awaited):
        for source in sources:
            readers[source].append(number)
    ready, ordered = [number for number, sources in enumerate(awaited) if not sources], []
    while ready:  # the earliest first, so that a file which is in order stays as it is
        ordered.append(nodes[done := heappop(ready)])
        for reader in readers[done]:
            awaited[reader].remove(done)
            if not awaited[reader]:
                heappush(ready, reader)
    return ordered


def _reads(node: bytes) -> list[str]:
    """An If or a Loop also reads, by name, whatever is in scope around it."""
    names = _texts(node, _NODE_INPUT)
    for attribute in _fields(node, _NODE_ATTRIBUTE):
        for graph in (g for number in _ATTRIBUTE_GRAPHS for g in _fields(attribute, number)):
            inner = _fields(graph, _GRAPH_NODE)
            own = {name for item in inner for name in _texts(item, _NODE_OUTPUT)}
            own |= {n for end in _fields(graph, _GRAPH_INPUT) for n in _texts(end, _VALUE_NAME)}
            names += [name for item in inner for name in _reads(item) if name not in own]
    return names


def _texts(message: bytes, number: int) -> list[str]:
    return [text.decode(errors="replace") for text in _fields(message, number)]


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
