"""Sizes and lifetimes to offsets: the largest buffer first, each at the lowest place it fits."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from pytflite.plain_data import plain_data


@plain_data(slots=True)
class Request:
    size: int
    first: int  # the lifetime includes both ends
    last: int
    offset: int | None = None  # a place that was fixed beforehand


@plain_data()
class Plan:
    offsets: list[int]
    size: int


def aligned(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def plan(requests: Sequence[Request], alignment: int) -> Plan:
    sizes = [aligned(request.size, alignment) for request in requests]
    offsets = [0] * len(requests)
    timeline = _Timeline(requests)
    # Equal sizes go in reverse order, as in TFLite Micro, whose plan this reproduces.
    order = sorted(range(len(requests)), key=lambda i: (requests[i].offset is None, -sizes[i], -i))
    for i in order:
        if sizes[i]:
            offsets[i] = timeline.place(i, sizes[i], requests[i].offset)
    return Plan(offsets, max(map(sum, zip(offsets, sizes, strict=True)), default=0))


def most_alive(requests: Sequence[Request]) -> int:
    """The most bytes that are in use at once, which no plan can go under."""
    starts = [(request.first, request.size) for request in requests]
    ends = [(request.last + 1, -request.size) for request in requests]
    return max(accumulate(change for _, change in sorted(starts + ends)), default=0)


class _Ranges:
    """A set of bytes, as sorted ranges that do not touch."""

    __slots__ = ("ends", "starts")

    def __init__(self) -> None:
        self.starts: list[int] = []
        self.ends: list[int] = []

    def add(self, start: int, end: int) -> None:
        starts, ends = self.starts, self.ends
        low, high = bisect_left(ends, start), bisect_right(starts, end)
        if low < high:
            if starts[low] <= start and end <= ends[low]:
                return
            start, end = min(start, starts[low]), max(end, ends[high - 1])
        starts[low:high], ends[low:high] = [start], [end]

    def next_gap(self, offset: int, size: int) -> int:
        for i in range(bisect_right(self.ends, offset), len(self.starts)):
            if offset + size <= self.starts[i]:
                break
            offset = self.ends[i]
        return offset


class _Timeline:
    """Which bytes are taken when: a segment tree over time, so that planning is not quadratic.

    Span 1 is all of time, and span `n` has the halves `2n` and `2n + 1`.
    """

    def __init__(self, requests: Sequence[Request]) -> None:
        leaves = 1 << max((request.last for request in requests), default=0).bit_length()
        self.inside = [_spans_inside(r.first + leaves, r.last + leaves) for r in requests]
        used = {span for spans in self.inside for span in spans}  # no other is ever asked about
        self.at_some_time = {span: _Ranges() for span in used}
        self.parents: dict[int, int] = {}  # the nearest used span above each, or 0
        for span in used:
            parent = span // 2
            while parent and parent not in used:
                parent //= 2
            self.parents[span] = parent
        self.throughout = {span: _Ranges() for span in set(self.parents.values())}

    def place(self, number: int, size: int, offset: int | None) -> int:
        """Take bytes for the request with this number: at `offset`, or else the lowest free."""
        inside, above = self.inside[number], set[int]()
        for span in inside:
            while (span := self.parents[span]) and span not in above:
                above.add(span)
        if offset is None:
            taken = [self.at_some_time[span] for span in inside]
            taken += [self.throughout[span] for span in above]
            offset = _lowest_gap([ranges for ranges in taken if ranges.starts], size)
        for span in inside:
            if span in self.throughout:
                self.throughout[span].add(offset, offset + size)
        for span in (*inside, *above):
            self.at_some_time[span].add(offset, offset + size)
        return offset


def _spans_inside(first: int, last: int) -> list[int]:
    """The fewest spans that make up the time from one leaf to another."""
    spans, low, high = [], first, last + 1
    while low < high:
        if low % 2:
            spans.append(low)
        if high % 2:
            spans.append(high - 1)
        low, high = (low + 1) // 2, high // 2
    return spans


def _lowest_gap(taken: list[_Ranges], size: int) -> int:
    offset, previous = 0, None
    while offset != previous:
        previous = offset
        for ranges in taken:
            offset = ranges.next_gap(offset, size)
    return offset
