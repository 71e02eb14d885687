"""Operators that draw random numbers. A seeded one draws the same as LiteRT does."""

import secrets

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.format.records import Model
from pytflite.kernels.base.checks import require, require_rank, require_same_type, require_type
from pytflite.kernels.base.integer_inputs import integers, one_integer
from pytflite.kernels.base.tensor_types import INDICES
from pytflite.numerics.random_bits import counters, philox, threefry
from pytflite.runtime.budget import Budget
from pytflite.runtime.context import Place, Shared
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register

_THREEFRY = 2  # of the schema's algorithms; the default and the other are Philox
_LEAST_UNIFORM = 1e-7  # keeps a logarithm finite
_BLOCKS_RESERVED_PER_SAMPLE = 512


class _Streams(Shared):
    """Each node's key, stream and position. A resize may give the node another kernel."""

    def __init__(self, model: Model, budget: Budget) -> None:
        self.of: dict[Place, tuple[int, int, int]] = {}


class Sampler(Kernel):
    """Its stream goes on from invoke to invoke, and a reset does not rewind it."""

    options = "RandomOptions"
    has_effects = True

    def draw(self, node: Node, count: int, reserve: int | None = None) -> Array:
        """So many 32-bit words. The stream moves on by `reserve` blocks of four, if given."""
        streams = node.context.shared(_Streams).of
        if node.place not in streams:
            # LiteRT keeps 32 bits of each seed, with their sign.
            seeds = np.array([node.options.seed, node.options.seed2]).astype(np.int32)
            given = seeds.astype(np.uint64).tolist()
            key, stream = given if any(given) else [secrets.randbits(64), secrets.randbits(64)]
            streams[node.place] = key, stream, 0
        key, stream, position = streams[node.place]
        blocks = counters(position, -(-count // 4))
        streams[node.place] = key, stream, position + (len(blocks) if reserve is None else reserve)
        return philox(key, blocks, stream).ravel()[:count]


def _fractions(words: Array) -> Array:
    """Uniform in [0, 1), from as many low bits as a float32 holds."""
    return np.asarray((words % 2**23).astype(np.float32) / 2**23)


@register("RANDOM_UNIFORM")
class RandomUniform(Sampler):
    types = (T.INT32,)
    shape_inputs = (0,)

    def prepare(self, node: Node) -> None:
        (shape,), (output,) = node.inputs, node.outputs
        require_rank(shape, "the shape", 1)
        require_type(output, "the output", T.FLOAT32)
        output.resize(integers(shape, "the shape"))

    def eval(self, node: Node) -> None:
        output = node.outputs[0]
        output.data[...] = self.sample(node, output.size).reshape(output.shape)

    def sample(self, node: Node, count: int) -> Array:
        return _fractions(self.draw(node, count))


@register("RANDOM_STANDARD_NORMAL")
class RandomNormal(RandomUniform):
    def sample(self, node: Node, count: int) -> Array:
        """By Box and Muller's method: each two fractions are a radius and an angle."""
        pairs = super().sample(node, count + count % 2).reshape(-1, 2)
        radii = np.sqrt(-2 * np.log(np.maximum(pairs[:, :1], _LEAST_UNIFORM)))
        angles = 2 * np.pi * pairs[:, 1:]
        return np.asarray(radii * np.hstack([np.sin(angles), np.cos(angles)])).ravel()[:count]


@register("MULTINOMIAL")
class Multinomial(Sampler):
    """Draws classes for each row of logits. A logit that is not finite is never drawn."""

    inputs = 2
    types = (T.FLOAT32,)
    shape_inputs = (1,)

    def prepare(self, node: Node) -> None:
        (logits, count), (output,) = node.inputs, node.outputs
        require_rank(logits, "the logits", 2)
        require_type(output, "the output", *INDICES)
        output.resize((logits.shape[0], one_integer(count, "the number of samples")))

    def eval(self, node: Node) -> None:
        logits, output = node.inputs[0].data.astype(np.float64), node.outputs[0].data
        is_finite = np.isfinite(logits)
        require(is_finite.any(axis=1).all(), "a row has no finite logit to draw")
        logits[~is_finite] = -np.inf
        totals = np.exp(logits - logits.max(axis=1, keepdims=True, initial=-np.inf)).cumsum(axis=1)
        rows, count = output.shape
        reserve = rows * (count + -count % 4) * _BLOCKS_RESERVED_PER_SAMPLE
        words = self.draw(node, 2 * output.size, reserve).reshape(rows, count, 2)
        fractions = (words[..., 0] % 2**20 * 2.0**32 + words[..., 1]) / 2**52
        for drawn, total, fraction in zip(output, totals, fractions, strict=True):
            drawn[...] = total.searchsorted(fraction * total[-1], side="right")


@register("STABLEHLO_RNG_BIT_GENERATOR")
class BitGenerator(Kernel):
    """The state is a key and a counter, and for Philox perhaps the counter's upper half."""

    outputs = 2
    types = (T.UINT64,)
    options = "StablehloRngBitGeneratorOptions"

    def prepare(self, node: Node) -> None:
        (state,), (next_state, bits) = node.inputs, node.outputs
        algorithm = node.options.algorithm
        require(0 <= algorithm <= _THREEFRY, f"there is no algorithm with the code {algorithm}")
        self.is_threefry = algorithm == _THREEFRY
        require(
            state.shape == (2,) or (state.shape == (3,) and not self.is_threefry),
            f"the state must have the shape [2], or [3] for Philox, not {list(state.shape)}",
        )
        require_same_type(state, next_state)
        require_type(bits, "the output", T.INT32, T.UINT32, T.INT64, T.UINT64)
        next_state.resize(state.shape)

    def eval(self, node: Node) -> None:
        (state,), (next_state, bits) = node.inputs, node.outputs
        key, first, *upper = state.data.tolist()
        count = bits.nbytes // 4
        blocks = counters(first, -(-count // (2 if self.is_threefry else 4)))
        if self.is_threefry:
            words = threefry(key, blocks)
        else:
            words = philox(key, blocks, upper[0] if upper else key)
        bits.data[...] = words.ravel()[:count].view(bits.dtype).reshape(bits.shape)
        next_state.data[...] = np.array([key, (first + len(blocks)) % 2**64, *upper], np.uint64)
