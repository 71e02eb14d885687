"""The schema's enumerations."""

from enum import IntEnum
from typing import Any

import numpy as np

from pytflite.format.layout import enumeration


class TensorType(IntEnum):
    FLOAT32 = 0
    FLOAT16 = 1
    INT32 = 2
    UINT8 = 3
    INT64 = 4
    STRING = 5
    BOOL = 6
    INT16 = 7
    COMPLEX64 = 8
    INT8 = 9
    FLOAT64 = 10
    COMPLEX128 = 11
    UINT64 = 12
    RESOURCE = 13
    VARIANT = 14
    UINT32 = 15
    UINT16 = 16
    INT4 = 17
    BFLOAT16 = 18
    INT2 = 19
    UINT4 = 20
    FLOAT8_E4M3FN = 21
    FLOAT8_E5M2 = 22

    def __str__(self) -> str:
        return self.name.lower()

    @property
    def dtype(self) -> np.dtype[Any]:
        """How an element is held in memory, which is wider than in the file for some types."""
        return _DTYPES[self]

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type."""
        bits = PACKED_BITS.get(self, 8 * self.dtype.itemsize)
        least = 0 if self.dtype.kind == "u" else -(2 ** (bits - 1))
        return least, least + 2**bits - 1

    @property
    def is_opaque(self) -> bool:
        """Whether a tensor of this type holds a handle to a variable, table or list."""
        return self in (TensorType.RESOURCE, TensorType.VARIANT)

    @classmethod
    def of(cls, dtype: np.dtype[Any]) -> "TensorType":
        return cls.STRING if dtype.kind in "OSUT" else cls[dtype.name.upper()]


PACKED_BITS = {TensorType.INT4: 4, TensorType.UINT4: 4, TensorType.INT2: 2}
_HELD_AS = {
    TensorType.STRING: "object",
    TensorType.VARIANT: "object",
    TensorType.RESOURCE: "int32",
    TensorType.INT4: "int8",
    TensorType.INT2: "int8",
    TensorType.UINT4: "uint8",
    TensorType.BFLOAT16: "float32",
    TensorType.FLOAT8_E4M3FN: "float32",
    TensorType.FLOAT8_E5M2: "float32",
}
_DTYPES = {type_: np.dtype(_HELD_AS.get(type_, str(type_))) for type_ in TensorType}


class Padding(IntEnum):
    SAME = 0
    VALID = 1


class Activation(IntEnum):
    NONE = 0
    RELU = 1
    RELU_N1_TO_1 = 2
    RELU6 = 3
    TANH = 4
    SIGN_BIT = 5


BUILTIN_CODES = enumeration("BuiltinOperator") | {"STABLEHLO_CASE": 209}
