"""What a worker says of one sample. It is small, whatever the size of the outputs."""

from dataclasses import dataclass, field


@dataclass
class Finding:
    """One model's part."""

    terms: dict[str, float] = field(default_factory=dict)  # to be averaged over the data set
    weight: int = 1  # in that average: how many values or tokens the terms are the means of
    predicted: int | None = None  # the best class. Scores that hold NaN name none.
    score: float | None = None  # higher for a sample that seems to be of class 1
    differs_at: int | None = None  # the first position at which the other model's token differs
    conversions: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    sample: str
    actual: int | None  # the true class, if there is one
    findings: list[Finding]  # one for each model, or none if the sample is unreadable
    failure: str | None = None
    seconds: float | None = None  # that the model heard, if the sound is longer
