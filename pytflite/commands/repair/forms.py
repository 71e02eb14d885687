"""How a tensor stores real values, and the way to store a given range."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.format.records import Quantization, TensorRecord
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.numerics.affine import quantize
from pytflite.runtime.declarations import Affine

INT16_HEADROOM = 2  # one bit of sixteen, for values beyond those of the samples
_MASK = 1e30  # a value beyond this stands for infinity, and may saturate
_NARROWEST = 1e-6


class Range(NamedTuple):
    """It always includes 0, which every form must store exactly."""

    low: float
    high: float

    @classmethod
    def of(cls, values: Array) -> Self:
        low, high = float(values.min(initial=0)), float(values.max(initial=0))
        if low > -_MASK and high < _MASK:
            return cls(low, high)
        return cls.of(values[np.abs(values) < _MASK])

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)


class Form(NamedTuple):
    """Float, or integers with one scale and zero point."""

    type: T
    affine: Affine | None = None

    @property
    def range(self) -> Range:
        assert self.affine is not None
        scale, zero_point = self.affine
        return Range(*(scale * (end - zero_point) for end in self.type.limits))

    def as_type(self, type_: T) -> "Form | None":
        """The form of another type that stores the very same values, if there is one."""
        if type_ is self.type:
            return self
        if self.affine is None or {type_, self.type} != {T.INT8, T.UINT8}:
            return None
        shift = type_.limits[0] - self.type.limits[0]
        return Form(type_, Affine(self.affine.scale, self.affine.zero_point + shift))

    def given_to(self, record: TensorRecord) -> TensorRecord:
        if form_of(record) == self:
            return record
        quantization = None
        if self.affine:
            scale, zero_point = self.affine
            quantization = Quantization(np.float32([scale]), np.int64([zero_point]))  # type: ignore[arg-type]
        return replace(record, type=self.type, quantization=quantization, real_range=None)


FLOAT = Form(T.FLOAT32)


def form_of(record: TensorRecord) -> Form | None:
    """None for a tensor of any other kind, such as indices."""
    if record.type is T.FLOAT32:
        return FLOAT
    found = record.quantization
    if record.type not in QUANTIZED or found is None or found.scales.size != 1:
        return None
    return Form(record.type, Affine(float(found.scales[0]), int(found.zero_points[0])))


def form_for(range_: Range, type_: T, headroom: float = INT16_HEADROOM) -> Form:
    """The finest form of this type that covers the range. In int16 it is symmetric."""
    if type_ is T.FLOAT32:
        return FLOAT
    least, greatest = type_.limits
    if type_ is T.INT16:
        scale, zero_point = max(range_.magnitude, _NARROWEST) * headroom / greatest, 0
    else:
        scale = max(range_.width, _NARROWEST) / (greatest - least)
        zero_point = least + round(-range_.low / scale)
    return Form(type_, Affine(float(np.float32(scale)), zero_point))


@np.errstate(all="ignore")
def stored(values: Array, record: TensorRecord) -> Array:
    """Real values as this activation stores them. Those of other kinds stay as they are."""
    if (form := form_of(record)) is None:
        return values
    if form.affine is None:
        return values.astype(np.float32, copy=False)
    return quantize(values, *form.affine, form.type.dtype)
