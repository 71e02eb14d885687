"""Which task a model and a data set call for, and whether they suit the one that is named."""

import logging
from collections.abc import Sequence

from pytflite.commands.evaluate.dataset import TRUTH_KEYS
from pytflite.commands.evaluate.subject import Subject
from pytflite.commands.evaluate.truth import Truth
from pytflite.errors import BadValueError

log = logging.getLogger(__name__)

TASKS = ("classify", "regress", "anomaly", "embed", "language")
_FEWEST_RECONSTRUCTED = 9  # values. Small classifiers often have as many classes as features.


def choose_task(
    named: str | None, subjects: Sequence[Subject], truth: Truth | None, has_labels: bool
) -> str:
    """Any but "language", which a model's signatures show before it is opened."""
    ours, other = subjects[0], subjects[-1]
    if truth is None and len(subjects) == 1:
        raise BadValueError(
            "the data set has no right answers. Give --against with a model to compare with, or "
            "a folder of samples for each class, or a .npz with the answers under one of the "
            f"names {list(TRUTH_KEYS)}"
        )
    task = named or _inferred(ours, truth, has_labels)
    if task == "classify" and ours.classes < 2:
        raise BadValueError(
            f"--task classify needs a score for each class or one probability, and {ours.output} "
            "is neither"
        )
    if task == "classify" and ours.classes != other.classes:
        raise BadValueError(
            f"the model has {ours.classes:,} classes, and the other has {other.classes:,}"
        )
    if task == "anomaly" and not all(map(_keeps_its_size, subjects)):
        raise BadValueError("--task anomaly needs an output that has the size of an input")
    if not named:
        log.info("task: %s (--task names another)", task)
    return task


def _inferred(model: Subject, truth: Truth | None, has_labels: bool) -> str:
    is_classifier = model.classes > 1 and (
        has_labels or model.last_op in ("SOFTMAX", "LOG_SOFTMAX")
    )
    is_embedding = model.last_op == "L2_NORMALIZATION"
    if truth is None:  # all of these give the same measures of closeness, so nothing is lost
        is_row = model.classes > 1 and not _may_reconstruct(model)
        return "embed" if is_embedding else "classify" if is_classifier or is_row else "regress"
    kinds = len(truth.names or truth.numbers)  # of class, or 0 if the answers cannot be classes
    if is_classifier:
        return "classify"
    if not kinds:
        if truth.size == model.size and (model.size == 1 or not truth.is_whole):
            return "embed" if is_embedding else "regress"
    elif model.size == 1:
        is_two_way = kinds == 2 if truth.names else truth.numbers <= {0, 1}
        if is_two_way and model.is_binary:
            return "classify"
        if truth.numbers and not is_two_way:
            return "regress"
    elif _may_reconstruct(model):
        if model.classes and (kinds == model.classes or kinds > max(2, model.classes / 2)):
            return "classify"
        if truth.numbers == {0, 1} and truth.size == 1 and model.size >= _FEWEST_RECONSTRUCTED:
            return "anomaly"
    elif model.classes and not is_embedding:
        return "classify"
    raise BadValueError(
        f"the output {model.output.name!r} has the shape {list(model.output.shape)}, and the right "
        f"answers are {truth.form}, which leaves the task open. Give one of:\n"
        "  --task classify  (the output has a score for each class)\n"
        "  --task regress   (the output should equal the answers)\n"
        "  --task anomaly   (the output should equal the input, unless the answer is 1)\n"
        "  --task embed     (the output should point the same way as the answers, or --against)"
    )


def _may_reconstruct(model: Subject) -> bool:
    """Whether it may be an autoencoder, which narrows on its way to its input's size."""
    subgraph = model.entry.subgraph
    inner = (tensor for node in subgraph.nodes for tensor in node.outputs)
    narrows = any(t.size < model.size and t.dtype == model.output.dtype for t in inner)
    return _keeps_its_size(model) and (narrows or model.size >= _FEWEST_RECONSTRUCTED)


def _keeps_its_size(model: Subject) -> bool:
    return any(tensor.size == model.size for tensor in model.inputs.values())
