"""Moving blocks of pixels into the channels or the batch, and back."""

import math
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from pytflite.arrays import Array
from pytflite.kernels.base.checks import require, require_rank, require_same_type
from pytflite.kernels.base.integer_inputs import vector
from pytflite.kernels.base.move import Copies, Move, counted_slice
from pytflite.kernels.movement.pad import read_paddings, real_zero
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register


def _require_multiple(role: str, size: int, block: int) -> None:
    require(size % block == 0, f"{role}, {size}, must be a multiple of {block}")


class DepthBlocks(Move):
    """The base of SPACE_TO_DEPTH and its inverse, which copy between the same two views."""

    def prepare(self, node: Node) -> None:
        require_same_type(node.inputs[0], node.outputs[0])
        require_rank(node.inputs[0], "the input", 4)
        self.block = node.options.block_size
        require(self.block > 0, f"the block size must be positive, not {self.block}")

    def aligned(self, wide: Array, deep: Array) -> tuple[Array, Array]:
        """Views of one shape: of the image with more pixels, and of that with more channels."""
        (batch, height, width, _), block, depth = deep.shape, self.block, wide.shape[3]
        if not wide.size:
            return wide.ravel(), deep.ravel()
        return (
            wide.reshape(batch, height, block, width, block * depth),
            deep.reshape(batch, height, width, block, block * depth).swapaxes(2, 3),
        )


@register("SPACE_TO_DEPTH", max_version=2)
class SpaceToDepth(DepthBlocks):
    options = "SpaceToDepthOptions"

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        (batch, height, width, depth), block = node.inputs[0].shape, self.block
        _require_multiple("the height", height, block)
        _require_multiple("the width", width, block)
        node.outputs[0].resize((batch, height // block, width // block, depth * block**2))

    def copies(self, node: Node) -> Copies:
        wide, deep = self.aligned(node.inputs[0].data, node.outputs[0].data)
        yield deep, wide


@register("DEPTH_TO_SPACE", max_version=2)
class DepthToSpace(DepthBlocks):
    options = "DepthToSpaceOptions"

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        (batch, height, width, depth), block = node.inputs[0].shape, self.block
        _require_multiple("the depth", depth, block**2)
        node.outputs[0].resize((batch, height * block, width * block, depth // block**2))

    def copies(self, node: Node) -> Copies:
        yield self.aligned(node.outputs[0].data, node.inputs[0].data)


class _Stretch(NamedTuple):
    """Pixels along one axis of an image that make a rectangle of blocks and places in a block."""

    pixels: slice
    blocks: slice
    places: slice


def _stretches(length: int, block: int, margin: int) -> list[_Stretch]:
    """An axis that starts `margin` in is the end of a block, whole blocks, and the start of one."""
    head = min(-margin % block, length)
    edges = (0, head, length - (length - head) % block, length)
    stretches = []
    for start, stop in pairwise(edges):
        if count := stop - start:
            first, place = divmod(margin + start, block)
            blocks, places = (
                counted_slice(first, max(count // block, 1)),
                counted_slice(place, min(count, block)),
            )
            stretches.append(_Stretch(slice(start, stop), blocks, places))
    return stretches


class BatchBlocks(Move):
    """The base of SPACE_TO_BATCH_ND and its inverse, which copy between the same views."""

    inputs = 3
    shape_inputs = (1, 2)

    def read_blocks(self, node: Node, margins_role: str) -> None:
        x, blocks, margins = node.inputs
        require_same_type(x, node.outputs[0])
        require_rank(x, "the input", 3, 4)
        self.blocks = vector(blocks, "the block shape", x.ndim - 2)
        require(min(self.blocks) > 0, f"the block shape {self.blocks} must be positive")
        self.margins = read_paddings(margins, x.ndim - 2, margins_role)

    def aligned(self, image: Array, batched: Array) -> Iterator[tuple[Array, Array]]:
        """Pairs of views of one shape that cover the image: of it, and of its batched form."""
        if not image.size:
            return
        count = len(self.blocks)
        grid = batched.reshape(*self.blocks, len(image), *batched.shape[1:])
        interleaved = [axis for i in range(count) for axis in (count + 1 + i, i)]
        grid = grid.transpose(count, *interleaved, -1)
        starts = [before for before, _ in self.margins]
        for corner in product(*map(_stretches, image.shape[1:-1], self.blocks, starts)):
            part = grid[:, *(cut for s in corner for cut in (s.blocks, s.places))]
            yield image[:, *(s.pixels for s in corner)].reshape(part.shape), part


@register("SPACE_TO_BATCH_ND", max_version=4)
class SpaceToBatch(BatchBlocks):
    options = "SpaceToBatchNDOptions"

    def prepare(self, node: Node) -> None:
        self.read_blocks(node, "the paddings")
        (batch, *sizes, depth), (output,) = node.inputs[0].shape, node.outputs
        counts = []
        for size, block, pair in zip(sizes, self.blocks, self.margins, strict=True):
            _require_multiple("a padded length", size + sum(pair), block)
            counts.append((size + sum(pair)) // block)
        output.resize((batch * math.prod(self.blocks), *counts, depth))
        by_zero_point = node.profile.space_to_batch_pads_with_zero_point
        self.fill = real_zero(output) if by_zero_point else np.zeros((), output.dtype)

    def copies(self, node: Node) -> Copies:
        x, output = node.inputs[0].data, node.outputs[0].data
        if output.size > x.size:
            yield output, self.fill
        for image, batched in self.aligned(x, output):
            yield batched, image


@register("BATCH_TO_SPACE_ND", max_version=4)
class BatchToSpace(BatchBlocks):
    options = "BatchToSpaceNDOptions"

    def prepare(self, node: Node) -> None:
        self.read_blocks(node, "the crops")
        batch, *counts, depth = node.inputs[0].shape
        _require_multiple("the batch", batch, math.prod(self.blocks))
        sizes = []
        for count, block, pair in zip(counts, self.blocks, self.margins, strict=True):
            length = count * block
            require(sum(pair) <= length, f"the crops {list(pair)} exceed the length {length}")
            sizes.append(length - sum(pair))
        node.outputs[0].resize((batch // math.prod(self.blocks), *sizes, depth))

    def copies(self, node: Node) -> Copies:
        return self.aligned(node.outputs[0].data, node.inputs[0].data)
