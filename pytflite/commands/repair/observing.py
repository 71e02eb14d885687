"""The ranges that values have in the float twin."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.repair.forms import Range
from pytflite.commands.repair.running import NodeRunner, real_of
from pytflite.runtime.tensor import Tensor

_FEW = 3  # samples
_ROOM = 0.2  # the most that is added, as a share of each end


@dataclass(frozen=True)
class Observation:
    extremes: Array  # each sample's least and greatest value
    channels: Array | None  # the largest magnitudes along the last axis, if its size is fixed
    shape: tuple[int, ...]  # in the last sample

    def range(self, share: float = 1) -> Range:
        """On each side, the range that this share of the samples stays within."""
        lows, highs = self.extremes.T
        return Range(float(np.quantile(lows, 1 - share)), float(np.quantile(highs, share)))

    def expected(self) -> Range:
        """With room for other samples: the more the last few stand out, the more may follow."""
        whole, usual = np.array(self.range()), np.array(self.range(1 - _FEW / len(self.extremes)))
        return Range(
            *(whole + (whole - usual).clip(-_ROOM * abs(whole), _ROOM * abs(whole))).tolist()
        )


def observe(
    twin: NodeRunner, tensors: dict[int, Tensor], samples: Iterable[Sequence[Array]]
) -> dict[int, Observation]:
    """`tensors` are the twin's, by the values that they hold."""
    extremes: dict[int, list[Range]] = {value: [] for value in tensors}
    channels: dict[int, Array | None] = {}
    for inputs in samples:
        twin.run(inputs)
        for value, tensor in tensors.items():
            data = np.atleast_1d(real_of(tensor))
            extremes[value].append(Range.of(data))
            largest = np.abs(data).max(tuple(range(data.ndim - 1)), initial=0)
            so_far = channels.get(value, largest)
            if so_far is not None:
                fits = so_far.shape == largest.shape and np.isfinite(largest).all()
                channels[value] = np.maximum(so_far, largest) if fits else None
    return {
        value: Observation(np.array(extremes[value]), channels[value], tensor.shape)
        for value, tensor in tensors.items()
    }
