"""How close a tensor must be to pass."""

import math
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.compare.metrics import ErrorSums, Tolerance
from pytflite.commands.compare.pairing.pairing import Pair
from pytflite.commands.compare.sides.side import Side, SideTensor
from pytflite.errors import BadValueError
from pytflite.render.text import place_text

LEAST_SQNR = 20.0
FLOAT_NOISE = 1e-6  # what rounding leaves of values near 1 that cancel
_FLOAT_RTOL = 1e-4
_ROUNDING_SQNR = 80.0  # the same share, of the tensor as a whole
_SMALLEST_NORMAL = float(np.finfo(np.float32).tiny)  # runtimes flush what is smaller to 0


@dataclass(frozen=True)
class Rule:
    """What one pair of tensors must meet."""

    text: str
    is_exact: bool = False
    tolerance: Tolerance | None = None
    min_sqnr: float | None = None
    prefers_own: bool = False  # to the accumulated error, inside the model
    is_of_rounding: bool = False  # a few values may stray a little, if the whole is close

    def problem(self, sums: ErrorSums) -> str | None:
        counts = f"of {sums.values:,} values"
        if one_sided := sums.nans - sums.shared_nans:
            return f"{one_sided:,} {counts} are NaN on one side only"
        if sums.shared_nans:
            return f"{sums.shared_nans:,} {counts} are NaN on both sides"
        sqnr = sums.metrics().sqnr
        if (self.is_exact or sqnr is None) and sums.differing:
            return f"{sums.differing:,} {counts} differ"
        may_stray = self.is_of_rounding and sums.sqnr >= _ROUNDING_SQNR
        if sums.far_outside if may_stray else sums.outside:
            return f"{sums.outside:,} {counts} are outside the tolerance"
        if self.min_sqnr is not None and sqnr is not None and sqnr < self.min_sqnr:
            shown = sqnr if round(sqnr, 1) < self.min_sqnr else math.floor(sqnr * 10) / 10
            return f"the SQNR is {shown:.1f} dB, below {self.min_sqnr:g} dB"
        return None


def _float_tolerance(wanted: Array) -> Array:
    # Rounding in a sum follows the size of its terms, so a value near 0 needs the tensor's mean.
    sizes = np.abs(wanted)
    return np.asarray(_SMALLEST_NORMAL + _FLOAT_RTOL * (sizes + sizes.sum() / max(sizes.size, 1)))


def _is_probability(tensor: SideTensor) -> bool:
    """Runtimes approximate a sigmoid to within a distance, and not to within a share of it."""
    while tensor.only_moves and len(tensor.reads) == 1:
        (tensor,) = tensor.reads
    return tensor.declarations.output_range == (0, 1)


_EXACT = Rule("integers must be equal", is_exact=True)
_ROUNDING = Rule(
    f"floats must agree to about {_FLOAT_RTOL:g}", tolerance=_float_tolerance, is_of_rounding=True
)
_PROBABILITY = replace(_ROUNDING, tolerance=lambda wanted: _float_tolerance(wanted) + FLOAT_NOISE)
_QUANTIZED = Rule(
    f"quantisation must leave an SQNR of {LEAST_SQNR:g} dB", min_sqnr=LEAST_SQNR, prefers_own=True
)


@dataclass(frozen=True)
class Thresholds:
    """The limits that the user gave. With none, a pair's `Rule` follows from its types."""

    atol: float | None = None
    rtol: float | None = None
    min_sqnr: float | None = None
    allow_rearranged: bool = False
    outputs_only: bool = False
    ignore: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for flag, value in (("--atol", self.atol), ("--rtol", self.rtol)):
            if value is not None and not 0 <= value < math.inf:
                raise BadValueError(f"{flag} must be finite and not negative, and is {value}")
        if self.min_sqnr is not None and not math.isfinite(self.min_sqnr):
            raise BadValueError(f"--min-sqnr must be finite, and is {self.min_sqnr}")

    def ignores(self, *tensors: SideTensor) -> bool:
        """Of a pair, give the subject's tensor first: a node's number means the subject's."""
        return any(
            _is_node(pattern, tensors[0]) or any(_is_called(pattern, tensor) for tensor in tensors)
            for pattern in self.ignore
        )

    def require_known_names(self, reference: Side, subject: Side) -> None:
        """A mistyped name would otherwise ignore nothing, and nobody would learn why."""
        for pattern in self.ignore:
            is_known = any(_is_node(pattern, tensor) for tensor in subject.tensors) or any(
                _is_called(pattern, tensor) for tensor in (*subject.tensors, *reference.tensors)
            )
            if not is_known:
                raise BadValueError(f"--ignore {pattern!r} is no node, operator, layer or array")

    def rule(self, pair: Pair, is_lossy: bool) -> Rule:
        """`is_lossy` says that the two sides as a whole differ in precision."""
        if given := self._given_rule():
            return given
        records = (pair.reference_record, pair.subject.record)
        quantized = [record.is_quantized for record in records]
        if all(record.type.dtype.kind not in "fc" for record in records):
            widths = {record.type.dtype.itemsize for record in records}
            return _QUANTIZED if all(quantized) and len(widths) > 1 else _EXACT
        if is_lossy or any(quantized):
            return _QUANTIZED
        return _PROBABILITY if _is_probability(pair.subject) else _ROUNDING

    def _given_rule(self) -> Rule | None:
        atol, rtol, parts = self.atol or 0, self.rtol or 0, []
        has_tolerance = self.atol is not None or self.rtol is not None
        if has_tolerance:
            parts.append(f"differences must be within {atol:g} + {rtol:g} x |reference|")
        if self.min_sqnr is not None:
            parts.append(f"the SQNR must be at least {self.min_sqnr:g} dB")
        if not parts:
            return None
        tolerance = (lambda wanted: atol + rtol * np.abs(wanted)) if has_tolerance else None
        return Rule("; ".join(parts), tolerance=tolerance, min_sqnr=self.min_sqnr)


def _is_node(pattern: str, tensor: SideTensor) -> bool:
    """By its number as the table shows it, or by its operator."""
    if tensor.node is None:
        return False
    return pattern in (place_text(tensor.subgraph, tensor.node), tensor.op)


def _is_called(pattern: str, tensor: SideTensor) -> bool:
    """By a name with wildcards, or by a Keras layer or PyTorch module that it lies in."""
    is_inside = f"/{pattern}/" in f"/{tensor.name}/" or f".{pattern}." in f".{tensor.short_name}."
    is_named = any(fnmatchcase(name, pattern) for name in (tensor.name, tensor.short_name))
    return is_named or (is_inside and not pattern.isdigit())
