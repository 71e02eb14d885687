"""Where a model assigns and reads each of its resource variables."""

import math
from collections import defaultdict
from collections.abc import Hashable

from pytflite.format.enums import TensorType
from pytflite.format.records import Model, SubgraphRecord, TensorRecord
from pytflite.runtime.wiring import index_faults

Place = tuple[int, int]  # a subgraph, and a node in it


class VariableUses:
    """Each question is about the variable that the node at a place reads or assigns.

    A handle that is passed into a subgraph may be any variable's, and then nothing is claimed.
    """

    def __init__(self, model: Model) -> None:
        self._name_at: dict[Place, Hashable] = {}
        self._assignments: defaultdict[Hashable, dict[Place, TensorRecord]] = defaultdict(dict)
        self._sizes: defaultdict[Hashable, set[int]] = defaultdict(set)
        for index, subgraph in enumerate(model.subgraphs):
            if not any(index_faults(subgraph)):
                self._collect(index, subgraph)

    def is_never_assigned(self, read: Place) -> bool:
        return self._is_known(read) and not self._assignments[self._name_at[read]]

    def is_assigned_only_later(self, read: Place) -> bool:
        places = self._assignments[self._name_at[read]] if self._is_known(read) else ()
        return bool(places) and all(place[0] == read[0] and place > read for place in places)

    def assigned_types(self, read: Place) -> set[TensorType]:
        values = self._assignments[self._name_at[read]].values() if self._is_known(read) else ()
        return {value.type for value in values}

    def stored_sizes(self, place: Place) -> set[int]:
        """Of every tensor that it is assigned from or read into."""
        return self._sizes[self._name_at[place]] if self._is_known(place) else set()

    def _is_known(self, read: Place) -> bool:
        return self._name_at.get(read) is not None and not self._assignments[None]

    def _collect(self, index: int, subgraph: SubgraphRecord) -> None:
        # Old converters wrote a number in the place of a handle.
        names: dict[int, Hashable] = {
            at: bytes(tensor.data)
            for at, tensor in enumerate(subgraph.tensors)
            if tensor.data and len(tensor.data) == 4
        }
        for node, operator in enumerate(subgraph.operators):
            match operator.op, operator.inputs, operator.outputs:
                case "VAR_HANDLE", (), (handle,):
                    options = operator.options
                    names[handle] = options.get("container") or b"", options.get("shared_name")
                case "READ_VARIABLE", (handle,), (value,):
                    self._name_at[index, node] = names.get(handle)
                    self._sizes[names.get(handle)].add(math.prod(subgraph.tensors[value].shape))
                case "ASSIGN_VARIABLE", (handle, value), ():
                    self._name_at[index, node] = names.get(handle)
                    self._assignments[names.get(handle)][index, node] = subgraph.tensors[value]
                    self._sizes[names.get(handle)].add(math.prod(subgraph.tensors[value].shape))
