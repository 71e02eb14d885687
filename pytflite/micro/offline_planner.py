"""Makes an offline plan: fixed offsets that give a smaller head than TFLite Micro finds itself.

A plan fixes only tensors. The device still places its scratch buffers, each in the lowest gap
that fits, so a plan is sound with any kernels. It is small with those for which it leaves gaps.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytflite.format.offline_plan import with_offline_plan
from pytflite.format.records import Model
from pytflite.micro.packing import Item, pack
from pytflite.micro.plan import NEVER, Head, Place, plan_head
from pytflite.micro.scratch import ScratchRules
from pytflite.runtime.planner import Request, most_alive

_LARGEST_HEAD = 2**30  # a plan's offsets are int32


def with_packed_head(model: Model, builds: Sequence[ScratchRules]) -> Model:
    """The model, which must have no plan yet, with one for the first build and then the others."""
    heads = [plan_head(model, rules) for rules in builds]
    tensors = {
        (block.subgraph, block.tensor): block.request
        for block in heads[0].blocks
        if block.tensor is not None and block.request.last != NEVER
    }
    bounds = [most_alive([block.request for block in head.blocks]) for head in heads]
    items = [Item(request, bounds[0]) for request in tensors.values()]
    for head, bound in zip(heads, bounds, strict=True):
        is_optional = head is not heads[0]
        items += [Item(request, bound, True, is_optional) for request in _scratch_of_nodes(head)]
    if heads[0].size > _LARGEST_HEAD or (offsets := pack(items)) is None:
        return model
    fixed = dict(zip(tensors, offsets, strict=False))
    for place in _left_to_the_device(model):
        fixed.pop(place, None)
    rows = [
        [fixed.get((position, index)) for index in range(len(subgraph.tensors))]
        for position, subgraph in enumerate(model.subgraphs)
    ]
    return with_offline_plan(model, rows)


def _scratch_of_nodes(head: Head) -> Iterator[Request]:
    """One gap for all of a node's buffers, which then fit in whatever order they are placed."""
    sizes: Counter[Request] = Counter()
    for block in head.blocks:
        if block.tensor is None:
            sizes[replace(block.request, size=0)] += block.request.size
    return (replace(lifetime, size=size) for lifetime, size in sizes.items())


def _left_to_the_device(model: Model) -> Iterator[Place]:
    """Micro looks up a variable's offset as if its subgraph were the first.

    If it finds another tensor's offset there, it gives the variable no memory.
    """
    places = [(p, i) for p, graph in enumerate(model.subgraphs) for i in range(len(graph.tensors))]
    for position, index in places:
        if model.subgraphs[position].tensors[index].is_variable:
            yield places[index]
