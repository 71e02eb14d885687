"""Whether the target runs a changed model, which is what `check` knows."""

from pytflite.commands.check.check import Finding, check
from pytflite.interpreter.custom import OpsSource

_WITHOUT_A_TARGET = ("litert", "xnnpack")
# Warnings that a runtime refuses a node, or may compute it wrongly.
_GRAVE_WARNINGS = ("native-risk", "kernel-warning", "accumulator-overflow")


class Support:
    """A change may not add a kind of fault to those that the quantised model has already."""

    def __init__(self, content: bytes, target: str | None, custom_ops: OpsSource | None) -> None:
        self._targets = (target,) if target else _WITHOUT_A_TARGET
        self._custom_ops = custom_ops
        self._known = {(finding.rule, finding.op) for finding in self.faults(content)}

    def faults(self, content: bytes) -> list[Finding]:
        return [
            finding
            for target in self._targets
            for finding in check(content, target=target, custom_ops=self._custom_ops).findings
            if finding.severity == "error" or finding.rule in _GRAVE_WARNINGS
        ]

    def new_faults(self, content: bytes) -> list[Finding]:
        return [
            fault for fault in self.faults(content) if (fault.rule, fault.op) not in self._known
        ]
