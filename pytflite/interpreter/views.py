"""What a custom operator sees of its node. It cannot write an input, or break the memory plan."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pytflite.arrays import Array, Shape
from pytflite.errors import BadValueError, OperatorError, UnsupportedError
from pytflite.format.enums import TensorType as T
from pytflite.format.records import ABSENT
from pytflite.runtime import node as runtime
from pytflite.runtime.buffer import Buffer
from pytflite.runtime.tensor import Storage, Tensor
from pytflite.runtime.values import to_strings

_VIEWABLE = (
    *(T.BOOL, T.STRING, T.FLOAT16, T.FLOAT32, T.FLOAT64),
    *(T.INT8, T.INT16, T.INT32, T.INT64, T.UINT8, T.UINT16, T.UINT32, T.UINT64),
)


class TensorView:
    def __init__(self, tensor: Tensor, is_output: bool) -> None:
        if tensor.type not in _VIEWABLE:
            raise UnsupportedError(
                f"a custom operator cannot see the type {tensor.type} of tensor {tensor.index}, "
                f"only {', '.join(map(str, _VIEWABLE))}"
            )
        self._tensor, self._is_output = tensor, is_output
        self.name, self.dtype = tensor.name, tensor.dtype

    @property
    def shape(self) -> Shape:
        return self._tensor.shape

    @property
    def is_constant(self) -> bool:
        return self._tensor.is_constant

    @property
    def scale(self) -> float:
        return self._tensor.scale

    @property
    def zero_point(self) -> int:
        return self._tensor.zero_point

    @property
    def data(self) -> Array:
        tensor = self._tensor
        if not tensor.is_allocated or tensor.data.shape != tensor.shape:
            raise OperatorError(
                f"{tensor} has no data yet: `prepare` may read only constants and `shape_inputs`"
            )
        if self._is_output or tensor.storage is Storage.STATE:
            return tensor.data
        view = tensor.data.view()
        view.setflags(write=False)
        return view

    @data.setter
    def data(self, value: ArrayLike) -> None:
        self.data[...] = converted(value, self._tensor)

    def resize(self, shape: Iterable[int]) -> None:
        tensor, shape = self._tensor, tuple(shape)
        if not self._is_output:
            raise OperatorError(f"{tensor} is an input, and cannot be resized")
        if tensor.is_allocated and not tensor.is_dynamic and shape != tensor.shape:
            raise OperatorError("to resize an output in `eval`, set `dynamic_outputs = True`")
        tensor.resize(shape)


class Node:
    """One use of a custom operator in a model."""

    def __init__(self, node: runtime.Node) -> None:
        self._node = node
        self.op = node.op
        self.raw_options = node.record.custom_options
        # Any, so that a kernel whose inputs are all required need not rule out None.
        self.inputs: list[Any] = [
            None if tensor.index == ABSENT else TensorView(tensor, is_output=False)
            for tensor in node.inputs
        ]
        self.outputs = [TensorView(tensor, is_output=True) for tensor in node.outputs]

    @property
    def options(self) -> Mapping[str, Any]:
        return self._node.options

    def scratch(self, shape: Iterable[int], dtype: DTypeLike) -> Buffer:
        """Working memory for one `eval`."""
        return self._node.scratch(shape, dtype)

    def persistent(self, values: ArrayLike) -> Buffer:
        """Keep what `prepare` derived."""
        return self._node.persistent(values)

    def state(self, initial: ArrayLike) -> Buffer:
        """Memory that lasts across invokes, and that a reset returns to `initial`."""
        return self._node.state(initial)


def converted(value: ArrayLike, tensor: Tensor) -> Array:
    """`value` in the tensor's type. Floats may be rounded, and nothing else may change."""
    if tensor.type is T.STRING:
        try:
            return to_strings(value)
        except BadValueError as error:
            raise OperatorError(f"{tensor} cannot hold the result: {error}") from None
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        given = "None" if value is None else array.dtype
        raise OperatorError(f"{tensor} cannot hold the result, which is {given}")
    result = array.astype(tensor.dtype, copy=False)
    if result is not array and result.dtype.kind != "f" and (lost := array[result != array]).size:
        raise OperatorError(f"{tensor} cannot hold the value {lost[0]}")
    return result
