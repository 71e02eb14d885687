"""Finds the few of many tensors that might match one, without holding it against each in full."""

from collections.abc import Container, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.metrics import is_text, real
from pytflite.commands.compare.pairing.first_sample import FirstSample
from pytflite.commands.compare.sides.side import SideTensor

_FEW = 3
_PROBES = 16


class Lookalikes:
    """Tensors of the reference that have one size, each reduced to a few numbers."""

    def __init__(self, sample: FirstSample, tensors: Sequence[SideTensor]) -> None:
        self._sample, self._tensors = sample, tensors

    def nearest(self, ours: SideTensor, taken: Container[SideTensor] = ()) -> list[SideTensor]:
        """In their first order: the first that are free, and those that are most like `ours`."""
        everything = range(len(self._tensors))
        if len(everything) <= 3 * _FEW:
            return [tensor for tensor in self._tensors if tensor not in taken]
        gaps = np.square(self._sketches - self._sketch(ours))
        by_values, by_spread = gaps[:, :_PROBES].sum(1), gaps[:, _PROBES:].sum(1)
        chosen: set[int] = set()
        for order in (everything, by_values.argsort().tolist(), by_spread.argsort().tolist()):
            chosen.update(islice((at for at in order if self._tensors[at] not in taken), _FEW))
        return [self._tensors[at] for at in sorted(chosen)]

    @cached_property
    def _sketches(self) -> Array:
        return np.stack([self._sketch(tensor) for tensor in self._tensors])

    def _sketch(self, tensor: SideTensor) -> Array:
        """Some of its values, and then figures that are the same in any layout."""
        stored = self._sample.values[tensor]
        is_plain = stored.size and not is_text(stored)
        values = real(tensor.record, stored).ravel() if is_plain else np.zeros(1)
        values = np.nan_to_num(values).clip(-1e30, 1e30)
        probes = values[np.linspace(0, values.size - 1, _PROBES).astype(int)]
        return np.append(probes, [values.min(), values.max(), values.mean(), values.std()])
