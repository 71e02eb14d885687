"""An invoke that stops after each node."""

from collections.abc import Iterator, Mapping
from typing import Any

from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.errors import BadStateError
from pytflite.interpreter.patches import Patches
from pytflite.runtime.graph import Graph
from pytflite.runtime.node import Node
from pytflite.runtime.subgraph import Subgraph
from pytflite.runtime.tensor import Tensor


class Step:
    """A node that has just run. `op` is a name such as "CONV_2D"."""

    def __init__(
        self, node: Node, seconds: float, graph: Graph, entry: Subgraph, patches: Patches
    ) -> None:
        self.index = node.index
        self.op = node.op
        self.subgraph = node.subgraph_index
        self.seconds = seconds
        self.inputs = tuple(StepTensor(tensor, patches, entry) for tensor in node.inputs)
        self.outputs = tuple(_Output(tensor, patches, entry) for tensor in node.outputs)
        self._node = node
        self._graph = graph

    def __repr__(self) -> str:
        return f"<Step: {self._node}>"

    @property
    def options(self) -> Mapping[str, Any]:
        """The operator's options, by their names in the schema."""
        return dict(self._node.options)


class StepTensor:
    """An input or output of a step. An input that the model leaves out has the index -1."""

    def __init__(self, tensor: Tensor, patches: Patches, entry: Subgraph) -> None:
        self.index = tensor.index
        self.name = tensor.name
        self._tensor = tensor
        self._patches = patches
        self._outlives_step = tensor.is_constant or tensor in entry.kept
        self._is_current = True

    def __repr__(self) -> str:
        return f"<{self._tensor}>"

    @property
    def data(self) -> Array:
        """The tensor's memory, until the next step. Only an output's can be written."""
        if not (self._is_current or self._outlives_step):
            raise BadStateError(
                f"the memory of {self._tensor} has been reused since its step: copy `data` inside "
                "the loop, or make the interpreter with experimental_preserve_all_tensors=True"
            )
        return self._view()

    @data.setter
    def data(self, values: ArrayLike) -> None:
        self.data[...] = values

    def _view(self) -> Array:
        view = self._patches.read(self._tensor).view()
        view.setflags(write=False)
        return view


class _Output(StepTensor):
    _draft: Array | None = None  # what the caller writes to, in the place of a folded tensor

    def _view(self) -> Array:
        if not self._is_current:
            return super()._view()
        if not self._tensor.is_constant:
            return self._tensor.data.view()
        if self._draft is None:
            self._draft = self._patches.read(self._tensor).copy()
        return self._draft.view()


def steps(graph: Graph, entry: Subgraph, patches: Patches | None = None) -> Iterator[Step]:
    """Step through a subgraph that is ready, and through those that it calls."""
    patches, arena, this_invoke = patches or Patches(), entry.arena, entry.invoke_count + 1
    for node, seconds in entry.steps():
        patches.apply(node, graph)
        step = Step(node, seconds, graph, entry, patches)
        yield step
        if not entry.is_ready or entry.arena is not arena or entry.invoke_count != this_invoke:
            raise BadStateError(
                "the interpreter was invoked or resized during steps(): start again"
            )
        for output in step.outputs:
            if output._draft is not None:
                patches.put(graph.subgraphs[step.subgraph], output._tensor, output._draft)
        for tensor in step.inputs + step.outputs:
            tensor._is_current = False
