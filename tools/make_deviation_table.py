"""Write docs/native-faults.md from the table that `check` reads.

python tools/make_deviation_table.py
"""

import sys
from itertools import groupby
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT))

from pytflite.commands.check.deviations import DEVIATIONS  # noqa: E402
from pytflite.commands.check.deviations.table import Deviation  # noqa: E402
from pytflite.commands.check.rules import RULES  # noqa: E402

PAGE = PROJECT / "docs" / "native-faults.md"
INTRODUCTION = """\
# Where the native runtimes misbehave

This page lists the {count} known cases in which LiteRT or TFLite Micro refuses a model, crashes on
it or computes something other than the file says. To find out which of them apply to your model,
[check it](checking.md) for the runtime that you will use:

```sh
pytflite check models/digits_int8.tflite --target xnnpack
```

| Column | Meaning |
|---|---|
| Native runtimes | "LiteRT" is both its reference kernels (`--target litert`) and its optimised \
ones. With no options (`--target xnnpack`), it gives XNNPACK the nodes that it takes, and \
runs the optimised kernels for the rest. "TFLite Micro" covers builds with CMSIS-NN too. |
| pytflite | What it does when no numerics are named. [Numerics](numerics.md#the-default) says \
which faults a named profile reproduces. |
| `check` | An error if the fault is certain, and a warning if it depends on values. "Nothing" is \
for a case that only the values which are fed can cause, or that does no harm in ordinary use. |

The tests run a model for each row that `check` looks for on the [pinned wheels](numerics.md).
There is no wheel with CMSIS-NN, so its rows come from its source and from a build for x86-64. The
row on older releases of TFLite Micro was not run. The operators and types that TFLite Micro lacks
altogether have [rules of their own](checking.md#tflite-micro).

`python tools/make_deviation_table.py` writes this page from `pytflite/commands/check/deviations/`.
"""
HEADER = "| Operator | With | Native runtimes | pytflite | `check` |\n|---|---|---|---|---|"


def line(row: Deviation) -> str:
    effects = dict.fromkeys(f"{row.subject(k)} {effect}." for k, effect in row.effects.items())
    rules = filter(None, map(row.rule_for, row.effects))
    reported = ", ".join(dict.fromkeys(RULES[name].severity for name in rules)) or "nothing"
    cells = ", ".join(row.ops) or "any", row.case, " ".join(effects), row.ours, reported
    return f"| {' | '.join(cells)} |"


def page() -> str:
    sections = (
        "\n".join([f"## {family}\n", HEADER, *map(line, rows), ""])
        for family, rows in groupby(DEVIATIONS, lambda row: row.family)
    )
    return "\n".join([INTRODUCTION.format(count=len(DEVIATIONS)), *sections])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
