"""The rules of `check`. Importing a module registers its rules."""

from pytflite.commands.check.rules import layers, micro, nodes, quality, quantization, structure
from pytflite.commands.check.rules.rule import RULES

__all__ = ["RULES", "layers", "micro", "nodes", "quality", "quantization", "structure"]
