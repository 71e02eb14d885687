"""A rule is a generator of faults, with a name, a severity and a remedy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pytflite.commands.check.checked_subgraph import CheckedNode, CheckedSubgraph
from pytflite.runtime.tensor import Tensor

Severity = Literal["error", "warning", "info"]

RECONVERT = "Convert the model again. If a tool edited the file after conversion, suspect the tool."


class Fault(NamedTuple):
    message: str
    node: int | None = None
    tensor: int | None = None
    remedy: str = ""  # in place of the rule's


Faults = Iterator[Fault]
Finder = Callable[[CheckedSubgraph], Faults]


@dataclass(frozen=True)
class Rule:
    name: str
    severity: Severity
    remedy: str
    find: Finder
    target: str | None  # None for every target
    fails_prepare: bool  # a kernel may refuse the same fault, which is then not reported again


RULES: dict[str, Rule] = {}


def rule(
    name: str,
    severity: Severity,
    remedy: str,
    *,
    target: str | None = None,
    fails_prepare: bool = False,
) -> Callable[[Finder], Finder]:
    def add(find: Finder) -> Finder:
        assert name not in RULES, f"{name} is registered twice"
        RULES[name] = Rule(name, severity, remedy, find, target, fails_prepare)
        return find

    return add


def at(node: CheckedNode | None, tensor: Tensor | None, message: str) -> Fault:
    return Fault(message, node.index if node else None, tensor.index if tensor else None)


def in_tensor(subgraph: CheckedSubgraph, tensor: Tensor, message: str) -> Fault:
    """A fault of the tensor itself, whichever node uses it."""
    return at(subgraph.node_of(tensor), tensor, message)


def named(tensor: Tensor) -> str:
    return f"tensor {tensor.index} {tensor.name!r}"
