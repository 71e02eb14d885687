"""What `pytflite check` prints."""

from collections import Counter

from pytflite.commands.check.check import CheckResult, Finding, MicroNeeds
from pytflite.commands.memory.report import arena_lines
from pytflite.render.report import Line, Report

_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold"}
_SHOWN_PER_RULE = 5


def check_report(result: CheckResult, full: bool) -> Report:
    yield from _findings(result.findings, full)
    if result.micro:
        yield from _needs(result.micro)
    counts = Counter(finding.severity for finding in result.findings)
    yield f"errors: {counts['error']}, warnings: {counts['warning']}, info: {counts['info']}"


def _findings(findings: list[Finding], full: bool) -> Report:
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: list(_STYLES).index(finding.severity)):
        groups.setdefault((finding.rule, finding.remedy), []).append(finding)
    for (rule, remedy), group in groups.items():
        yield Line(f"{group[0].severity}: {rule}", _STYLES[group[0].severity])
        shown = group if full else group[:_SHOWN_PER_RULE]
        for finding in shown:
            yield f"  {_place(finding)}{finding.message}"
        if hidden := len(group) - len(shown):
            yield f"  and {hidden:,} more, which --full lists"
        yield Line(f"  remedy: {remedy}", "dim")
        yield ""


def _place(finding: Finding) -> str:
    subgraph = f"subgraph {finding.subgraph}: " if finding.subgraph else ""
    return subgraph + ("" if finding.node is None else f"node {finding.node} ({finding.op}): ")


def _needs(needs: MicroNeeds) -> Report:
    size = "unknown" if needs.head_bytes is None else f"{needs.head_bytes:,} bytes"
    if needs.arena_bytes:
        yield from arena_lines(
            needs.arena_bytes, needs.arena_bytes_for_speed, needs.unknown_operators
        )
    else:
        yield Line(f"The arena's head: {size}", "bold")
    yield ""
    yield from needs.resolver
    yield ""
