"""A list of nodes over one arena: prepare, plan, invoke."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property

from pytflite.arrays import Shape
from pytflite.errors import BadStateError
from pytflite.format.records import ABSENT, OperatorRecord
from pytflite.format.topology import callees, consumers, producers
from pytflite.runtime.arena import Arena
from pytflite.runtime.backend import Backend, Task
from pytflite.runtime.buffer import BufferKind
from pytflite.runtime.context import Context
from pytflite.runtime.guard import BUSY
from pytflite.runtime.lifetimes import head_requests, tail_residents
from pytflite.runtime.node import EarlyStop, Kernel, Node, Phase
from pytflite.runtime.registry import is_built_in
from pytflite.runtime.shelf import Preparation, Shelf, tensor_states
from pytflite.runtime.support import tensor_gap
from pytflite.runtime.tensor import Storage, Tensor, absent_tensor


class CallingKernel(Kernel):
    """An operator that runs other subgraphs. It yields them, so that a debugger can step inside.

    The table of `options` that it declares says which they are: see `topology.callees`.
    """

    has_effects = True
    subgraph: Callable[[int], "Subgraph"]  # finds one by its index; the graph provides this

    def calls(self, node: Node) -> Iterator["Subgraph"]:
        """Yield each subgraph once its inputs are set. It has run when the generator resumes."""
        raise NotImplementedError

    def eval(self, node: Node) -> None:
        for subgraph in self.calls(node):
            subgraph.run()


def subgraphs_run_by(nodes: Sequence[Node]) -> list["Subgraph"]:
    """Each that the nodes may run, directly or not."""
    found: dict[int, Subgraph] = {}
    pending = list(nodes)
    for node in pending:  # which grows as it is walked
        if isinstance(node.kernel, CallingKernel):
            for index in set(callees(node.options)) - found.keys():
                found[index] = node.kernel.subgraph(index)
                pending += found[index].nodes
    return list(found.values())


class Subgraph:
    """Nodes in running order, over tensors that live in one arena.

    `allocate` prepares the nodes and plans the arena, after which `is_ready` holds until an input
    is resized. Only the `kept` tensors can be read after an invoke, as the others share memory.
    """

    arena: Arena

    def __init__(
        self,
        context: Context,
        index: int,
        backend: Backend,
        kernel_for: Callable[[OperatorRecord], Kernel],
    ) -> None:
        record = context.subgraph(index)
        self.context = context
        self.guard = context.guard
        self._backend = backend
        self._kernel_for = kernel_for
        self.index = index
        self.record = record
        self.tensors = [Tensor(i, t, context.budget) for i, t in enumerate(record.tensors)]
        self.inputs = [self.tensors[i] for i in record.inputs]
        self.outputs = [self.tensors[i] for i in record.outputs]
        self.nodes: list[Node] = []
        self.kept = {*self.inputs, *self.outputs}
        self.is_ready = False
        self.invoke_count = 0  # begun, stepped or not
        self._tasks: list[Task] | None = None
        self._single_use: set[Task] = set()
        self._task_per_node: dict[Node, Task] | None = None
        self._shelf = Shelf(context.budget)
        self._committed_for: Hashable = None  # the inputs' shapes, unless they will never return
        self._load_tensors()

    def _load_tensors(self) -> None:
        produced = {*self.record.inputs, *producers(self.record.operators)}
        for tensor in self.tensors:
            tensor.validate()
            is_given = tensor.index not in produced and tensor.storage is not Storage.STATE
            is_readable = not tensor_gap(tensor.record)  # allocation refuses the others by name
            has_values = tensor.record.data or tensor.record.sparsity or tensor.size == 0
            if is_given and is_readable and has_values:
                tensor.load_constant(tensor.record.data or memoryview(b""))

    @cached_property
    def used_inputs(self) -> list[int]:
        """The positions of the inputs that a caller needs to set."""
        used = {*consumers(self.record.operators), *self.record.outputs}
        return [position for position, index in enumerate(self.record.inputs) if index in used]

    @cached_property
    def callees(self) -> set[int]:
        """The indices of the subgraphs that its own nodes may run."""
        return {
            index
            for node in self._ensure_nodes()
            if isinstance(node.kernel, CallingKernel)
            for index in callees(node.options)
        }

    def make_input_dynamic(self, tensor: Tensor) -> None:
        """From now on the input may change shape without a new plan."""
        if not tensor.is_dynamic:
            self.is_ready, self._committed_for = False, None
            self._shelf.clear()
            tensor.make_dynamic()

    def resize_input(self, tensor: Tensor, shape: Shape) -> None:
        with self.guard:
            if shape != tensor.shape:
                tensor.set_shape(shape)
                self.is_ready = self.is_ready and tensor.is_dynamic

    def prepare(self) -> None:
        """Prepare every node that can be, and plan the arena, without allocating it."""
        self._shelve()
        self.is_ready, self._tasks, self._task_per_node = False, None, None
        if seen := self._shelf.take(self._input_shapes()):
            self.nodes, self.arena, self._tasks = seen.nodes, seen.arena, seen.tasks
            seen.restore_tensors(set(self.inputs))
            seen.compiled.resume()
            self.invoke_count += 1  # which ends any stepped invoke that this arena had
            return
        for node in self._ensure_nodes():
            node.schedule()
        head = head_requests(self.tensors, self.nodes, self.kept)
        self.arena = Arena(head, tail_residents(self.tensors, self.nodes))

    def allocate(self) -> None:
        """Make the subgraph ready to invoke, if it is not."""
        if not self.is_ready:
            self.prepare()
            self.commit()

    def commit(self) -> None:
        """Allocate the arena that `prepare` planned. Inputs of unchanged shape survive."""
        surviving = [(t, t.data) for t in self.inputs if t.is_allocated and t.data.shape == t.shape]
        if not self.arena.is_committed:
            if self.arena.size > 4 * self.context.budget.spare:  # so it never costs a refusal
                self._shelf.clear()
            self.arena.commit(self.context.budget)
        self.reset()
        for tensor, data in surviving:
            tensor.data[...] = data
        self.is_ready, self._committed_for = True, self._input_shapes()

    def _input_shapes(self) -> Hashable:
        return tuple([None if tensor.is_dynamic else tensor.shape for tensor in self.inputs])

    @cached_property
    def _is_built_in(self) -> bool:
        return all(map(is_built_in, self.nodes))

    def _shelve(self) -> None:
        """Set aside what has been invoked. A custom kernel is promised one instance, so not its."""
        key, self._committed_for = self._committed_for, None
        if key is None or self._tasks is None or self._single_use:
            return
        if self._is_built_in:
            compiled, tensors = self._backend.suspend(self.index), tensor_states(self.tensors)
            self._shelf.put(
                key, Preparation(self.nodes, self.arena, self._tasks, compiled, tensors)
            )
            self.nodes = []

    def reset(self) -> None:
        """Return variable tensors and state buffers to how they started."""
        for tensor in self.tensors:
            if tensor.storage is Storage.STATE and tensor.is_allocated:
                tensor.clear()
        for node in self.nodes:
            for buffer in node.buffers:
                if buffer.kind is BufferKind.STATE:
                    buffer.restore()

    def invoke(self) -> bool:
        """Run as an entry point."""
        lock = self.guard.lock
        try:  # as `Guard` explains
            if not lock.acquire(False):
                raise BadStateError(BUSY)
            self._begin()
            return self.run()
        finally:
            try:  # noqa: SIM105
                lock.release()
            except RuntimeError:
                pass

    def run(self) -> bool:
        """Whether it ran to the end. A streaming operator may stop it early."""
        self.invoke_count += 1
        if self._tasks is None:
            self._tasks = self._backend.tasks(self._unfolded(), self.kept, self.invoke_count)
            self._single_use = {node.run for node in self.nodes if node.kernel.runs_once}
        try:
            for task in self._tasks:
                task()
        except EarlyStop as stop:
            self._clear_outputs_after(stop.node_index)
            return False
        if self._single_use:
            self._tasks = [task for task in self._tasks if task not in self._single_use]
            self._single_use = set()
        return True

    def steps(self) -> Iterator[tuple[Node, float]]:
        """An invoke that yields each node, and the seconds it took, just after it has run.

        Folded nodes are yielded too. A control-flow node comes after the nodes that it ran.
        """
        with self.guard:
            self._begin()
        remaining = self._steps()
        while True:
            with self.guard:
                step = next(remaining, None)
            if step is None:
                return
            yield step

    def _begin(self) -> None:
        if not self.is_ready:
            raise BadStateError("Invoke called on model that is not ready: call allocate_tensors()")
        if self.context.call_counts:
            self.context.call_counts.clear()

    def _steps(self) -> Iterator[tuple[Node, float]]:
        self.invoke_count += 1
        if self._task_per_node is None:
            nodes = self._unfolded()
            tasks = self._backend.task_per_node(nodes, self.invoke_count)
            self._task_per_node = dict(zip(nodes, tasks, strict=True))
        for node in self.nodes:
            seconds = 0.0
            if isinstance(node.kernel, CallingKernel):
                for callee in node.stepped(node.kernel.calls(node)):
                    yield from callee._steps()
            elif task := self._task_per_node.get(node):
                start = time.perf_counter()
                try:
                    task()
                except EarlyStop:
                    self._clear_outputs_after(node.index)
                    yield node, time.perf_counter() - start
                    return
                seconds = time.perf_counter() - start
            yield node, seconds

    def _clear_outputs_after(self, node_index: int) -> None:
        """Or they would show the bytes of whichever tensors shared their memory."""
        for node in self.nodes[node_index + 1 :]:
            for tensor in node.outputs:
                if tensor.storage is Storage.ARENA and tensor in self.outputs:
                    tensor.data[...] = 0

    def _unfolded(self) -> list[Node]:
        return [node for node in self.nodes if node.phase is not Phase.FOLDED]

    def _ensure_nodes(self) -> list[Node]:
        self.nodes = self.nodes or self._make_nodes()
        return self.nodes

    def _make_nodes(self) -> list[Node]:
        tensors = dict(enumerate(self.tensors)) | {ABSENT: absent_tensor()}
        return [
            Node(self.context, self.index, i, operator, self._kernel_for(operator), tensors)
            for i, operator in enumerate(self.record.operators)
        ]
