"""Writing the main diagonal of each matrix in a batch."""

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_same_type
from pytflite.kernels.base.move import Copies, Move
from pytflite.kernels.base.tensor_types import INDICES, QUANTIZED
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register


def _diagonals(matrices: Array) -> Array:
    """A view that can be written, which `ndarray.diagonal` does not give."""
    *batch, rows, columns = matrices.shape
    return matrices.reshape(*batch, rows * columns)[..., :: columns + 1][..., : min(rows, columns)]


@register("MATRIX_DIAG")
class MatrixDiag(Move):
    types = (T.FLOAT32, *QUANTIZED, *INDICES)
    options = "MatrixDiagOptions"

    def prepare(self, node: Node) -> None:
        (diagonals,), (output,) = node.inputs, node.outputs
        require_same_type(diagonals, output)
        require(diagonals.ndim, "the input must not be a scalar")
        output.resize((*diagonals.shape, diagonals.shape[-1]))
        self.zero = np.zeros((), output.dtype)  # LiteRT ignores the zero point

    def copies(self, node: Node) -> Copies:
        yield node.outputs[0].data, self.zero
        yield _diagonals(node.outputs[0].data), node.inputs[0].data


@register("MATRIX_SET_DIAG")
class MatrixSetDiag(Move):
    inputs = 2
    options = "MatrixSetDiagOptions"
    same_scale_inputs = (0, 1)

    def prepare(self, node: Node) -> None:
        (x, diagonals), (output,) = node.inputs, node.outputs
        require_same_type(x, diagonals, output)
        require(x.ndim >= 2, f"the input must have rank 2 or more, not {x.ndim}")
        fitting = [*x.shape[:-2], min(x.shape[-2:])]
        require(
            list(diagonals.shape) == fitting,
            f"the diagonals must have the shape {fitting}, not {list(diagonals.shape)}",
        )
        output.resize(x.shape)

    def copies(self, node: Node) -> Copies:
        yield node.outputs[0].data, node.inputs[0].data
        yield _diagonals(node.outputs[0].data), node.inputs[1].data
