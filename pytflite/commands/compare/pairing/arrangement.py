"""How a reference's values must be moved to line up with the subject's."""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.commands.compare.metrics import likeness
from pytflite.inputs.shapes import squeezed

_MATCH = 20.0  # dB at which two arrays are taken to be the same thing
_MARGIN = 10.0  # dB by which moving values must beat leaving them
_HIGHEST_RANK = 5
_MOST_CHANNELS = 2048
_ROWS_MATCHED = 64
_CHANNELS_NAMED = 16
_LAYOUT_CHANGES = {
    (0, 2, 3, 1): "from NCHW to NHWC",
    (0, 3, 1, 2): "from NHWC to NCHW",
    (0, 2, 1): "between NCW and NWC",
    (0, 2, 3, 4, 1): "from NCDHW to NDHWC",
    (0, 4, 1, 2, 3): "from NDHWC to NCDHW",
}


@dataclass(frozen=True)
class Arrangement:
    """A transposition, reshape or order of channels. `text` describes it, if values must move."""

    text: str | None = None
    axes: tuple[int, ...] | None = None
    channels: tuple[int, ...] | None = None  # along the last axis
    reshapes: bool = False

    def apply(self, wanted: Array, shape: Shape) -> Array | None:
        """`wanted` in the subject's shape, or None if it cannot have it."""
        if self.axes is not None:
            wanted = _with_rank(wanted, len(self.axes))
            wanted = wanted.transpose(self.axes) if wanted.ndim == len(self.axes) else wanted
        if wanted.size != math.prod(shape) or not (self.reshapes or _agree(wanted.shape, shape)):
            return None
        wanted = wanted.reshape(shape)
        is_reordered = self.channels is not None and shape[-1:] == (len(self.channels),)
        return wanted[..., list(self.channels or ())] if is_reordered else wanted

    def undo(self, got: Array, shape: Shape) -> Array:
        """`got` in the shape of a reference that `apply` accepts."""
        if self.axes is None and self.channels is None:
            return got.reshape(shape)
        origins = self.apply(np.arange(got.size).reshape(shape), got.shape)
        assert origins is not None
        return got.ravel()[origins.argsort(None)].reshape(shape)


AS_IT_IS = Arrangement()


def is_clearly_better(moved: float, unmoved: float) -> bool:
    return moved >= _MATCH and moved > unmoved + _MARGIN


def arrange(wanted: Array, got: Array) -> tuple[Arrangement, float]:
    """The way to line up two arrays of real values, and the SQNR that it gives."""

    def score(arrangement: Arrangement) -> float:
        moved = arrangement.apply(wanted, got.shape)
        return -np.inf if moved is None else likeness(moved, got)

    if wanted.size != got.size:
        return AS_IT_IS, -np.inf
    options = _transpositions(wanted, got.shape)
    if _agree(wanted.shape, got.shape):
        plain = AS_IT_IS
    else:
        shapes = f"reshaped from {list(wanted.shape)} to {list(got.shape)}"
        options.append(Arrangement(shapes, reshapes=True))
        plain = options[0]
    scores = {option: score(option) for option in dict.fromkeys([plain, *options])}
    best = max(scores, key=scores.__getitem__)
    chosen = best if is_clearly_better(scores[best], scores[plain]) else plain
    return chosen, scores[chosen]


def reorder_channels(wanted: Array, got: Array) -> Arrangement | None:
    """The order of the last axis that makes arrays of one shape match, if just one does."""
    if not got.ndim or not got.size or not 2 <= got.shape[-1] <= _MOST_CHANNELS:
        return None
    unmoved = likeness(wanted, got)
    if unmoved >= 3 * _MATCH or not (np.isfinite(wanted).all() and np.isfinite(got).all()):
        return None
    a, b = (array.reshape(-1, got.shape[-1]) for array in (wanted, got))
    some = slice(None, None, math.ceil(len(a) / _ROWS_MATCHED))
    distances = np.square(a[some]).sum(0) - 2 * np.einsum("rg,rw->gw", b[some], a[some])
    order = distances.argmin(1)
    if len(set(order.tolist())) < len(order):
        return None
    if not is_clearly_better(likeness(a[:, order], b), unmoved):
        return None
    shown = f" as {order.tolist()}" if len(order) <= _CHANNELS_NAMED else ""
    return Arrangement(f"permuted along the last axis{shown}", channels=tuple(order.tolist()))


def _transpositions(wanted: Array, shape: Shape) -> list[Arrangement]:
    """Those that give the shape and move values, with the usual changes of layout first."""
    rank = max(wanted.ndim, len(shape))
    if rank > _HIGHEST_RANK:
        return []
    sizes = _with_rank(wanted, rank).shape
    if sorted(squeezed(sizes)) != sorted(squeezed(shape)):
        return []
    known = [axes for axes in _LAYOUT_CHANGES if len(axes) == rank]
    found: dict[tuple[int, ...], Arrangement] = {}
    for axes in (*known, *permutations(range(rank))):
        moved = tuple(axis for axis in axes if sizes[axis] != 1)
        if moved != tuple(sorted(moved)) and tuple(sizes[a] for a in moved) == squeezed(shape):
            text = f"transposed {_LAYOUT_CHANGES.get(axes, f'by the axes {list(axes)}')}"
            found.setdefault(moved, Arrangement(text, axes))
    return list(found.values())


def _with_rank(array: Array, rank: int) -> Array:
    """A file may hold a sample without its batch axis."""
    return array.reshape((1,) * (rank - array.ndim) + array.shape)


def _agree(wanted: Shape, shape: Shape) -> bool:
    """Axes of size 1 do not matter, and a board's dump is flat."""
    return squeezed(wanted) == squeezed(shape) or len(squeezed(wanted)) == 1
