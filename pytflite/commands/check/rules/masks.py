"""Attention masks that quantisation has erased, or that have erased the scores.

A mask lowers some scores so far that the softmax after it ignores them. Calibration either skips
that huge value, which leaves the mask no range, or takes it in, which leaves the scores none.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from pytflite.commands.check.checked_subgraph import CheckedNode, CheckedSubgraph
from pytflite.commands.check.real_ranges import Range, real_ranges
from pytflite.commands.check.rules.rule import Faults, at, named, rule
from pytflite.runtime.tensor import Tensor

_REMEDY = (
    "Export the model with a moderate value for masked positions, such as -30, or leave the mask, "
    "the sum and the softmax in float."
)
_SUMS = ("ADD", "SUB")
_NO_EFFECT = 0.01  # a score that falls by this loses a hundredth of its weight
_LEAST_DROP = 4.6  # a score that is this far below the best keeps a hundredth of its weight


@rule("lost-mask", "error", _REMEDY)
def lost_mask(subgraph: CheckedSubgraph) -> Faults:
    if not (maskings := list(_maskings(subgraph))):
        return
    ranges, scores = real_ranges(subgraph), _weighted_tensors(subgraph)
    for node, beta in maskings:
        operands = node.present_inputs[-2:]
        masks = [tensor for tensor in operands if tensor not in scores]
        if len(masks) != 1:
            continue
        (mask,), score = masks, next(tensor for tensor in operands if tensor in scores)
        found = _erased_scores(node, mask, score, ranges) or (
            _erased_term(mask, ranges, beta)
            if node.op in _SUMS
            else _erased_fill(node, mask, ranges, beta)
        )
        if found:
            yield at(node, mask, f"the mask, {named(mask)}, {found}")


@rule("blank-mask", "warning", f"Nothing, if no position is meant to be masked. {_REMEDY}")
def blank_mask(subgraph: CheckedSubgraph) -> Faults:
    """A causal mask is a constant, so once it is erased it looks like a mask that hides nothing."""
    for node, beta in _maskings(subgraph):
        for mask in node.present_inputs if node.op in _SUMS else ():
            is_square = mask.ndim > 1 and mask.shape[-1] == mask.shape[-2] > 1
            found = subgraph.affine(mask) if is_square and mask.is_constant and mask.size else None
            if found and np.ptp(mask.data.astype(np.int64)) * found.scale * beta < _NO_EFFECT:
                yield at(node, mask, f"the constant mask, {named(mask)}, hides no position")


def _maskings(subgraph: CheckedSubgraph) -> Iterator[tuple[CheckedNode, float]]:
    """Each sum or selection that a softmax reads, with that softmax's beta."""
    for softmax in subgraph.nodes:
        if softmax.op == "SOFTMAX" and softmax.is_well_formed:
            node = subgraph.origin(softmax.inputs[0])
            if node and node.op in (*_SUMS, "SELECT", "SELECT_V2") and node.is_well_formed:
                yield node, float(softmax.options.beta)


def _weighted_tensors(subgraph: CheckedSubgraph) -> set[Tensor]:
    """Those whose values come from a product with weights, as scores do and masks do not."""
    found: set[Tensor] = set()
    for node in subgraph.nodes:
        is_weighted = node.declared.weights_input is not None or found.intersection(node.inputs)
        if is_weighted and not node.declared.reads_only_shapes:
            found.update(output for output in node.outputs if output.dtype.kind != "b")
    return found


def _erased_term(mask: Tensor, ranges: Mapping[Tensor, Range], beta: float) -> str | None:
    if mask.is_constant or mask not in ranges or ranges[mask].width * beta >= _NO_EFFECT:
        return None
    return f"can hold only {ranges[mask]}, so the softmax sees the masked positions too"


def _erased_fill(
    node: CheckedNode, fill: Tensor, ranges: Mapping[Tensor, Range], beta: float
) -> str | None:
    found, span = node.subgraph.affine(fill), ranges.get(node.outputs[0])
    if not (found and span and fill.is_constant and fill.size):
        return None
    value = (int(fill.data.min()) - found.zero_point) * found.scale
    if (span.high - value) * beta >= _LEAST_DROP and value < 0:
        return None
    return f"fills in {value:.3g} among scores of {span}, so the softmax sees those positions too"


def _erased_scores(
    node: CheckedNode, mask: Tensor, score: Tensor, ranges: Mapping[Tensor, Range]
) -> str | None:
    result = node.subgraph.affine(node.outputs[0])
    if not (result and score in ranges and mask in ranges):
        return None
    if not ranges[score].width < result.scale < ranges[mask].width:
        return None
    return f"spans {ranges[mask]}, which leaves scores of {ranges[score]} less than one step"
