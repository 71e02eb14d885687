"""One side of a comparison: its tensors, how they are wired, and a way to get their values."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from pytflite.arrays import Array
from pytflite.files import FilePath
from pytflite.format.records import TensorRecord
from pytflite.format.tensor_names import short_name
from pytflite.runtime.declarations import Declarations
from pytflite.runtime.registry import REGISTRY

INPUT = "input"  # in the place of an operator


@dataclass(frozen=True, eq=False)
class SideTensor:
    """A tensor that a side takes or computes, without its values. It is equal only to itself."""

    subgraph: int
    index: int
    record: TensorRecord
    op: str
    node: int | None = None
    reads: tuple["SideTensor", ...] = ()  # without constants
    position: int = 0  # among its node's outputs

    def __repr__(self) -> str:
        return f"<SideTensor {self.subgraph}/{self.index} {self.name!r}>"

    @property
    def name(self) -> str:
        return self.record.name

    @cached_property
    def short_name(self) -> str:
        return short_name(self.name)

    @property
    def declarations(self) -> type[Declarations]:
        """Of its node's kernel. An input, an array and a node of ONNX have the defaults."""
        return REGISTRY[self.op].kernel if self.op in REGISTRY else Declarations

    @property
    def only_moves(self) -> bool:
        """Whether its node passes values on, or chooses among them, without changing any."""
        return bool(self.declarations.same_scale_inputs)

    @property
    def may_be_cut(self) -> bool:
        """Whether its first values mean something without its shape: numbers of one scale."""
        quantization = self.record.quantization
        is_of_one_scale = quantization is None or quantization.scales.size == 1
        return self.record.type.dtype.kind in "biuf" and is_of_one_scale

    @cached_property
    def is_conversion(self) -> bool:
        """Whether it holds the same real values as the tensor that it reads, stored another way."""
        return self.declarations.only_converts


# By tensor and visit, in the order of computing. Only a called subgraph has visits after 0.
Values = dict[tuple[SideTensor, int], Array]
Feed = Mapping[SideTensor, Array]


class Side:
    """A model under some runtime, or values that were recorded, behind one interface.

    A subclass fills `tensors`, `inputs` and `outputs` when it is made, and implements `run`. Of two
    sides, the reference is taken to be right, and the subject is measured against it.
    """

    is_tflite = True
    is_model = True  # so its outputs are complete, and have an order
    is_recorded = False

    def __init__(self, label: str, path: FilePath | None) -> None:
        self.label = label
        self.path = path
        self.tensors: list[SideTensor] = []  # each after those that it reads
        self.inputs: dict[str, SideTensor] = {}
        self.outputs: dict[str, SideTensor] = {}
        self.subgraph = 0
        self.signature: str | None = None
        self.digest: str | None = None
        self.has_reduced_weights = False
        self.invokes = 0  # how many a log or a stream's trace holds, which came one after another
        self.is_stream = False  # each sample starts from the state that the last one left

    def run(self, feed: Feed, row: int, rows: int) -> Values:
        """The values of sample number `row` of `rows`.

        It starts from the model's initial state, unless it is a later sample of a stream.
        """
        raise NotImplementedError

    def reconcile(self, wanted: Values, got: Values, row: int) -> Values:
        """What `run` gave, as it is to be held against the values that the subject `got`."""
        return wanted

    def close(self) -> None:
        """End any process that the side started, and close its files."""

    @cached_property
    def precision(self) -> tuple[int, bool]:
        """The bytes of the widest quantised activation, and whether anything is narrowed."""
        widths = [s.record.type.dtype.itemsize for s in self.tensors if s.record.is_quantized]
        return max(widths, default=0), bool(widths) or self.has_reduced_weights

    @cached_property
    def output_names(self) -> Mapping[SideTensor, str]:
        """The first name of each output."""
        return {tensor: name for name, tensor in reversed(self.outputs.items())}

    @cached_property
    def readers(self) -> Mapping[SideTensor, list[SideTensor]]:
        found = defaultdict(list)
        for tensor in self.tensors:
            for source in dict.fromkeys(tensor.reads):
                found[source].append(tensor)
        return found


def first_visits(values: Values) -> dict[SideTensor, Array]:
    return {tensor: array for (tensor, visit), array in values.items() if not visit}
