"""When each block is in use, and which blocks can therefore be one."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from pytflite.jit.plan.launch import Launch
from pytflite.jit.plan.program import Buffer, Control, Flow
from pytflite.jit.plan.views import Block


def lifetimes(launches: Sequence[Launch]) -> dict[Block, list[int]]:
    """The positions of the first and the last launch that need each block.

    A block that is used both inside and outside a loop is needed for all of that loop.
    """
    spans: dict[Block, list[int]] = {}
    for position, launch in enumerate(launches):
        for view in launch.views:
            spans.setdefault(view.block, [position, position])[1] = position
    for start, end in _loops(launches):
        for view in (view for launch in launches[start:end] for view in launch.views):
            first, last = span = spans[view.block]
            if first < start or last >= end:
                span[:] = min(first, start), max(last, end)
    return spans


def carry_in_place(launches: list[Launch]) -> list[Launch]:
    """Have each loop make its next values where it carries them, if the old ones are done with.

    That saves the copy which ends a pass. It also saves the one with which an update of a part
    begins, so that a pass takes as long as its part does, and not as the whole.
    """
    dropped: set[int] = set()
    spans = lifetimes(launches)
    for start, end in _loops(launches):
        carried = {view.block for view in launches[end].views}
        body = [position for position in range(start, end) if position not in dropped]
        uses: defaultdict[Block, list[int]] = defaultdict(list)
        for position in body:
            for view in launches[position].views:
                uses[view.block].append(position)
        for last in body:
            if launches[last].is_copy:
                new, old = (view.block for view in launches[last].views)
                if old in carried and new.is_temporary and spans[new][0] >= start:
                    dropped |= _merge(launches, uses, last, new, old)
    return [launch for position, launch in enumerate(launches) if position not in dropped]


def drop_final_copies(launches: list[Launch], results: Collection[Buffer]) -> list[Launch]:
    """Let a copy take over the memory of a temporary that is done with. So updates are in place.

    The copy must be a temporary too, or one of the `results`, whose old contents nothing needs.
    """
    spans, shared, kept = lifetimes(launches), dict[Block, Block](), []
    for position, launch in enumerate(launches):
        if launch.is_copy:
            original, copy = (view.block for view in launch.views)
            memory = shared.get(original, original)
            is_free = memory.is_temporary and (copy.is_temporary or copy.home in results)
            if is_free and spans[original][1] == position == spans[copy][0]:
                shared[copy], memory.home = memory, copy.home
                continue
        views = [
            v._replace(block=shared[v.block]) if v.block in shared else v for v in launch.views
        ]
        kept.append(launch._replace(views=views))
    return kept


def _merge(
    launches: list[Launch], uses: dict[Block, list[int]], last: int, new: Block, old: Block
) -> set[int]:
    """Put `old` for `new`, unless both are needed at once. Returns the copies that are saved."""
    new_uses = uses[new]
    first = launches[new_uses[0]]
    saved = {last, new_uses[0]} if first.is_copy and first.views[0].block is old else {last}
    if any(at >= new_uses[0] and at not in saved for at in uses[old]):
        return set()
    for at in new_uses:
        views = [v._replace(block=old) if v.block is new else v for v in launches[at].views]
        launches[at] = launches[at]._replace(views=views)
    uses[old] = sorted(uses[old] + uses.pop(new))
    return saved


def _loops(launches: Sequence[Launch]) -> Iterator[tuple[int, int]]:
    """Where each loop begins and ends. An inner one comes before the one that holds it."""
    opened: list[tuple[int, Flow]] = []
    for position, (control, *_) in enumerate(launches):
        if isinstance(control, Control):
            if control.flow.has_end:
                opened.append((position, control.flow))
            elif control.flow is Flow.END:
                start, flow = opened.pop()
                if flow in (Flow.LOOP, Flow.REPEAT):
                    yield start, position
