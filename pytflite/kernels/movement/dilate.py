"""Spreading a tensor out, with a value between its elements and around them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytflite.arrays import Array, Shape
from pytflite.kernels.base.checks import require, require_same_type, require_single
from pytflite.kernels.base.integer_inputs import vector
from pytflite.kernels.base.move import Copies, Move, counted_slice, view
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register


def per_axis(
    role: str, values: Sequence[int], rank: int, least: int | None = None
) -> Sequence[int]:
    """`values`, checked to be one for each axis, and to be no less than `least`."""
    require(len(values) == rank, f"{role} must have {rank} numbers, not {len(values)}")
    if least is not None:
        require(
            min(values, default=least) >= least, f"{role} {list(values)} must be at least {least}"
        )
    return values


@dataclass(frozen=True)
class Spread:
    """Where a tensor's elements land once it is dilated, and padded or cropped."""

    shape: Shape
    places: tuple[slice, ...]  # in the result
    kept: tuple[slice, ...]  # of the input

    @classmethod
    def of(
        cls, shape: Shape, steps: Sequence[int], befores: Sequence[int], afters: Sequence[int]
    ) -> "Spread":
        """Elements land `steps` apart. A negative margin crops."""
        sizes, places, kept = [], [], []
        for length, step, before, after in zip(shape, steps, befores, afters, strict=True):
            size = before + max((length - 1) * step + 1, 0) + after
            require(size >= 0, f"the margins {before} and {after} crop more than there is")
            first = max(-(before // step), 0)
            count = min((size - 1 - before) // step + 1, length) - first
            sizes.append(size)
            places.append(counted_slice(before + first * step, count, step))
            kept.append(counted_slice(first, count))
        return cls(tuple(sizes), tuple(places), tuple(kept))

    def copies(self, x: Array, fill: Array, result: Array) -> Copies:
        inside = view(result, *self.places)
        if inside.size < result.size:
            yield result, fill.reshape(())
        yield inside, view(x, *self.kept)


class Spreading(Move):
    """The value to fill with is the last input."""

    def lay_out(self, node: Node) -> Spread:
        raise NotImplementedError

    def prepare(self, node: Node) -> None:
        (x, *_, fill), (output,) = node.inputs, node.outputs
        require_same_type(x, fill, output)
        require_single(fill, "the value to pad with")
        self.spread = self.lay_out(node)
        output.resize(self.spread.shape)

    def copies(self, node: Node) -> Copies:
        return self.spread.copies(node.inputs[0].data, node.inputs[-1].data, node.outputs[0].data)


@register("DILATE")
class Dilate(Spreading):
    inputs = 3
    options = "DilateOptions"
    shape_inputs = (1,)
    same_scale_inputs = (0, 2)

    def lay_out(self, node: Node) -> Spread:
        x, role = node.inputs[0], "the dilations"
        steps = per_axis(role, vector(node.inputs[1], role), x.ndim, least=1)
        return Spread.of(x.shape, steps, [0] * x.ndim, [0] * x.ndim)


@register("STABLEHLO_PAD")
class StablehloPad(Spreading):
    inputs = 2
    options = "StablehloPadOptions"
    same_scale_inputs = (0, 1)

    def lay_out(self, node: Node) -> Spread:
        x, options = node.inputs[0], node.options
        gaps = per_axis("interior_padding", options.interior_padding, x.ndim, least=0)
        befores = per_axis("edge_padding_low", options.edge_padding_low, x.ndim)
        afters = per_axis("edge_padding_high", options.edge_padding_high, x.ndim)
        return Spread.of(x.shape, [gap + 1 for gap in gaps], befores, afters)
