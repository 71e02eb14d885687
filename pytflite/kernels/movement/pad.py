"""Padding with a constant, or with a mirror image."""

import math
from itertools import product

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import LimitError
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import (
    require,
    require_same_quantization,
    require_same_type,
    require_type,
)
from pytflite.kernels.base.move import Copies, Move, counted_slice, view
from pytflite.kernels.base.tensor_types import INDICES, QUANTIZED
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor

Paddings = tuple[tuple[int, int], ...]  # (before, after) for each axis
_MOST_MIRROR_IMAGES = 3**8  # eight axes, padded at both ends


def read_paddings(tensor: Tensor, rank: int, role: str = "the paddings") -> Paddings:
    require_type(tensor, role, *INDICES, T.INT8, T.INT16, T.BOOL)
    require(
        tensor.shape == (rank, 2),
        f"{role} must have the shape [{rank}, 2], not {list(tensor.shape)}",
    )
    pairs = tensor.data.astype(np.int64)
    require(pairs.min(initial=0) >= 0, f"{role} {pairs.tolist()} have a negative number")
    return tuple((before, after) for before, after in pairs.tolist())


def real_zero(output: Tensor) -> Array:
    if output.type not in QUANTIZED:
        return np.zeros((), output.dtype)
    zero_point, limits = output.zero_point, np.iinfo(output.dtype)
    fits = limits.min <= zero_point <= limits.max
    require(fits, f"the zero point {zero_point} does not fit in {output.type}")
    return np.array(zero_point, output.dtype)


@register("PAD", max_version=6)
class Pad(Move):
    inputs = (2, 3)
    types = (T.FLOAT32, T.FLOAT16, T.BFLOAT16, *QUANTIZED, *INDICES, T.BOOL)
    options = "PadOptions"
    shape_inputs = (1,)
    same_scale_inputs = (0, 2)

    fill: Array | None  # None when the value is known only during an invoke

    def prepare(self, node: Node) -> None:
        (x, paddings, *_), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        self.paddings = read_paddings(paddings, x.ndim)
        output.resize(size + sum(pair) for size, pair in zip(x.shape, self.paddings, strict=True))
        if value := node.optional(2):
            require(value.size == 1, f"the value to pad with must be one number, not {value.size}")
            require_same_type(output, value)
            require_same_quantization(output, value)
            self.fill = value.data.reshape(()).copy() if value.is_constant else None
        else:
            self.fill = real_zero(output)

    def copies(self, node: Node) -> Copies:
        fill = node.inputs[2].data.reshape(()) if self.fill is None else self.fill
        inside = node.outputs[0].data
        for axis, (before, after) in enumerate(self.paddings):
            leading, end = (slice(None),) * axis, inside.shape[axis] - after
            if before:
                yield inside[*leading, :before], fill
            if after:
                yield inside[*leading, end:], fill
            inside = inside[*leading, before:end]
        yield inside, node.inputs[0].data


@register("PADV2", max_version=6)
class PadV2(Pad):
    options = "PadV2Options"


@register("MIRROR_PAD", max_version=3)
class MirrorPad(Move):
    inputs = 2
    options = "MirrorPadOptions"
    shape_inputs = (1,)

    def prepare(self, node: Node) -> None:
        (x, paddings), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        mode = node.options.mode
        require(mode in (0, 1), f"the mode must be 0 (reflect) or 1 (symmetric), not {mode}")
        skipped = 1 - mode  # a reflection does not repeat the edge
        pairs = list(zip(x.shape, read_paddings(paddings, x.ndim), strict=True))
        output.resize(length + sum(pair) for length, pair in pairs)
        self.stretches = [_mirrored(length, *pair, skipped) for length, pair in pairs]
        if (count := math.prod(map(len, self.stretches))) > _MOST_MIRROR_IMAGES:
            raise LimitError(
                f"it has {count:,} mirror images, and the limit is {_MOST_MIRROR_IMAGES:,}"
            )

    def copies(self, node: Node) -> Copies:
        x, output = node.inputs[0].data, node.outputs[0].data
        for corner in product(*self.stretches):
            yield view(output, *(to for to, _ in corner)), view(x, *(part for _, part in corner))


def _mirrored(length: int, before: int, after: int, skipped: int) -> list[tuple[slice, slice]]:
    """The (destination, source) of each stretch of one axis that is not empty."""
    most = max(length - skipped, 0)
    require(
        max(before, after) <= most,
        f"an axis whose length is {length} can mirror {most} elements, not {max(before, after)}",
    )
    stretches = [
        (counted_slice(0, before), counted_slice(before - 1 + skipped, before, -1)),
        (counted_slice(before, length), counted_slice(0, length)),
        (counted_slice(before + length, after), counted_slice(length - 1 - skipped, after, -1)),
    ]
    return [(to, source) for to, source in stretches if to.stop]
