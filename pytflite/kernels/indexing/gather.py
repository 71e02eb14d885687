"""Reading from a tensor at indices that are data."""

import math

import numpy as np

from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_rank, require_same_type, require_type
from pytflite.kernels.base.index_checks import flat_positions, require_in_range
from pytflite.kernels.base.shapes import resolve_axis
from pytflite.kernels.base.tensor_types import INDICES
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register


@register("GATHER", max_version=8)
class Gather(Kernel):
    inputs = 2
    options = "GatherOptions"
    same_scale_inputs = (0,)

    def prepare(self, node: Node) -> None:
        (x, indices), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        require_type(indices, "the indices", T.INT16, *INDICES)
        self.axis = axis = resolve_axis(node.options.axis, x.ndim)
        stated = node.options.batch_dims
        self.batch_dims = shared = stated + indices.ndim if stated < 0 else stated
        require(
            0 <= shared <= min(axis, indices.ndim),
            f"batch_dims is {stated}, which does not suit axis {axis} "
            f"and indices of rank {indices.ndim}",
        )
        require(
            x.shape[:shared] == indices.shape[:shared],
            f"the input and the indices must agree in their first {shared} dimensions",
        )
        output.resize((*x.shape[:axis], *indices.shape[shared:], *x.shape[axis + 1 :]))

    def eval(self, node: Node) -> None:
        (x, indices), output = (t.data for t in node.inputs), node.outputs[0].data
        axis, shared = self.axis, self.batch_dims
        require_in_range(indices, x.shape[axis])
        if not output.size:
            return
        if not shared:  # the indices were checked, and NumPy's own check would cost a copy
            x.take(indices, axis, output, mode="clip")
            return
        batch, outer = math.prod(x.shape[:shared]), math.prod(x.shape[shared:axis])
        starts = np.arange(batch * outer).reshape(batch, outer, 1) * x.shape[axis]
        rows = x.reshape(batch * outer * x.shape[axis], -1)
        output[...] = rows[starts + indices.reshape(batch, 1, -1)].reshape(output.shape)


@register("GATHER_ND", max_version=6)
class GatherNd(Kernel):
    inputs = 2
    options = "GatherNdOptions"
    same_scale_inputs = (0,)

    def prepare(self, node: Node) -> None:
        (x, indices), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        require_type(indices, "the indices", T.INT16, *INDICES)
        require(indices.ndim, "the indices must not be a scalar")
        depth = indices.shape[-1]
        require(depth <= x.ndim, f"an index has {depth} coordinates, and the input {x.ndim} axes")
        output.resize((*indices.shape[:-1], *x.shape[depth:]))

    def eval(self, node: Node) -> None:
        (x, indices), output = (t.data for t in node.inputs), node.outputs[0].data
        indexed, rest = x.shape[: indices.shape[-1]], x.shape[indices.shape[-1] :]
        positions = flat_positions(indices, indexed).ravel()
        output[...] = x.reshape(math.prod(indexed), *rest)[positions].reshape(output.shape)


@register("REVERSE_SEQUENCE")
class ReverseSequence(Kernel):
    inputs = 2
    options = "ReverseSequenceOptions"
    same_scale_inputs = (0,)

    def prepare(self, node: Node) -> None:
        (x, lengths), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        require_type(lengths, "the lengths", *INDICES)
        require_rank(lengths, "the lengths", 1)
        self.axes = [resolve_axis(node.options[name], x.ndim) for name in ("batch_dim", "seq_dim")]
        require(self.axes[0] != self.axes[1], "batch_dim and seq_dim must differ")
        batch = x.shape[self.axes[0]]
        require(lengths.size == batch, f"there are {lengths.size} lengths for a batch of {batch}")
        output.resize(x.shape)

    def eval(self, node: Node) -> None:
        x, output = (
            np.moveaxis(t.data, self.axes, (0, 1)) for t in (node.inputs[0], *node.outputs)
        )
        lengths, steps = node.inputs[1].data[:, None], np.arange(x.shape[1])
        require_in_range(lengths, steps.size + 1, "the length")
        sources = np.where(steps < lengths, lengths - 1 - steps, steps)
        output[...] = x[np.arange(len(x))[:, None], sources]
