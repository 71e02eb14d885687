"""Non-maximum suppression: takes boxes from a heap, and keeps each that no kept one overlaps."""

from collections.abc import Sequence
from functools import reduce

from pytflite.jit.codegen.ir import F32, I64, U64, Function, Index, Pointer, Value
from pytflite.jit.codegen.routine import Argument, Routine, ceil_div
from pytflite.jit.codegen.vector.basic import maximum_or_nan, minimum_or_nan
from pytflite.plain_data import plain_data


@plain_data()
class Suppression(Routine):
    """As `suppression.survivors` with no sigma. What it does not choose stays zero."""

    boxes: int
    most: int
    lanes: int
    corners: Argument  # [box, coordinate]
    scores: Argument
    overlap_limit: Argument
    score_limit: Argument
    heap: Argument  # working memory: an int64 for each box
    kept: Argument  # working memory: [coordinate, rank], in whole vectors
    indices: Argument  # these three are the results
    kept_scores: Argument
    count: Argument

    @property
    def parts(self) -> int:
        return 1

    @property
    def work(self) -> int:
        return self.boxes * (4 + self.most // self.lanes)

    def emit(self, f: Function, part: Index) -> None:
        heap, count = _Heap(self.heap.pointer(f), self.scores), self.count.pointer(f)
        self._clear(f)
        for index in f.loop(self.boxes):
            with f.when(self.scores.load(f, [index]).compare("gt", self.score_limit.load(f, [0]))):
                heap.push(f.scalar(index))

        def goes_on() -> Value:
            return heap.size.compare("gt", 0) & count.reload(0).compare("lt", self.most)

        for _ in f.loop_while([], goes_on):
            entry, rank = heap.pop(), count.reload(0)
            with f.when(entry.compare("ge", 0)):
                box = _ordered([self.corners.load(f, [Index.of(entry), i]) for i in range(4)])
                with f.when(self._overlaps(box, rank).compare("eq", 0)):
                    for i, coordinate in enumerate(box):
                        self.kept.store([i, Index.of(rank)], coordinate)
                    self.indices.store([Index.of(rank)], entry)
                    self.kept_scores.store([Index.of(rank)], heap.score(entry))
                    count.store(0, rank + 1)
                    heap.push(entry ^ -1)  # as LiteRT does, which decides the order of later ties

    def _clear(self, f: Function) -> None:
        zero = f.constant(0, F32)
        self.count.store([0], zero)
        for rank in f.loop(self.most):
            self.indices.store([rank], zero)
            self.kept_scores.store([rank], zero)
        for vector in f.loop(4 * ceil_div(self.most, self.lanes)):
            self.kept.store([0, vector * self.lanes], zero.splat(self.lanes))

    def _overlaps(self, box: list[Value], count: Value) -> Value:
        """Bits, of which some are set if it overlaps one of the first `count` that were kept."""
        f, lanes = count.f, self.lanes
        state = [count.like(0), f.constant(0, U64)]
        for _ in f.loop_while(
            state, lambda: state[0].compare("lt", count) & state[1].compare("eq", 0)
        ):
            others = [self.kept.at(f, [i, Index.of(state[0])]).reload(0, lanes) for i in range(4)]
            shares = _intersection_over_union([side.splat(lanes) for side in box], others)
            state[:] = (
                state[0] + lanes,
                shares.compare("ge", self.overlap_limit.load(f, [0])).as_bits(),
            )
        return state[1]


class _Heap:
    """Boxes with the best score on top. Ties move as in C++'s heap. ~box stands for a kept one."""

    def __init__(self, entries: Pointer, scores: Argument) -> None:
        self._f, self._entries, self._scores = entries.f, entries, scores
        self._size = self._f.stack(I64, 1)
        self._size.store(0, self._f.constant(0, I64))

    @property
    def size(self) -> Value:
        return self._size.reload(0)

    def score(self, entry: Value) -> Value:
        return self._scores.load(self._f, [Index.of(entry ^ entry >> 63)])

    def push(self, entry: Value) -> None:
        size = self.size
        self._size.store(0, size + 1)
        self._put(size, entry)
        self._raise(size, entry)

    def pop(self) -> Value:
        """The gap at the top sinks to the bottom, and the last entry rises from there."""
        size = self.size - 1
        top, last, gap = self._get(size.like(0)), self._get(size), [size.like(0)]
        self._size.store(0, size)
        for _ in self._f.loop_while(gap, lambda: (gap[0] * 2 + 1).compare("lt", size)):
            left = gap[0] * 2 + 1
            right = (left + 1).min(size - 1)
            child = self._is_better(self._get(left), right).where(left, right)
            self._put(gap[0], self._get(child))
            gap[0] = child
        self._raise(gap[0], last)
        return top

    def _raise(self, start: Value, entry: Value) -> None:
        gap = [start]

        def parent() -> Value:
            return (gap[0] - 1 >> 1).max(0)

        for _ in self._f.loop_while(
            gap, lambda: gap[0].compare("gt", 0) & self._is_better(entry, parent())
        ):
            self._put(gap[0], self._get(parent()))
            gap[0] = parent()
        self._put(gap[0], entry)

    def _is_better(self, entry: Value, position: Value) -> Value:
        return self.score(entry).compare("gt", self.score(self._get(position)))

    def _get(self, position: Value) -> Value:
        return self._entries.reload(Index.of(position))

    def _put(self, position: Value, entry: Value) -> None:
        self._entries.store(Index.of(position), entry)


def _ordered(corners: Sequence[Value]) -> list[Value]:
    """Any two opposite corners as top, left, bottom and right."""
    pairs = list(zip(corners[:2], corners[2:], strict=True))
    return [pick(a, b) for pick in (minimum_or_nan, maximum_or_nan) for a, b in pairs]


def _intersection_over_union(a: Sequence[Value], b: Sequence[Value]) -> Value:
    sides = (minimum_or_nan(a[i + 2], b[i + 2]) - maximum_or_nan(a[i], b[i]) for i in (0, 1))
    shared = reduce(Value.__mul__, (side.max(0) for side in sides))
    first, second = ((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return shared.compare("gt", 0).where(shared / (first + second - shared), shared.like(0))
