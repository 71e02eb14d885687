"""Lets a signature read and write a language model's KV cache where the caller has it.

The cache goes in and comes out at each token. Copying it into the arena and out again would take
as long as the model does. One copy remains, from the old cache to the new, so that a call never
changes an array that the caller holds.
"""

import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from pytflite.arrays import Array
from pytflite.runtime.arena import aligned_bytes
from pytflite.runtime.tensor import Storage, Tensor


class Lender:
    """Puts arrays in the place of a signature's movable tensors, for one invoke."""

    def __init__(self, outputs: Sequence[Tensor]) -> None:
        self._outputs = [tensor for tensor in outputs if tensor.is_movable]
        self._spare: list[Array] = []  # the memory of results that the caller has dropped

    @staticmethod
    def choose_inputs(given: Mapping[Tensor, object]) -> dict[Tensor, Array]:
        """The values that can stand in for their tensors as they are."""
        arrays = {
            tensor: value.view()
            for tensor, value in given.items()
            if tensor.is_movable
            and type(value) is np.ndarray
            and (value.shape, value.dtype) == (tensor.shape, tensor.dtype)
            and value.flags.carray
        }
        # The compiler tells tensors apart by their addresses.
        spans = sorted((array.ctypes.data, array.nbytes) for array in arrays.values())
        overlap = any(start + size > other for (start, size), (other, _) in pairwise(spans))
        return {} if overlap else arrays

    @contextmanager
    def lending(self, inputs: Mapping[Tensor, Array]) -> Iterator[dict[Tensor, Array]]:
        """Yields the new arrays that the outputs are written to."""
        results: dict[Tensor, Array] = {}
        try:
            for tensor, array in inputs.items():
                tensor.borrow(array)
            for tensor in self._outputs:
                if tensor.storage is Storage.ARENA:
                    results[tensor] = self._new_result(tensor)
                    tensor.borrow(results[tensor].view())
            yield results
        finally:
            for tensor in (*inputs, *results):
                tensor.give_back()

    def _new_result(self, tensor: Tensor) -> Array:
        """Old memory is used, as new pages take longer to get than to fill."""
        memory = self._spare.pop() if self._spare else None
        if memory is None or memory.nbytes != tensor.nbytes:
            memory = aligned_bytes(tensor.nbytes)
        flat = np.frombuffer(memory.data, tensor.dtype)  # every view of it keeps it alive
        weakref.finalize(flat, _keep, self._spare, memory, len(self._outputs)).atexit = False
        return flat.reshape(tensor.shape)


def _keep(spare: list[Array], memory: Array, most: int) -> None:
    if len(spare) < most:
        spare.append(memory)
