"""Finds every fault in a model at once, without running it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from pytflite.commands.check.checked_model import CheckedModel
from pytflite.commands.check.checked_subgraph import CheckedSubgraph
from pytflite.commands.check.rules import RULES
from pytflite.commands.check.rules.rule import Severity
from pytflite.errors import Error
from pytflite.format.reader import salvage_model
from pytflite.format.records import Model
from pytflite.interpreter.custom import OpsSource
from pytflite.interpreter.options import run_options
from pytflite.micro.arena import size_arena, size_for_speed
from pytflite.micro.cmsis_nn_scratch import Build
from pytflite.micro.resolver import resolver_lines
from pytflite.micro.targets import target_named
from pytflite.runtime.entry import ModelSource
from pytflite.runtime.options import RunOptions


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
class MicroNeeds:
    """What firmware must provide: an arena, and a resolver with the model's operators."""

    head_bytes: int | None  # None if the arena cannot be planned, which a rule reports
    resolver: list[str]  # lines of C++
    arena_bytes: int | None = None  # the whole of it, if the target is a processor
    arena_bytes_for_speed: int | None = None  # with KERNELS_OPTIMIZED_FOR_SPEED
    unknown_operators: list[str] = field(default_factory=list)  # with any, it is a lower bound


@dataclass(frozen=True)
class CheckResult:
    target: str
    findings: list[Finding]
    micro: MicroNeeds | None

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]


def check(
    model: ModelSource, *, target: str = "litert", custom_ops: OpsSource | None = None
) -> CheckResult:
    """Every finding, in the order of the nodes. Only a file that cannot be read at all raises."""
    device = target_named(target)
    options = run_options(device.profile.name, "numpy", custom_ops=custom_ops)
    result = check_records(record := salvage_model(model), options)
    if result.micro and device.build:
        return replace(
            result, target=target, micro=_on_processor(result.micro, record, device.build)
        )
    return result


@np.errstate(all="ignore")  # a faulty model's numbers may be anything
def check_records(model: Model, options: RunOptions) -> CheckResult:
    """The same, for a model that has been read. The options' profile is the target."""
    target, runtime = options.profile.name, options.profile.runtime
    checked = CheckedModel(model, options)
    findings = []
    for index in range(len(checked.model.subgraphs)):
        subgraph = CheckedSubgraph(checked, index)
        found = _without_follow_ups(subgraph, list(dict.fromkeys(_apply_rules(subgraph, runtime))))
        findings += sorted(found, key=lambda finding: -1 if finding.node is None else finding.node)
    return CheckResult(target, findings, _micro_needs(checked) if runtime == "micro" else None)


def _micro_needs(checked: CheckedModel) -> MicroNeeds:
    head = checked.micro_head
    return MicroNeeds(None if isinstance(head, Error) else head.size, resolver_lines(checked.model))


def _on_processor(needs: MicroNeeds, model: Model, build: Build) -> MicroNeeds:
    with suppress(Error):  # a rule reports the node that is at fault
        arena, for_speed = size_arena(model, build), size_for_speed(model, build)
        unknown = arena.unknown_operators
        return MicroNeeds(arena.head.size, needs.resolver, arena.size, for_speed, unknown)
    return MicroNeeds(None, needs.resolver)


def _apply_rules(subgraph: CheckedSubgraph, runtime: str) -> Iterator[Finding]:
    for rule in RULES.values():
        for fault in rule.find(subgraph) if rule.target in (None, runtime) else ():
            op = None if fault.node is None else subgraph.record.operators[fault.node].op
            place = subgraph.index, fault.node, op, fault.tensor
            yield Finding(
                rule.name, rule.severity, *place, fault.message, fault.remedy or rule.remedy
            )


def _without_follow_ups(subgraph: CheckedSubgraph, findings: list[Finding]) -> list[Finding]:
    """One is enough for a damaged record, a refusal that a rule explains, or a faulty node."""
    explained = {finding.node for finding in findings if RULES[finding.rule].fails_prepare}
    faulty = {finding.node for finding in findings if finding.severity == "error"}

    def is_follow_up(finding: Finding) -> bool:
        if finding.tensor is not None and subgraph.record.tensors[finding.tensor].damage:
            return finding.rule != "invalid-tensor"
        if finding.node is not None and subgraph.record.operators[finding.node].damage:
            return finding.tensor is None and finding.rule != "operator-code"
        if finding.rule in ("kernel-warning", "native-risk"):
            return finding.node in faulty
        return finding.rule in ("prepare", "needs-resize") and finding.node in explained

    return [finding for finding in findings if not is_follow_up(finding)]
