"""The rotation with which AI Edge Quantizer spreads outliers over a run of activations."""

import numpy as np

from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_same_type
from pytflite.kernels.base.custom_options import integer_option
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register


@register("aeq.hadamard_rotation")
class HadamardRotation(Kernel):
    """The orthonormal Walsh-Hadamard transform. As in LiteRT, `random_binary_vector` is unused."""

    types = (T.FLOAT32,)

    def prepare(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        require_same_type(x, output)
        self.size = size = integer_option(node, "hadamard_size", least=1)
        require(size.bit_count() == 1, f"hadamard_size must be a power of two, not {size}")
        require(
            x.ndim and x.shape[-1] % size == 0,
            f"the input's last dimension must be a multiple of hadamard_size, {size}",
        )
        output.resize(x.shape)

    def eval(self, node: Node) -> None:
        output = node.outputs[0].data
        output[...] = node.inputs[0].data
        for level in range(self.size.bit_length() - 1):
            left, right = output.reshape(-1, 2, 2**level).swapaxes(0, 1)
            left[...], right[...] = left + right, left - right
        output *= np.float32(self.size**-0.5)
