"""`check` gives an error exactly when a wheel refuses a model, crashes on it or is wrong.

A warning will do where the fault depends on values. The models are every kernel case and refusal
case, those of deviant.py, and twins in other types.
"""

import re
from dataclasses import dataclass

import pytest

import pytflite
from pytflite.commands.check.check import check_records
from pytflite.commands.check.deviations import DEVIATIONS
from pytflite.commands.check.deviations.table import Kernels
from pytflite.interpreter.options import run_options
from pytflite.micro.operators import micro_has
from tests.commands.check.trials import are_right, trials
from tests.support.wheels import needs_wheel

DEPEND_ON_VALUES = {"native-risk", "accumulator-overflow", "micro-dynamic-tensor"}


@dataclass
class Target:
    name: str
    wheel: str
    kernels: tuple
    # Only the reference kernels round as the truth does. Others may be off by this share of an
    # output's range before that counts as a fault.
    rounding: float = 0
    # The cases in which the wheel's arithmetic is its own, and no less true than LiteRT's.
    other_arithmetic: str = "(?!)"


TARGETS = [
    Target("litert", "litert", (Kernels.REFERENCE,)),
    Target(
        "micro",
        "micro",
        (Kernels.MICRO,),
        rounding=1 / 64,
        other_arithmetic="-RSQRT-int16|LSTM-int8.*(hidden-scales|saturating)|rnn.*-SVDF-int8",
    ),
    Target(
        "xnnpack",
        "litert-default",
        (Kernels.OPTIMISED, Kernels.XNNPACK),
        rounding=1 / 64,
        other_arithmetic=r"-REDUCE_M(AX|IN)-float32\[2,0,3\]",  # of nothing, it gives infinity
    ),
]


def is_doubted(trial, target, findings):
    """Whether the wheel may fail on a model in which `check` finds no error."""
    return (
        DEPEND_ON_VALUES.intersection(finding.rule for finding in findings)
        or (trial.is_loaded and trial.truth is None)  # the fault is in what it is fed
        or (trial.has_nan or (target.rounding and trial.has_infinity))
        or re.search(target.other_arithmetic, trial.name)
    )


def is_up_to_memory(effect):
    """A kernel that skips or overruns a tensor is wrong or right by what happens to lie there."""
    return re.search("and so can|can crash|unwritten|reads past", effect)


def unproven_rows(target, findings):
    """Those that claim a fault of the target's, and that none of these findings bears out."""
    shown = {(finding.op, finding.message) for finding in findings}
    return [
        (row.ops, row.case)
        for row in DEVIATIONS
        if (row.when or row.when_tensor) and row.rule != "micro-old-release"
        for kernels in set(target.kernels).intersection(row.effects)
        if not is_up_to_memory(row.effects[kernels])
        # XNNPACK takes most nodes on which both sets of LiteRT's own kernels fail.
        if not (kernels is Kernels.OPTIMISED and Kernels.REFERENCE in row.effects)
        if not any(row.describe(kernels) in text and op in (row.ops or [op]) for op, text in shown)
    ]


@pytest.mark.parametrize(
    "target", [pytest.param(t, marks=needs_wheel(t.wheel), id=t.name) for t in TARGETS]
)
def test_an_error_exactly_when_the_wheel_fails(target):
    passed, reported, options = [], [], run_options(target.name, "numpy")
    for trial in trials():
        # tests/micro/test_operators.py holds the list of Micro's operators against its wheel.
        if target.name == "micro" and not all(map(micro_has, trial.model.subgraphs[0].operators)):
            continue
        result = check_records(trial.model, options)
        if result.errors or is_doubted(trial, target, result.findings):
            reported.append((trial, result))
        else:
            passed.append(trial)

    # Those that pass are asked apart from the others, which may damage the wheel's heap.
    verdicts = are_right(target.wheel, passed, target.rounding)
    missed = [trial.name for trial, is_right in zip(passed, verdicts, strict=True) if not is_right]

    false_alarms, borne_out = [], []
    verdicts = are_right(target.wheel, [trial for trial, _ in reported], slack=0)
    for (trial, result), is_right in zip(reported, verdicts, strict=True):
        if not is_right:
            borne_out += result.findings
        # pytflite too moves stored values from one scale to another, so it is no truth there.
        elif any(
            e.rule != "same-parameters" and not is_up_to_memory(e.message) for e in result.errors
        ):
            false_alarms.append((trial.name, result.errors))

    assert min(len(passed), len(reported)) > 500
    assert (missed, false_alarms, unproven_rows(target, borne_out)) == ([], [], [])


def test_each_row_of_cmsis_nn_finds_a_model():
    """There is no wheel to ask, so this shows only that the rows' tests can be met."""
    kernels = Kernels.CMSIS_NN
    for row in DEVIATIONS:
        if row.effects.keys() == {kernels}:
            models = (t for t in trials() if t.model.subgraphs[0].operators[0].op in row.ops)
            results = (pytflite.check(t.content, target="cmsis-nn") for t in reversed([*models]))
            messages = (finding.message for result in results for finding in result.findings)
            assert row.describe(kernels) in messages
