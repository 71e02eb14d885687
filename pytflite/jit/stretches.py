"""Compiles neighbouring dynamic nodes, once for each set of shapes that they meet.

Given the shapes of its dynamic inputs, and the values that decide shapes, such a stretch is
static. So it gets a static twin for each such key, which is compiled like any subgraph.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from pytflite.errors import Error
from pytflite.jit.plan.program import NativeCall, Program
from pytflite.jit.policy import StretchChoices
from pytflite.runtime.arena import Arena
from pytflite.runtime.backend import Task
from pytflite.runtime.lifetimes import head_requests, tail_residents
from pytflite.runtime.node import Node, Phase, can_be_key
from pytflite.runtime.registry import is_built_in
from pytflite.runtime.tensor import Storage, Tensor

Compile = Callable[[Sequence[Node], Collection[Tensor]], tuple[Program, list[Task]]]

MOST_VARIANTS = 16  # of one stretch


@dataclass
class Variants:
    """Those of all a subgraph's stretches, oldest first. No more are made once they fill `room`."""

    room: int
    choices: Callable[[], StretchChoices | None]  # which outlive the variants; None is NumPy
    made: list["Variant"] = field(default_factory=list)
    nbytes: int = 0


class Variant:
    """Static twins of a stretch's nodes, for the shapes and the values that its inputs have now."""

    def __init__(self, stretch: "Stretch") -> None:
        context, originals = stretch.nodes[0].context, stretch.nodes[0].tensors
        written = [tensor for node in stretch.nodes for tensor in node.outputs]
        twins = {
            tensor.index: Tensor(tensor.index, tensor.record, context.budget)
            for tensor in (*stretch.shaped, *stretch.deciding, *written)
        }
        for tensor in (*stretch.shaped, *stretch.deciding):
            twins[tensor.index].shape = tensor.shape
        for tensor in stretch.deciding:
            twin = twins[tensor.index]
            twin.storage, twin.data = Storage.FOLDED, tensor.data.copy()
            twin.data.setflags(write=False)
        tensors = originals | twins  # the static inputs are read where they lie
        self.nodes = [
            Node(context, *node.place, node.record, type(node.kernel)(), tensors)
            for node in stretch.nodes
        ]
        for node in self.nodes:
            node.schedule()
        self._results = [(tensor, twins[tensor.index]) for tensor in stretch.results]
        self._kept = [twin for _, twin in self._results]
        own = list(twins.values())
        self.arena = Arena(
            head_requests(own, self.nodes, self._kept), tail_residents(own, self.nodes)
        )
        self.arena.commit(context.budget)
        self._inputs = [(t, twins[t.index]) for t in stretch.shaped if t not in stretch.deciding]
        self.nbytes = self.arena.size + sum(twin.nbytes for twin in own if twin.is_constant)

    def compile(self, compile_: Compile) -> None:
        unfolded = [node for node in self.nodes if node.phase is not Phase.FOLDED]
        self.program, self._tasks = compile_(unfolded, self._kept)
        self.nbytes += self.program.nbytes

    def run(self) -> None:
        for tensor, twin in self._inputs:
            twin.data[...] = tensor.data
        for task in self._tasks:
            task()
        for tensor, twin in self._results:
            if twin.storage is Storage.FOLDED:  # a debugger may write to a dynamic tensor
                tensor.resize(twin.shape)
                tensor.data[...] = twin.data
            else:
                tensor.shape, tensor.data = twin.shape, twin.data


