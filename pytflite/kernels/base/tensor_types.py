"""The groups of types that kernels declare, and how to store a result of any type."""

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.numerics.floats import round_to_bfloat16
from pytflite.runtime.tensor import Tensor

FLOATS = (T.FLOAT32, T.FLOAT16)
QUANTIZED = (T.INT8, T.UINT8, T.INT16)
INDICES = (T.INT32, T.INT64)


def store(output: Tensor, values: Array) -> None:
    """Assignment rounds to every type but bfloat16, which is held as float32."""
    output.data[...] = round_to_bfloat16(values) if output.type is T.BFLOAT16 else values
