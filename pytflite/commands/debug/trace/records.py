"""A trace: what each node gave in one invoke or a stream. The fields are its manifest's."""

from dataclasses import dataclass, field
from pathlib import Path

from pytflite.arrays import Array, Shape
from pytflite.commands.debug.statistics import FIGURES, Statistics, figures
from pytflite.commands.info.info import QuantizationInfo
from pytflite.errors import BadStateError
from pytflite.inputs.readers.trace_files import read_tensor
from pytflite.render.notebook import notebook_html
from pytflite.render.report import Table
from pytflite.render.text import place_text


@dataclass(frozen=True)
class TracedTensor:
    """What a tensor held at one moment of the invoke. `Trace.values` reads its array."""

    index: int
    name: str
    type: str
    shape: Shape
    quantization: QuantizationInfo | None
    statistics: Statistics | None
    key: str | None  # of its array in the .npz file, if that holds it


@dataclass(frozen=True)
class TracedNode:
    """One run of a node. A node in the body of a loop has one for each pass."""

    subgraph: int
    index: int
    op: str
    visit: int  # how often the node had run before, as it does in the body of a loop
    inputs: tuple[int, ...]
    outputs: list[TracedTensor]  # followed by any variables, which a node updates in place
    invoke: int = 0  # its place in a stream. Visits are counted afresh in each.


@dataclass(frozen=True)
class TracedInvoke:
    """What one invoke of a stream took and gave."""

    inputs: dict[str, TracedTensor]
    outputs: dict[str, TracedTensor]


@dataclass(frozen=True)
class NonFinite:
    """The first node to give a NaN or an infinity, and what it read."""

    node: TracedNode
    inputs: list[TracedTensor]


@dataclass(frozen=True)
class Trace:
    """One invoke, node by node. Statistics are in memory, and any values in the file at `path`.

    Of a stream, `inputs` are the first invoke's, `outputs` the last one's, and `invokes` has all.
    """

    model_sha256: str
    numerics: str
    signature: str | None
    subgraph: int  # where the invoke began
    inputs: dict[str, TracedTensor]  # by the names that commands take
    outputs: dict[str, TracedTensor]
    nodes: list[TracedNode] = field(repr=False)  # in the order that they finished
    first_non_finite: NonFinite | None
    path: Path | None = field(default=None, compare=False)  # not in the manifest
    invokes: list[TracedInvoke] = field(default_factory=list, repr=False)

    def values(self, tensor: TracedTensor) -> Array:
        """What the tensor stored, read from the trace's file."""
        if self.path is None:
            raise BadStateError("this trace has only statistics: make it with output=FILE")
        if tensor.key is None:
            raise BadStateError(f"the trace does not hold the values of {tensor.name!r}")
        return read_tensor(self.path, tensor.key)

    def _repr_html_(self) -> str:
        labelled = [("", "input", tensor) for tensor in self.inputs.values()]
        labelled += [(node_label(self, n), n.op, t) for n in self.nodes for t in n.outputs]
        rows = [
            (label, op, t.index, t.name, t.type, list(t.shape), *figures(t.statistics))
            for label, op, t in labelled
        ]
        caption = f"Trace with {self.numerics} numerics"
        if first := self.first_non_finite:
            caption += f". The first NaN or Inf comes from node {node_label(self, first.node)}"
        headers = "node", "operator", "tensor", "name", "type", "shape", *FIGURES
        return notebook_html(Table(headers, rows, caption))


def node_label(trace: Trace, node: TracedNode) -> str:
    """Such as "3", or "1/3#2" for the third run of node 3 of subgraph 1. "3@5" is in invoke 5."""
    place = place_text(node.subgraph, node.index, trace.subgraph)
    label = f"{place}#{node.visit}" if node.visit else place
    return f"{label}@{node.invoke}" if trace.invokes else label
