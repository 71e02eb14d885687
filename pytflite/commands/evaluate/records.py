"""The result of `evaluate`, which is also its JSON."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Confusion:
    """A cell of the confusion matrix that is not 0."""

    actual: int
    predicted: int | None  # None where the scores held NaN
    count: int


@dataclass(frozen=True)
class Accuracy:
    top1: float
    top_k: float
    confusion: list[Confusion]


@dataclass(frozen=True)
class Change:
    sample: str
    actual: int | None  # None if the data set has no labels
    predicted: int | None
    other_predicted: int | None


@dataclass(frozen=True)
class Difference:
    """The first token for which two language models' best guesses differ."""

    sample: str
    position: int  # of the token that was to be predicted, from 0


@dataclass(frozen=True)
class Against:
    """The other model. Only a classifier with labels has an accuracy, and so a drop."""

    metrics: dict[str, float]
    accuracy: Accuracy | None
    top1_drop: float | None  # the other model's accuracy less this one's
    top_k_drop: float | None
    changed: list[Change]
    first_difference: Difference | None


@dataclass(frozen=True)
class Unreadable:
    sample: str
    reason: str


@dataclass(frozen=True)
class CutSounds:
    """Samples that are longer than the input, and were judged by their beginning."""

    samples: int
    seconds: float


@dataclass(frozen=True)
class EvalResult:
    task: str
    samples: int  # those that were measured
    metrics: dict[str, float]
    k: int | None
    classes: list[str | None]  # each one's name
    class_rule: str | None
    accuracy: Accuracy | None
    against: Against | None
    unreadable: list[Unreadable]
    cut_sounds: CutSounds | None
    tokens: int | None  # how many a language model predicted
