"""Finds every fault in a model at once, without running it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pytflite.commands.check.checked_model import Subject
from pytflite.commands.check.micro_needs import MicroNeeds, micro_needs
from pytflite.commands.check.prepared_subgraph import Survey
from pytflite.commands.check.rules import RULES
from pytflite.commands.check.rules.rule import Severity
from pytflite.errors import BadValueError
from pytflite.format.reader import salvage_model
from pytflite.interpreter.custom import OpsSource
from pytflite.interpreter.options import run_options
from pytflite.numerics.profile import PROFILES
from pytflite.runtime.entry import ModelSource


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    subgraph: int
    node: int | None
    op: str | None
    tensor: int | None
    message: str
    remedy: str


@dataclass(frozen=True)
class CheckResult:
    target: str
    findings: list[Finding]
    micro: MicroNeeds | None

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]


@np.errstate(all="ignore")  # a faulty model's numbers may be anything
def check(
    model: ModelSource, *, target: str = "litert", custom_ops: OpsSource | None = None
) -> CheckResult:
    """Every finding, in the order of the nodes. Only a file that cannot be read at all raises."""
    if target not in PROFILES:
        raise BadValueError(f"the target must be one of {', '.join(PROFILES)}, not {target!r}")
    options = run_options(target, "numpy", custom_ops=custom_ops)
    runtime = options.profile.runtime
    subject = Subject(salvage_model(model), options)
    findings = []
    for index in range(len(subject.model.subgraphs)):
        survey = Survey(subject, index)
        found = _without_echoes(survey, list(dict.fromkeys(_apply_rules(survey, runtime))))
        findings += sorted(found, key=lambda finding: -1 if finding.node is None else finding.node)
    return CheckResult(target, findings, micro_needs(subject) if runtime == "micro" else None)


def _apply_rules(survey: Survey, runtime: str) -> Iterator[Finding]:
    for rule in RULES.values():
        for message, node, tensor in rule.find(survey) if rule.target in (None, runtime) else ():
            op = None if node is None else survey.record.operators[node].op
            yield Finding(
                rule.name, rule.severity, survey.index, node, op, tensor, message, rule.remedy
            )


def _without_echoes(survey: Survey, findings: list[Finding]) -> list[Finding]:
    """One finding is enough for a damaged record, or for a refusal that a rule has explained."""
    explained = {finding.node for finding in findings if RULES[finding.rule].fails_prepare}

    def is_echo(finding: Finding) -> bool:
        if finding.tensor is not None and survey.record.tensors[finding.tensor].damage:
            return finding.rule != "invalid-tensor"
        if finding.node is not None and survey.record.operators[finding.node].damage:
            return finding.tensor is None and finding.rule != "operator-code"
        return finding.rule in ("prepare", "needs-resize") and finding.node in explained

    return [finding for finding in findings if not is_echo(finding)]
