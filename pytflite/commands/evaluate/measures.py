"""Each task's findings for one sample, from the models' outputs. Of two models, ours is first."""

from collections.abc import Sequence

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.evaluate.findings import Finding
from pytflite.errors import BadValueError


def classified(scores: Sequence[Array], actual: int | None, k: int) -> list[Finding]:
    findings = [_ranked(row, actual, k) for row in scores]
    if len(scores) == 2:
        ours, theirs = findings
        ours.terms["agreement"] = ours.predicted is not None and ours.predicted == theirs.predicted
        if actual is None:
            ours.terms |= _closeness(*scores)
    return findings


def regressed(outputs: Sequence[Array], target: Array | None) -> list[Finding]:
    """Without a target, the other model's output is the right answer."""
    if target is None:
        return [Finding(_closeness(*outputs), outputs[0].size), Finding()]
    return [Finding(_closeness(output, target), output.size) for output in outputs]


def reconstructed(outputs: Sequence[Array], inputs: Sequence[Array]) -> list[Finding]:
    errors = (_closeness(*pair)["rmse"] for pair in zip(outputs, inputs, strict=True))
    return [Finding(score=error) for error in errors]


def _ranked(scores: Array, actual: int | None, k: int) -> Finding:
    finding = Finding(predicted=None if np.isnan(scores).any() else int(scores.argmax()))
    if actual is not None:
        # Ties go to the lower class, as with argmax.
        own = scores[actual]
        place = np.count_nonzero(scores > own) + np.count_nonzero(scores[:actual] == own)
        is_ranked = finding.predicted is not None
        finding.terms = {
            "top1": is_ranked and int(place) == 0,
            "top_k": is_ranked and int(place) < k,
        }
        if scores.size == 2:
            finding.score = float(scores[1]) - float(scores[0])
    return finding


@np.errstate(all="ignore")
def _closeness(output: Array, target: Array) -> dict[str, float]:
    """The term of `rmse` is the mean square, whose root the tally takes at the end."""
    if output.size != target.size or not output.size:
        raise BadValueError(
            f"the model gives {output.size:,} values, to be compared with {target.size:,}"
        )
    output, target = output.astype(np.float64), target.astype(np.float64).ravel()
    errors = output - target
    terms = {"rmse": float(np.mean(errors * errors)), "mae": float(np.mean(abs(errors)))}
    if output.size > 1:
        # Plain sums, as a BLAS call would start threads in every worker.
        lengths = np.sqrt(np.sum(output * output) * np.sum(target * target))
        cosine = np.sum(output * target) / lengths if lengths else not errors.any()
        terms["cosine"] = float(cosine)
    return terms
