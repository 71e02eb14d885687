"""A graph opened at one entry point: what every command, and each Interpreter, runs."""

from collections.abc import Mapping
from typing import Self

from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.files import FilePath
from pytflite.format.entry_points import find_entry_point
from pytflite.format.reader import load_model
from pytflite.runtime import values
from pytflite.runtime.graph import Graph
from pytflite.runtime.options import RunOptions
from pytflite.runtime.tensor import Tensor
from pytflite.runtime.wiring import require_sound_indices

ModelSource = FilePath | bytes


class Entry:
    """A signature's subgraph, or the first one, with its inputs and outputs by name.

        entry = Entry.open("model.tflite", options)
        outputs = entry.run({"image": pixels})

    Entries over one graph share its state, as a model's signatures do.
    """

    def __init__(self, graph: Graph, signature: str | None = None) -> None:
        point = find_entry_point(graph.model, signature)
        self.graph = graph
        self.signature = point.signature
        self.subgraph = graph.subgraphs[point.subgraph]
        self.inputs = {name: self.subgraph.tensors[i] for name, i in point.inputs.items()}
        self.outputs = {name: self.subgraph.tensors[i] for name, i in point.outputs.items()}

    @classmethod
    def open(cls, source: ModelSource, options: RunOptions) -> Self:
        """A new graph for a command, which refuses at once a model that cannot be run."""
        # An Interpreter has no use for these, and starts sooner without them.
        import logging

        from pytflite.format.image_hints import with_image_hints

        log = logging.getLogger(__name__)
        require_sound_indices(model := load_model(source))
        graph = Graph(with_image_hints(model).as_read_from(model.content), options)
        graph.require_runnable()
        if model.card_damage:
            log.info("%s", model.card_damage)
        entry = cls(graph, options.signature)
        others = [s.key for s in model.signatures if s.key != entry.signature]
        if others and options.signature is None:
            log.info("running the first subgraph (--signature chooses one of %s)", others)
        return entry

    def allocate(self) -> None:
        self.graph.allocate(self.subgraph)

    def feed(self, arrays: Mapping[str, ArrayLike]) -> None:
        """Resize the inputs to fit these values, allocate, and set them. Nothing is cast."""
        self.feed_tensors({self.inputs[name]: array for name, array in arrays.items()})

    def feed_tensors(self, given: Mapping[Tensor, ArrayLike]) -> None:
        arrays = {tensor: values.to_array(tensor, value) for tensor, value in given.items()}
        for tensor, array in arrays.items():
            self.subgraph.resize_input(tensor, array.shape)
        self.allocate()
        for tensor, array in arrays.items():
            values.write(tensor, array)

    def run(self, arrays: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """Feed, invoke, and copy the outputs."""
        self.feed(arrays)
        self.subgraph.invoke()
        return {name: tensor.data.copy() for name, tensor in self.outputs.items()}
