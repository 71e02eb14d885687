"""Features for text models: n-grams, and their hashes."""

import re

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import LimitError
from pytflite.format.enums import TensorType as T
from pytflite.format.packing import pack
from pytflite.kernels.base.checks import require, require_rank, require_type
from pytflite.numerics.farmhash import fingerprint64
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register

_MAX_WORDS = 4_000_000  # in all the grams, whose number is exponential in the options
_SPARSE, _DENSE = 1, 2


def _words(text: bytes) -> list[bytes]:
    """As in LiteRT, a leading space joins the first word, which is lost if more text follows."""
    first, *others = re.split(rb"\s", text[1:])
    first = b"" if others and text[:1].isspace() else text[:1] + first
    return list(filter(None, [first, *others]))


def _grams(words: list[bytes], longest: int, skip: int) -> list[tuple[int, ...]]:
    """The positions of every gram of up to `longest` words. Each comes after its extensions."""
    grams: list[tuple[int, ...]] = []
    pending: list[tuple[int, ...]] = [(start,) for start in range(len(words))]
    total = 0
    while pending:
        grams.append(gram := pending.pop())
        if len(gram) < longest:
            following = range(gram[-1] + 1, min(gram[-1] + skip + 2, len(words)))
            total += len(following) * (len(gram) + 1)
            if total > _MAX_WORDS:
                raise LimitError(
                    f"its grams have more than {_MAX_WORDS:,} words, which is the limit"
                )
            pending += [(*gram, position) for position in following]
    return grams[::-1]


@register("SKIP_GRAM")
class SkipGram(Kernel):
    types = (T.STRING,)
    options = "SkipGramOptions"
    dynamic_outputs = True

    def prepare(self, node: Node) -> None:
        require(node.inputs[0].size, "the input is empty")
        require_type(node.outputs[0], "the output", T.STRING)

    def eval(self, node: Node) -> None:
        words, size = _words(node.inputs[0].data.flat[0]), node.options.ngram_size
        grams = _grams(words, size, node.options.max_skip_size) if 0 < size <= len(words) else []
        if not node.options.include_all_ngrams:
            grams = [gram for gram in grams if len(gram) == size]
        node.outputs[0].resize((len(grams),))
        node.outputs[0].data[...] = [b" ".join(words[i] for i in gram) for gram in grams]


@register("LSH_PROJECTION")
class LshProjection(Kernel):
    """One bit for each seed: the sign of a weighted sum of the hashes of the input's rows."""

    inputs = (2, 3)
    data_input = 1
    options = "LSHProjectionOptions"

    def prepare(self, node: Node) -> None:
        seeds, x = node.inputs[:2]
        require_type(seeds, "the seeds", T.FLOAT32)
        require_rank(seeds, "the seeds", 2)
        require(seeds.shape[1] <= 32, f"a hash has at most 32 bits, not {seeds.shape[1]}")
        require(x.ndim and x.shape[0], "the input must have at least one row")
        if weights := node.optional(2):
            require_type(weights, "the weights", T.FLOAT32)
            require(weights.shape == x.shape[:1], f"there must be {x.shape[0]} weights")
        require_type(node.outputs[0], "the output", T.INT32)
        kind = node.options.type
        require(kind in (_SPARSE, _DENSE), f"the projection type {kind} is not sparse or dense")
        node.outputs[0].resize((seeds.shape[0] if kind == _SPARSE else seeds.size,))
        node.context.budget.require_possible(seeds.size * (x.nbytes + 8 * x.shape[0]), "hashing")

    def eval(self, node: Node) -> None:
        seeds, x = node.inputs[:2]
        # LiteRT cuts the stored bytes into equal rows, even those of strings with their offsets.
        stored = np.frombuffer(pack(x.data, x.type), np.uint8)
        width = stored.size // x.shape[0]
        rows = stored[: x.shape[0] * width].reshape(x.shape[0], width)
        terms = _seeded_hashes(seeds.data.ravel(), rows).view(np.int64).astype(np.float64)
        if weights := node.optional(2):
            terms *= weights.data
        bits = np.cumsum(terms, axis=1)[:, -1] > 0  # in order, which `sum` does not promise
        if node.options.type == _DENSE:
            node.outputs[0].data[...] = bits
        else:
            hashes, length = seeds.shape
            signatures = bits.reshape(seeds.shape) @ (1 << np.arange(length, dtype=np.int64)[::-1])
            node.outputs[0].data[...] = signatures + (np.arange(hashes) << length % 32)


def _seeded_hashes(seeds: Array, rows: Array) -> Array:
    """For each seed and row, the fingerprint of the seed's bytes followed by the row's."""
    keys = np.empty((seeds.size, len(rows), 4 + rows.shape[1]), np.uint8)
    keys[..., :4] = seeds.view(np.uint8).reshape(-1, 1, 4)
    keys[..., 4:] = rows
    return fingerprint64(keys.reshape(-1, keys.shape[2])).reshape(keys.shape[:2])
