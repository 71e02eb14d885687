"""An invoke under the debugger's control: where it stands, and what its tensors hold."""

import logging
import re
from dataclasses import replace
from functools import partial

from pytflite.arrays import Array
from pytflite.commands.debug.notation import parse_place
from pytflite.errors import BadStateError, BadValueError
from pytflite.files import FilePath
from pytflite.format.containers.opening import model_bytes
from pytflite.format.enums import TensorType
from pytflite.format.records import ABSENT
from pytflite.format.tensor_names import is_in_name
from pytflite.format.topology import called_subgraphs
from pytflite.inputs.fit import fit
from pytflite.inputs.load import load_inputs
from pytflite.inputs.request import Inputs
from pytflite.inputs.sources import read_source
from pytflite.interpreter.patches import Patches
from pytflite.interpreter.steps import Step, steps
from pytflite.render.text import place_text
from pytflite.runtime.entry import Entry
from pytflite.runtime.node import Node
from pytflite.runtime.options import RunOptions
from pytflite.runtime.subgraph import Subgraph
from pytflite.runtime.tensor import Storage, Tensor

log = logging.getLogger(__name__)

_OPERAND = re.compile(r"(in|out)([0-9]{0,9})")
_MOST_CANDIDATES_IN_A_MESSAGE = 12


class Session:
    """Every tensor is preserved, to be read long after its node ran."""

    def __init__(self, model: FilePath, inputs: Inputs, options: RunOptions) -> None:
        self.inputs = inputs
        self._open = partial(Entry.open, model_bytes(model), replace(options, preserve_all=True))
        entry = self._open()
        self._arrays = load_inputs(inputs, entry.inputs)
        self._begin(entry)

    def restart(self) -> None:
        """Go back to before the first node, with the first inputs and state, and no changes."""
        self._begin(self._open())  # a reset would leave tables filled and initialisers done

    def _begin(self, entry: Entry) -> None:
        entry.feed(self._arrays)
        self.entry = entry
        self.subgraph_of = {t: graph for graph in entry.graph.subgraphs for t in graph.tensors}
        self.step: Step | None = None
        self.is_over = False
        self.computed = dict.fromkeys(self.entry.subgraph.inputs)
        self._patches = Patches()
        self._steps = steps(entry.graph, entry.subgraph, self._patches)

    def advance(self) -> Node | None:
        """Run one node. None says that the invoke has just ended."""
        if self.is_over:
            raise BadStateError("the invoke is over: `restart` begins it again")
        self.is_over = True  # as it is if the node fails
        if (step := next(self._steps, None)) is None:
            return None
        self.step, self.is_over, node = step, False, step._node
        parameters = [t for t in node.inputs if not t.is_constant]  # a callee's have no node
        self.computed |= dict.fromkeys(parameters + node.outputs)
        return node

    @property
    def node(self) -> Node | None:
        """The last to have run."""
        return self.step._node if self.step else None

    def called_subgraphs(self) -> list[int]:
        """Those that nodes call, directly or not, in the subgraph where the invoke stands."""
        model = self.entry.graph.model
        here = self.node.subgraph_index if self.node else self.entry.subgraph.index
        return called_subgraphs(model, model.subgraphs[here].operators)

    def require_step(self) -> Step:
        if self.step is None:
            raise BadStateError("no node has run yet: `step` runs one")
        return self.step

    def subgraph(self, index: int) -> Subgraph:
        if index >= (count := len(self.entry.graph.subgraphs)):
            raise BadValueError(f"there is no subgraph {index}: the model has {count}")
        return self.entry.graph.subgraphs[index]

    def label(self, tensor: Tensor) -> str:
        return place_text(self.subgraph_of[tensor].index, tensor.index, self.entry.subgraph.index)

    def find(self, text: str) -> Tensor:
        """A tensor by its place, as the last node's "in1" or "out", or by its name or a part."""
        if place := parse_place(text, self.entry.subgraph.index):
            tensors = self.subgraph(place[0]).tensors
            if place[1] >= len(tensors):
                raise BadValueError(f"there is no tensor {text}: there are {len(tensors)}")
            return tensors[place[1]]
        if match := _OPERAND.fullmatch(text):
            node, position = self.require_step()._node, int(match[2] or 0)
            tensors = node.inputs if match[1] == "in" else node.outputs
            if position >= len(tensors) or tensors[position].index == ABSENT:
                raise BadValueError(f"{node} has no {match[1]}put {position}")
            return tensors[position]
        return (self.entry.inputs | self.entry.outputs).get(text) or self._named(text)

    def read(self, tensor: Tensor) -> Array:
        is_held = tensor.storage in (Storage.CONSTANT, Storage.STATE) and tensor.is_allocated
        if not (is_held or tensor in self.computed):
            raise BadStateError(f"tensor {self.label(tensor)} has not been computed yet")
        return self._patches.read(tensor)

    def storable(self, tensor: Tensor) -> Array:
        if tensor.type is TensorType.VARIANT:
            raise BadValueError(f"{tensor} holds no plain values")
        return self.read(tensor)

    def computed_by_name(self) -> dict[str, Array]:
        """The inputs, and what the nodes have given so far. No two share a name."""
        arrays = {}
        for tensor in self.computed:
            if tensor.type is not TensorType.VARIANT:
                name = tensor.name
                while not name or name in arrays:
                    name += f"#{self.label(tensor)}"
                arrays[name] = self.read(tensor)
        return arrays

    def write(self, tensor: Tensor, path: FilePath) -> None:
        """Replace a tensor's values from a file, until the next restart."""
        plain = Inputs(sample_rate=self.inputs.sample_rate)
        shape, array = self.storable(tensor).shape, read_source(path, tensor, plain)
        is_stored = array.values.dtype.kind in "iu"
        fit(array, tensor, self.inputs if array.medium else Inputs(raw=is_stored))
        if array.values.shape != shape:
            raise BadValueError(f"{array.origin} must have the shape of {tensor}")
        if tensor.is_constant:
            self._patches.put(self.subgraph_of[tensor], tensor, array.values.copy())
        else:
            tensor.data[...] = array.values
        if array.conversions:
            log.info("%s: %s", array.origin, "; ".join(array.conversions))
        if self._is_spent(tensor):
            log.info("every node that reads this tensor has already run")

    def _is_spent(self, tensor: Tensor) -> bool:
        main, node = self.entry.subgraph, self.node
        if node not in main.nodes or self.subgraph_of[tensor] is not main or tensor in main.outputs:
            return False
        return not any(tensor in later.inputs for later in main.nodes[node.index + 1 :])

    def _named(self, text: str) -> Tensor:
        found = [tensor for tensor in self.subgraph_of if tensor.name == text]
        found = found or [t for t in self.subgraph_of if is_in_name(text, t.name)]
        if not found:
            raise BadValueError(f"no tensor has {text!r} in its name")
        if len(found) > 1:
            shown = ", ".join(map(self.label, found[:_MOST_CANDIDATES_IN_A_MESSAGE]))
            raise BadValueError(f"{len(found)} tensors have {text!r} in their names: try {shown}")
        return found[0]
