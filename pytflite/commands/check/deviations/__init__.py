"""The one table of cases in which a native runtime refuses a model, crashes or is wrong.

Each module adds the rows of one family of operators. `check` reports the rows that a file shows,
and tools/make_deviation_table.py writes docs/native-faults.md from them all.
"""

from pytflite.commands.check.deviations import (  # isort: skip
    files,
    types,
    linear,
    overflow,
    elementwise,
    reduction,
    movement,
    indexing,
    recurrent,
    stateful,
    signal,
    detection,
)
from pytflite.commands.check.deviations.table import DEVIATIONS

__all__ = [
    "DEVIATIONS",
    "detection",
    "elementwise",
    "files",
    "indexing",
    "linear",
    "movement",
    "overflow",
    "recurrent",
    "reduction",
    "signal",
    "stateful",
    "types",
]
