"""Operators that change a tensor's type, and take no notice of scales."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import PACKED_BITS
from pytflite.format.enums import TensorType as T
from pytflite.format.packing import pack, unpack
from pytflite.kernels.base.checks import require, require_type
from pytflite.kernels.base.tensor_types import store
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor

_WHOLE_BYTES = (
    *(T.FLOAT32, T.FLOAT16, T.BFLOAT16, T.FLOAT64, T.COMPLEX64, T.BOOL),
    *(T.INT8, T.UINT8, T.INT16, T.UINT16, T.INT32, T.UINT32, T.INT64),
)
_PART_TYPES = {T.COMPLEX64: T.FLOAT32, T.COMPLEX128: T.FLOAT64}


@register("CAST", max_version=10)
class Cast(Kernel):
    """Floats saturate on their way to integers, and integers wrap."""

    types = (*_WHOLE_BYTES, *PACKED_BITS)

    def prepare(self, node: Node) -> None:
        require_type(node.outputs[0], "the output", *self.types)
        node.outputs[0].resize(node.inputs[0].shape)

    def eval(self, node: Node) -> None:
        x, output = node.inputs[0].data, node.outputs[0]
        if output.dtype.kind != "c":
            x = x.real
        if output.type in PACKED_BITS or (x.dtype.kind == "f" and output.dtype.kind in "iu"):
            x = _saturated(x, output, node.profile.cast_nan_to_largest)
        elif output.type is T.FLOAT16:
            x = x.astype(np.float32, copy=False)  # LiteRT rounds twice
        store(output, x)


def _saturated(x: Array, output: Tensor, nan_to_largest: bool) -> Array:
    low, high = output.type.limits
    x = x.astype(np.float64)
    # The largest int64 is not a float, so it is put in after the conversion.
    whole = np.where(x >= high, high, np.maximum(x, low).astype(output.dtype))
    return np.where(np.isnan(x), high if nan_to_largest else 0, whole)


@register("BITCAST")
class Bitcast(Kernel):
    """The same bytes. Between types of different widths, the narrower has one more axis."""

    types = (*_WHOLE_BYTES, T.UINT64, T.COMPLEX128)

    def prepare(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        require_type(output, "the output", *self.types)
        before, after = (2 if t.type is T.BFLOAT16 else t.dtype.itemsize for t in (x, output))
        if before < after:
            count = after // before
            require(x.shape[-1:] == (count,), f"the input's last dimension must be {count}")
            output.resize(x.shape[:-1])
        else:
            output.resize(x.shape if before == after else (*x.shape, before // after))

    def eval(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        output.data[...] = unpack(replace(output.record, shape=output.shape), pack(x.data, x.type))


class FromComplex(Kernel):
    types = tuple(_PART_TYPES)
    function: Callable[[Array], Array]

    def prepare(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        require_type(output, "the output", _PART_TYPES[x.type])
        output.resize(x.shape)

    def eval(self, node: Node) -> None:
        node.outputs[0].data[...] = self.function(node.inputs[0].data)


@register("REAL")
class Real(FromComplex):
    function = staticmethod(np.real)


@register("IMAG")
class Imag(FromComplex):
    function = staticmethod(np.imag)


@register("COMPLEX_ABS")
class ComplexAbs(FromComplex):
    function = np.absolute
