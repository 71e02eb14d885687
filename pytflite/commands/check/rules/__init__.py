"""The rules of `check`. Importing a module registers its rules, in the order of their findings."""

from pytflite.commands.check.rules import (  # isort: skip
    quantization,
    layers,
    nodes,
    micro,
    native,
    quality,
    masks,
    structure,
)
from pytflite.commands.check.rules.rule import RULES

__all__ = [
    "RULES",
    "layers",
    "masks",
    "micro",
    "native",
    "nodes",
    "quality",
    "quantization",
    "structure",
]
