"""DENSIFY. Sparse constants are expanded as they are loaded, so only a copy is left to make."""

from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_same_type
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register


@register("DENSIFY")
class Densify(Kernel):
    types = (T.FLOAT32, T.FLOAT16, T.INT8)
    only_converts = True

    def prepare(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        require(x.is_constant and x.record.sparsity, "the input must be a sparse constant")
        require_same_type(x, output)
        output.resize(x.shape)

    def eval(self, node: Node) -> None:
        node.outputs[0].data[...] = node.inputs[0].data
