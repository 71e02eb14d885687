"""A whole model at run time: its subgraphs, and what they share."""

import weakref
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

from pytflite.errors import LimitError
from pytflite.format.records import Model, OperatorRecord
from pytflite.runtime.call_depth import require_bounded_calls
from pytflite.runtime.context import Context
from pytflite.runtime.node import Kernel
from pytflite.runtime.options import RunOptions
from pytflite.runtime.registry import find_kernel
from pytflite.runtime.subgraph import CallingKernel, Subgraph
from pytflite.runtime.support import require_sound_order, require_supported
from pytflite.runtime.tensor import Storage, Tensor
from pytflite.runtime.wiring import require_sound_indices

_LARGE_CACHE = 2**15  # bytes, in one tensor


class Graph:
    """A model's subgraphs, with the context and the back end that they share.

    Making one checks the wiring and loads the constants, and so works for a model that cannot be
    run. `allocate` refuses such a model, and makes a subgraph ready to be invoked.
    """

    def __init__(self, model: Model, options: RunOptions) -> None:
        require_sound_indices(model)
        require_sound_order(model, options.custom_ops)
        self.model = model
        self.options = options
        self.context = Context(model, options.profile, options.limits, options.scratch_limit)
        self.guard = self.context.guard
        self._is_runnable = False
        self.backend = options.backend(options)
        # Kernels find their callees through a weak reference, so that dropping the graph frees
        # its arenas at once.
        find_subgraph = partial(Graph.subgraph, weakref.proxy(self))
        self.kernel_for = partial(_new_kernel, options.custom_ops, find_subgraph)
        self.subgraphs = [
            Subgraph(self.context, index, self.backend, self.kernel_for)
            for index in range(len(model.subgraphs))
        ]
        for subgraph in self.subgraphs if options.preserve_all else ():
            subgraph.kept.update(subgraph.tensors)
        for signature in model.signatures:
            subgraph = self.subgraphs[signature.subgraph]
            ends = (*signature.inputs.values(), *signature.outputs.values())
            subgraph.kept.update(subgraph.tensors[index] for index in ends)
            for tensor in _caches(subgraph):
                tensor.is_movable = True

    def subgraph(self, index: int) -> Subgraph:
        """The subgraph that the model refers to by this index."""
        self.context.subgraph(index)  # which refuses an index that is out of range
        return self.subgraphs[index]

    def allocate(self, subgraph: Subgraph) -> None:
        """Make a subgraph ready as an entry point, along with those that it calls."""
        with self.guard:
            if subgraph.is_ready:
                return
            self.require_runnable()
            self.context.plan_counts.clear()
            subgraph.prepare()
            needed = sum(s.arena.size for s in self.subgraphs if s.is_ready or s is subgraph)
            if (limit := self.options.arena_size) is not None and needed > limit:
                raise LimitError(f"the arena needs {needed} bytes, and arena_size is {limit}")
            subgraph.commit()

    def require_runnable(self) -> None:
        if self._is_runnable:  # or each resize would go through the whole model again
            return
        require_supported(self.model, self.options.custom_ops)
        callees = {subgraph.index: subgraph.callees for subgraph in self.subgraphs}
        require_bounded_calls(callees, self.options.limits)
        self._is_runnable = True

    def reset(self) -> None:
        """Do what the profile's runtime does when it is reset."""
        with self.guard:
            for state in self.context.states.values():
                state.reset(self.options.profile)
            for subgraph in self.subgraphs:
                subgraph.reset()

    def restart(self) -> None:
        """Make the next invoke as the first was. After a mere reset, resources may not be."""
        self.reset()
        self.context.call_counts.clear()
        for state in self.context.states.values():
            state.restart()
        for subgraph in self.subgraphs:
            for node in subgraph.nodes:
                if subgraph.is_ready and node.kernel.runs_once:
                    node.run()


def _caches(subgraph: Subgraph) -> list[Tensor]:
    """Large inputs and outputs that look like a KV cache: two or more of each, all alike."""
    inputs, outputs = set(subgraph.inputs), set(subgraph.outputs)
    sides = inputs - outputs, outputs - inputs
    going_in, coming_out = (Counter((t.type, t.shape) for t in side) for side in sides)
    return [
        tensor
        for tensor in inputs ^ outputs
        if min(going_in[tensor.type, tensor.shape], coming_out[tensor.type, tensor.shape]) > 1
        and tensor.nbytes >= _LARGE_CACHE
        and tensor.storage is Storage.ARENA
        and not tensor.dtype.hasobject
    ]


def _new_kernel(
    custom_ops: Mapping[str, type[Kernel]],
    find_subgraph: Callable[[int], Subgraph],
    operator: OperatorRecord,
) -> Kernel:
    kind = custom_ops.get(operator.op) or find_kernel(operator)
    assert kind is not None, "allocate refuses a model with an operator that has no kernel"
    kernel = kind()
    if isinstance(kernel, CallingKernel):
        kernel.subgraph = find_subgraph
    return kernel
