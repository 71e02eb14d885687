"""Write docs/operators.md from the kernel registry. Needs the `jit` extra.

python tools/make_operator_table.py
"""

import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT))

import pytflite.kernels  # noqa: E402, F401
from pytflite.format.enums import BUILTIN_CODES, TensorType  # noqa: E402
from pytflite.format.records import TensorRecord  # noqa: E402
from pytflite.jit.lower.dispatch import has_lowering  # noqa: E402
from pytflite.runtime.registry import REGISTRY, Registration  # noqa: E402
from pytflite.runtime.support import tensor_gap  # noqa: E402

PAGE = PROJECT / "docs" / "operators.md"
TEMPLATE = """\
# Operators

pytflite runs {builtin_count} builtin operators, which is every one that LiteRT registers, and
{custom_count} custom ones. To see which operators your model uses, and whether pytflite lacks any:

```sh
pytflite info models/digits_int8.tflite
```

| Column | Meaning |
|---|---|
| Version | The newest version of the operator that runs. Older ones run too. |
| Types | The types that its first input may have, or the input that is named, counted from 0. \
"Any" means that it does no arithmetic on that input. Weights have \
[a table of their own](numerics.md#how-weights-may-be-stored). |
| JIT | "Yes" if the `jit` back end can compile the operator. A node may still run on NumPy, \
for some types or options. |

`pytflite bench` lists the nodes of your model that the JIT leaves to NumPy, each with the reason.
The JIT leaves any node that has an empty tensor, or a tensor that does not hold float32, integers
or booleans. It takes complex64 only in Fourier transforms of rows, in the operators that take a
complex number apart, and in reshaping.

`python tools/make_operator_table.py` writes this page from the registry of kernels.

## Builtin operators

{builtins}

## Custom operators

To add your own, see [Custom operators](custom-operators.md).

{customs}

## What does not run

If a model has any of the following, allocating its tensors raises one `UnsupportedError` that
names them all. `pytflite info` still describes the model.

- Flex operators, programs compiled for an Edge TPU or an Ethos-U, and other custom operators.
- An operator's version that is newer than the one above.
- The tensor types {refused_types}, and variant constants.
- External buffers, multi-axis and custom quantisation, a quantisation `block_shape`, and
  `FullyConnectedOptions.quant_spec`.
- These builtin operators of the schema, for which LiteRT registers no kernel either:

{refused_builtins}

These are refused one at a time, as allocation reaches their node:

- Blockwise quantisation with zero points, or with scales that are not float16.
- A fused activation in CONCATENATION, and `narrow_range` in FAKE_QUANT.
- A body of STABLEHLO_SCATTER or STABLEHLO_REDUCE_WINDOW that does more than one sum, product,
  minimum, maximum or logical operation.
"""


def row(registration: Registration) -> str:
    kernel = registration.kernel
    types = ", ".join(map(str, sorted(kernel.types, key=type_order))) or "any"
    if kernel.types and kernel.data_input:
        types = f"input {kernel.data_input}: {types}"
    jit = "yes" if has_lowering(kernel) else "no"
    return f"| {registration.op} | {registration.max_version} | {types} | {jit} |"


def type_order(type_: TensorType) -> tuple[int, int, str]:
    return "fciubO".index(type_.dtype.kind), type_.dtype.itemsize, type_.name


def table(ops: Iterable[str]) -> str:
    rows = (row(REGISTRY[op]) for op in sorted(ops, key=str.lower))
    return "\n".join(["| Operator | Version | Types | JIT |", "|---|---|---|---|", *rows])


def page() -> str:
    builtins = REGISTRY.keys() & BUILTIN_CODES
    customs = REGISTRY.keys() - builtins
    refused = ", ".join(sorted(BUILTIN_CODES.keys() - builtins - {"CUSTOM"}))
    refused_types = [str(type_) for type_ in TensorType if tensor_gap(TensorRecord("", type_, ()))]
    return TEMPLATE.format(
        builtin_count=len(builtins),
        custom_count=len(customs),
        builtins=table(builtins),
        customs=table(customs),
        refused_types=" and ".join(refused_types),
        refused_builtins=textwrap.indent(textwrap.fill(f"{refused}.", 98), "  "),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