class Stretch:
    """A task that runs some dynamic `nodes`, and leaves their `results` in their tensors.

    The first keys that it meets are compiled and kept, and any later one runs on NumPy. So time
    and memory are bounded however the shapes vary. Those choices are never changed, even if the
    subgraph is prepared again, so one input always gives the same bits.
    """

    def __init__(
        self, nodes: Sequence[Node], results: list[Tensor], compile_: Compile, variants: Variants
    ) -> None:
        written = {tensor for node in nodes for tensor in node.outputs}
        read = dict.fromkeys(t for node in nodes for t in node.inputs if t not in written)
        deciding = {tensor for node in nodes for tensor in node.deciding}
        self.nodes, self.results = nodes, results
        self.shaped = [tensor for tensor in read if tensor.is_dynamic]
        self.deciding = [tensor for tensor in read if tensor in deciding]
        self._by_key: dict[object, Variant] = {}
        self._compile, self._all = compile_, variants

    def __call__(self) -> None:
        key = *[t.shape for t in self.shaped], *[t.data.tobytes() for t in self.deciding]
        if variant := self._by_key.get(key):
            variant.run()
            return
        choices = self._all.choices()
        met = {} if choices is None else choices.setdefault(self.nodes[0].place, {})
        is_new = choices is not None and len(met) < MOST_VARIANTS and key not in met
        is_new = is_new and can_be_key(self.deciding)
        if met.get(key):  # its variant went when the subgraph last had other shapes
            (variant := Variant(self)).compile(self._compile)
        elif is_new:
            variant = self._new_variant()
        if variant:
            met[key], self._by_key[key] = True, variant
            self._all.made.append(variant)
            self._all.nbytes += variant.nbytes
            variant.run()
            return
        for node in self.nodes:
            node.run()
        if is_new:  # only now, so that bad input takes up no room
            met[key] = False

    def _new_variant(self) -> Variant | None:
        budget = self.nodes[0].context.budget
        if self._all.nbytes >= self._all.room:
            return None
        try:
            variant = Variant(self)
            has_state = any(node.has_state for node in variant.nodes)
            if has_state or not budget.can_spare(variant.nbytes):
                return None
            variant.compile(self._compile)
        except Error:  # the nodes themselves will raise it, unless they need less memory
            return None
        return variant if budget.can_spare(variant.nbytes) else None


def with_stretches(
    program: Program,
    tasks: Sequence[Task],
    nodes: Sequence[Node],
    kept: Collection[Tensor],
    compile_: Compile,
    variants: Variants,
) -> list[Task]:
    """The tasks of a program's calls, with a `Stretch` in place of those of its dynamic nodes."""
    last_read = {tensor: node.index for node in nodes for tensor in node.inputs}
    replaced: dict[int, Task | None] = {}
    for group in _groups(nodes):
        written = (tensor for node in group for tensor in node.outputs)
        results = [t for t in written if t in kept or last_read.get(t, 0) > group[-1].index]
        replaced |= dict.fromkeys(node.index for node in group)
        replaced[group[0].index] = Stretch(group, results, compile_, variants)
    chosen = (
        task if isinstance(call, NativeCall) else replaced.get(call.node[1], task)
        for call, task in zip(program.calls, tasks, strict=True)
    )
    return [task for task in chosen if task]


def _groups(nodes: Sequence[Node]) -> Iterator[list[Node]]:
    """A group ends before a node whose shapes depend on values that the group computes."""
    group: list[Node] = []
    computed: set[Tensor] = set()  # in the group, and not from its key alone
    known: set[Tensor] = set()
    for node in nodes:
        if group and (not _can_have_twin(node) or computed.intersection(node.deciding)):
            yield group
            group, computed, known = [], set(), set()
        if _can_have_twin(node):
            group.append(node)
            known.update(node.deciding)
            has_inputs = all(tensor.is_constant or tensor in known for tensor in node.inputs)
            folds = has_inputs or node.kernel.reads_only_shapes
            (known if folds else computed).update(node.outputs)
    if group:
        yield group


def _can_have_twin(node: Node) -> bool:
    kernel = node.kernel
    return (
        node.phase is Phase.DYNAMIC
        and is_built_in(node)
        and not (kernel.has_effects or kernel.dynamic_outputs)
        and all(tensor.is_dynamic for tensor in node.outputs)
        and all(tensor.storage is not Storage.STATE for tensor in node.inputs)
    )
