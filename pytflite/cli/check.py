"""`pytflite check`."""

from collections import Counter
from typing import Annotated

import typer

from pytflite.cli import options
from pytflite.commands.check.check import Finding, check
from pytflite.commands.check.micro_needs import MicroNeeds
from pytflite.numerics.profile import PROFILES, describe_profiles
from pytflite.render.strict_json import print_json
from pytflite.render.terminal import say

_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold"}
_SHOWN_PER_RULE = 5


def command(
    model: options.Model,
    target: Annotated[
        str,
        typer.Option(
            metavar="|".join(PROFILES), help=f"What must run the model: {describe_profiles()}."
        ),
    ] = "litert",
    full: Annotated[
        bool, typer.Option("--full", help="Show every finding, not just a rule's first few.")
    ] = False,
    ops: options.Ops = None,
    json: options.Json = False,
) -> None:
    """Find every fault in a model, without running it."""
    result = check(model, target=target, custom_ops=ops)
    if json:
        print_json(result)
    else:
        _show_findings(result.findings, full)
        if result.micro:
            _show_needs(result.micro)
        counts = Counter(finding.severity for finding in result.findings)
        say(f"errors: {counts['error']}, warnings: {counts['warning']}, info: {counts['info']}")
    raise typer.Exit(1 if result.errors else 0)


def _show_findings(findings: list[Finding], full: bool) -> None:
    by_rule: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: list(_STYLES).index(finding.severity)):
        by_rule.setdefault(finding.rule, []).append(finding)
    for rule, group in by_rule.items():
        say(f"{group[0].severity}: {rule}", _STYLES[group[0].severity])
        shown = group if full else group[:_SHOWN_PER_RULE]
        for finding in shown:
            say(f"  {_place(finding)}{finding.message}")
        if hidden := len(group) - len(shown):
            say(f"  and {hidden:,} more, which --full lists")
        say(f"  remedy: {group[0].remedy}", "dim")
        say()


def _place(finding: Finding) -> str:
    subgraph = f"subgraph {finding.subgraph}: " if finding.subgraph else ""
    return subgraph + ("" if finding.node is None else f"node {finding.node} ({finding.op}): ")


def _show_needs(needs: MicroNeeds) -> None:
    size = "unknown" if needs.head_bytes is None else f"{needs.head_bytes:,} bytes"
    say(f"The arena's head: {size}", "bold")
    say()
    for line in needs.resolver:
        say(line)
    say()
