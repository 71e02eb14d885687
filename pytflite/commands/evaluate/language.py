"""Drives a language model through its KV cache, by the conventions of litert-torch.

A signature takes `tokens`, their places as `input_pos`, each layer's `kv_cache_*`, and perhaps a
causal `mask`. It gives the new caches by the same names. `decode` takes one token and also gives
`logits`. A `prefill*` signature takes many, and mostly gives no logits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.evaluate.findings import Finding
from pytflite.errors import BadValueError
from pytflite.format.records import Model
from pytflite.numerics.affine import quantize, real_units
from pytflite.runtime.entry import Entry
from pytflite.runtime.options import RunOptions
from pytflite.runtime.tensor import Tensor

_DECODE, _PREFILL, _CACHE = "decode", "prefill", "kv_"
_TOKENS, _POSITIONS, _MASK, _LOGITS = "tokens", "input_pos", "mask", "logits"


def is_language_model(model: Model, signature: str | None) -> bool:
    return any(
        s.key == (signature or _DECODE) and _LOGITS in s.outputs and _POSITIONS in s.inputs
        for s in model.signatures
    )


class LanguageModel:
    """Predicts each token of a row from the true ones before it, which is teacher forcing."""

    def __init__(self, content: bytes, options: RunOptions) -> None:
        key = options.signature or _DECODE
        self._decode = decode = Entry.open(content, replace(options, signature=key))
        self._caches = {name: t for name, t in decode.inputs.items() if name.startswith(_CACHE)}
        is_decoder = self._can_drive(decode) and _LOGITS in decode.outputs and self._caches
        if not is_decoder or decode.inputs[_TOKENS].size != 1:
            raise BadValueError(
                f"the signature {key!r} must take one of {_TOKENS!r}, its {_POSITIONS!r}, caches "
                f"named {_CACHE}* and perhaps a {_MASK!r}, and give {_LOGITS!r} and the caches. "
                f"It takes {[name for name in decode.inputs if name not in self._caches]}, and "
                f"gives {[name for name in decode.outputs if name not in self._caches]}"
            )
        keys = [s.key for s in decode.graph.model.signatures if s.key.startswith(_PREFILL)]
        prefills = filter(self._can_drive, (Entry(decode.graph, key) for key in keys))
        self._prefill = min(prefills, key=lambda entry: entry.inputs[_TOKENS].size, default=None)
        decode.allocate()
        self.vocabulary = decode.outputs[_LOGITS].size
        self.room = self._cache_length()  # in tokens

    def log_probabilities(self, tokens: Array) -> Iterator[Array]:
        """The distribution of each token but the first.

        Every token goes through decode, to be scored. An application fills the cache by prefill,
        so each finished block goes through that too, and later tokens read what it wrote.
        """
        if (wrong := tokens[tokens >= self.vocabulary]).size:
            raise BadValueError(f"it has the token {wrong[0]}, and the model {self.vocabulary:,}")
        self._decode.graph.restart()
        caches = {name: np.zeros(t.shape, t.dtype) for name, t in self._caches.items()}
        width = self._prefill.inputs[_TOKENS].size if self._prefill else 0
        block = min(width, len(tokens) // 2)  # so that a short row is prefilled too
        for position in range(len(tokens) - 1):
            start = position - block
            if self._prefill and start >= 0 and not start % block and start + width <= self.room:
                # Decode writes over the padding before any token may attend to it.
                padded = np.pad(tokens[start:position], (0, width - block))
                caches = self._run(self._prefill, padded, start, caches)
            caches = self._run(self._decode, tokens[position : position + 1], position, caches)
            yield _log_softmax(real_units(self._decode.outputs[_LOGITS].record, caches[_LOGITS]))

    def _run(
        self, entry: Entry, tokens: Array, start: int, caches: dict[str, Array]
    ) -> dict[str, Array]:
        positions = np.arange(start, start + len(tokens))
        arrays = {name: caches[name] for name in self._caches}
        for name, values in ((_TOKENS, tokens), (_POSITIONS, positions)):
            arrays[name] = values.astype(entry.inputs[name].dtype).reshape(entry.inputs[name].shape)
        if _MASK in entry.inputs:
            arrays[_MASK] = _causal_mask(entry.inputs[_MASK], positions)
        return entry.run(arrays)

    def _can_drive(self, entry: Entry) -> bool:
        """Whether it takes nothing else, such as an image, and shares decode's caches."""
        if set(entry.inputs) - {_MASK} != {_TOKENS, _POSITIONS, *self._caches}:
            return False
        return entry.inputs[_TOKENS].size == entry.inputs[_POSITIONS].size > 0 and all(
            name in entry.outputs
            and entry.inputs[name].shape == cache.shape
            and entry.inputs[name].record.is_stored_like(cache.record)
            and entry.outputs[name].record.is_stored_like(cache.record)
            for name, cache in self._caches.items()
        )

    def _cache_length(self) -> int:
        """Caches are [batch, place, head, width], or else keys are [batch, head, place, width]."""
        if _MASK in self._decode.inputs:
            return self._decode.inputs[_MASK].shape[-1]
        shapes = {name: tensor.shape for name, tensor in self._caches.items()}
        lengths = []
        for name, keys in shapes.items():
            if "_k_" in name and len(keys) == 4:
                values = shapes.get(name.replace("_k_", "_v_"), keys)
                is_transposed = keys != values or keys[1] < keys[2] == keys[3]
                lengths.append(keys[2 if is_transposed else 1])
        if not lengths:
            raise BadValueError(f"the caches have no keys of four axes, as kv_cache_k_0: {shapes}")
        return min(lengths)


@np.errstate(all="ignore")
def predicted(models: Sequence[LanguageModel], tokens: Array) -> list[Finding]:
    """The term of `perplexity` is its logarithm. Of two models, the second is the reference."""
    if (count := len(tokens) - 1) < 1:
        raise BadValueError("it has fewer than two tokens, so there is none to predict")
    losses, divergence, agreed, differs_at = np.zeros(len(models)), 0.0, 0, None
    steps = zip(*(model.log_probabilities(tokens) for model in models), strict=True)
    for position, rows in enumerate(steps, 1):
        losses -= [row[tokens[position]] for row in rows]
        if len(rows) == 2:
            ours, theirs = rows
            divergence += float(np.sum(np.exp(theirs) * (theirs - ours), where=theirs != -np.inf))
            if ours.argmax() == theirs.argmax() and not np.isnan(ours[0] + theirs[0]):
                agreed += 1
            elif differs_at is None:
                differs_at = position
    findings = [Finding({"perplexity": float(loss) / count}, count) for loss in losses]
    if len(models) == 2:
        findings[0].terms |= {"kl": divergence / count, "agreement": agreed / count}
        findings[0].differs_at = differs_at
    return findings


def _causal_mask(tensor: Tensor, positions: Array) -> Array:
    """A row for each token, which may attend to its own place and those before it."""
    is_seen = np.arange(tensor.shape[-1]) <= positions[:, None]
    added = np.where(is_seen, 0, -np.inf)
    if tensor.record.is_quantized:
        values = quantize(added, tensor.scale, tensor.zero_point, tensor.dtype)
    else:
        values = (added if tensor.dtype.kind == "f" else is_seen).astype(tensor.dtype)
    return np.broadcast_to(values, tensor.shape)


@np.errstate(all="ignore")
def _log_softmax(logits: Array) -> Array:
    shifted = logits.astype(np.float64).ravel() - logits.max()
    return np.asarray(shifted - np.log(np.exp(shifted).sum()))
