"""Cuts a layer's work into parts whose working memory fits `scratch_limit`."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from pytflite.kernels.base.overlapping_slices import Index, slices
from pytflite.kernels.base.window import Span, Window
from pytflite.plain_data import plain_data
from pytflite.runtime.node import Kernel, Node

_DEFAULT_LIMIT = 2**20  # about what a core's own caches hold
_BOOKKEEPING = 2**13  # array headers and iterators, which take the same for a part of any size
_BUFFERED_OPERANDS = 3


@plain_data()
class Part:
    """Some batch entries, or a band of one entry's rows, that Eval computes in one go."""

    source: Index  # in the input
    target: Index  # in the output, of which it is one run of memory
    window: Window  # over the source alone, with the padding that this part has


class ScratchLimited(Kernel):
    """A kernel that works in parts, so that its temporary arrays stay within a limit.

    A subclass says in `working_bytes` what a part costs. Its Prepare sets `window`, if it has one,
    and calls `plan_parts`; its Eval loops over `parts()`. A part is as many batch entries as fit
    or, if even one is too much, a band of as many of its output rows as fit.
    """

    window: Window = ()

    def working_bytes(self, entries: int, window: Window) -> int:
        """The most memory that Eval holds at once for this many batch entries."""
        raise NotImplementedError

    def output_rows(self) -> int:
        return self.window[0].outputs

    def widest_band(self, rows: int) -> Span:
        """A span that takes as much memory as any with this many rows of the output."""
        span = self.window[0]
        size = min((rows - 1) * span.stride + span.reach, span.size)
        return replace(span, size=size, before=0, outputs=rows)

    def bands(self) -> Iterator[Part]:
        """The parts, when entries are cut into rows. Neighbours read some of the same input."""
        span, *others = self.window
        used = (span.outputs - 1) * span.stride + span.reach - span.before - span.after
        sources = slices(
            (self.batch, used),
            axis=1,
            size=(self.rows_in_part - 1) * span.stride + span.reach,
            overlap=span.reach - span.stride,
            before=span.before,
            after=span.after,
        )
        for source, target in zip(sources, self.band_targets(), strict=True):
            size, outputs = length(source.index[1]), length(target[1])
            band = replace(span, size=size, before=source.before, outputs=outputs)
            yield Part(source.index, target, (band, *others))

    def band_targets(self) -> Iterator[Index]:
        shape = self.batch, self.output_rows()
        return (target.index for target in slices(shape, 1, self.rows_in_part))

    def plan_parts(self, node: Node, batch: int, weight_bytes: int = 0) -> None:
        """Choose the size of a part.

        Each part reads all the weights, so large weights make small parts slow. The default limit
        therefore grows by `weight_bytes`.
        """
        stated = node.context.scratch_limit
        limit = (stated or _DEFAULT_LIMIT + weight_bytes) - _BOOKKEEPING
        self.batch, self.largest_window = batch, self.window
        self.entries_in_part = _most(batch, limit, lambda n: self.working_bytes(n, self.window))
        self.rows_in_part = rows = self.output_rows() if self.window else 1
        if rows > 1 and self.working_bytes(1, self.window) > limit:
            self.rows_in_part = _most(rows - 1, limit, self._band_bytes)
            self.largest_window = self.widest_band(self.rows_in_part), *self.window[1:]
        if self.rows_in_part == 1:
            least = self.working_bytes(1, self.largest_window)
            node.context.budget.require_possible(least, "one row of its work")
        self.cuts_entries = self.rows_in_part < rows
        is_sliced = self.cuts_entries or self.entries_in_part < batch
        self.is_one_part = not is_sliced and node.outputs[0].size > 0
        self.is_sliced_on_request = is_sliced and stated is not None
        self._parts: list[Part] | None = None if node.outputs[0].size else []

    def parts(self) -> list[Part]:
        """Listed at the first Eval, when the tensors are known to fit in memory."""
        if self._parts is None:
            self._parts = list(self.bands() if self.cuts_entries else self._groups_of_entries())
        return self._parts

    def _groups_of_entries(self) -> Iterator[Part]:
        for entries in slices((self.batch,), 0, self.entries_in_part):
            yield Part(entries.index, entries.index, self.window)

    def _band_bytes(self, rows: int) -> int:
        return self.working_bytes(1, (self.widest_band(rows), *self.window[1:]))


def buffer_bytes(elements: int, itemsize: int) -> int:
    """What NumPy takes to loop over operands that are strided, broadcast or of another type."""
    return _BUFFERED_OPERANDS * min(elements, np.getbufsize()) * itemsize


def length(cells: slice) -> int:
    return int(cells.stop - cells.start)


def _most(count: int, limit: int, cost: Callable[[int], int]) -> int:
    """The largest number up to `count` whose cost is within the limit, and never less than 1."""
    return bisect_right(range(2, count + 1), limit, key=cost) + 1
