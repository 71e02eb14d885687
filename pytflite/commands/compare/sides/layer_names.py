"""Which tensors a recorded array may be, going by its name alone."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pytflite.commands.compare.sides.side import INPUT, Side, SideTensor
from pytflite.format.tensor_names import ModulePath, module_paths

_INDEX_KEY = re.compile(r"(?:t|tensor_?)?([0-9]{1,9})")
_COUNTER = re.compile(r"_[0-9]+$")


@dataclass(frozen=True)
class Claim:
    """The tensors that a name points to, the last computed first.

    The array should be one of `expected`, whatever its values. It may be another of `tensors`
    if its values show that, and otherwise the converter has fused its layer into them.
    """

    kind: Literal["index", "layer", "module"]
    tensors: list[SideTensor]
    expected: list[SideTensor]


def index_in(key: str) -> int | None:
    """The tensor that "12", "t12" or "tensor_12" names."""
    return int(found[1]) if (found := _INDEX_KEY.fullmatch(key)) else None


class LayerNames:
    """The tensors of a side's entry subgraph, by index, by Keras layer and by PyTorch module."""

    def __init__(self, side: Side, tensors: Sequence[SideTensor]) -> None:
        self._side = side
        self._by_index = {tensor.index: tensor for tensor in tensors}
        self._by_scope: dict[str, dict[SideTensor, None]] = defaultdict(dict)
        self._by_module: dict[ModulePath, dict[SideTensor, None]] = defaultdict(dict)
        for tensor in reversed([tensor for tensor in tensors if tensor.op != INPUT]):
            for scope in re.split("[/;]", tensor.name.removesuffix(":0")):
                self._by_scope[scope][tensor] = None
                self._by_scope[_COUNTER.sub("", scope)][tensor] = None  # Keras 3 adds a counter
            for path in module_paths(tensor.name):
                for depth in range(2, len(path) + 1):
                    self._by_module[path[:depth]][tensor] = None
        self._paths_by_end = defaultdict(list)
        for path in self._by_module:
            self._paths_by_end[_last_word(path[-1].attribute)].append(path)

    def by_index(self, key: str) -> Claim | None:
        tensor = self._by_index.get(index) if (index := index_in(key)) is not None else None
        return Claim("index", [tensor], [tensor]) if tensor else None

    def by_layer(self, key: str) -> Claim | None:
        """For "dense", as in "net/dense/Relu;net/dense/MatMul". The last layer is named first."""
        key = key.removesuffix(":0")
        tensors = list(self._by_scope.get(key.rpartition("/")[2], ()))
        if "/" in key:
            tensors = [tensor for tensor in tensors if key in tensor.name]
        scopes = {s: f"/{s.name.partition(';')[0].removesuffix(':0')}/" for s in tensors}
        expected = [tensor for tensor in tensors if f"/{key}/" in scopes[tensor]]
        return Claim("layer", tensors, expected) if tensors else None

    def by_module(self, key: str) -> Claim | None:
        """For a name from `named_modules`. A module's output is the last tensor that it makes."""
        words = key.split(".")
        fits = {path: _fit(words, path) for path in self._paths_by_end[_last_word(words[-1])]}
        if not (best := max(filter(None, fits.values()), default=None)):
            return None
        paths = [path for path, fit in fits.items() if fit == best]
        tensors, expected = [], []
        for path in paths:
            last, *earlier = self._by_module[path]
            # A model's output is named after the signature, and not after its module.
            readers = [r for tensor in (last, *earlier[:2]) for r in self._side.readers[tensor]]
            tensors += [*(r for r in readers if r in self._side.output_names), last, *earlier]
            if best[0] and len(paths) == 1 and module_paths(last.name)[0][: len(path)] == path:
                expected.append(last)
        return Claim("module", list(dict.fromkeys(tensors)), expected)

    def has_module_around(self, key: str) -> bool:
        """Whether a module that has no tensor of its own lies inside one that has."""
        words = key.split(".")
        return any(self.by_module(".".join(words[:end])) for end in range(1, len(words)))


def _last_word(attribute: str) -> str:
    return attribute.rpartition("_")[2]


def _fit(words: list[str], path: ModulePath) -> tuple[bool, int] | None:
    """Whether a dotted name is surely this path, and how many of its words the path has.

    A path lacks the modules that were never called, above all a ModuleList before a number. A name
    may lack the wrappers that were put around the model for its conversion.
    """
    left, matched, is_sure, is_after_number = list(words), 0, True, False
    for module in reversed(path[1:]):
        ends = [at for at, word in enumerate(left) if f"_{module.attribute}".endswith(f"_{word}")]
        ends = [at for at in ends if left[at] == module.attribute or module.attribute[0].isupper()]
        if not ends or (not matched and ends[-1] != len(left) - 1):
            return (is_sure, matched) if matched and len(left) <= is_after_number else None
        is_sure &= len(left) - 1 - ends[-1] <= is_after_number
        left, matched, is_after_number = left[: ends[-1]], matched + 1, left[ends[-1]].isdigit()
    return is_sure and len(left) <= is_after_number, matched
