"""What the Prepare of TFLite Micro's custom operators has in common."""

from pytflite.errors import LimitError
from pytflite.format.enums import TensorType
from pytflite.kernels.base.checks import require, require_rank, require_same_type
from pytflite.runtime.node import Node

Bounds = tuple[int, int]

MAX_STATE = 2**26  # samples that one node keeps
FLAG: Bounds = (-(2**63), 2**63 - 1)
NATURAL: Bounds = (0, 2**31 - 1)
LENGTH: Bounds = (1, 2**20)
SHIFT: Bounds = (0, 31)
WIDE_SHIFT: Bounds = (0, 63)


def positional_options(node: Node, **wanted: Bounds) -> list[int]:
    """Micro takes options by their place among the sorted keys, and never looks at their names."""
    keys = sorted(node.options)
    require(len(keys) >= len(wanted), f"the options must be {', '.join(wanted)}, not {keys}")
    values = []
    for key, (name, (low, high)) in zip(keys, wanted.items(), strict=False):
        value = node.options[key]
        source = "" if key == name else f" (options go by sorted position, so this is {key!r})"
        require(
            isinstance(value, int) and low <= value <= high,
            f"{name} must be an integer from {low} to {high}, not {value!r}{source}",
        )
        values.append(int(value))
    return values


def require_declared_type(node: Node) -> None:
    """The option T, the one that is found by name, repeats the type of the input and output."""
    x, declared = node.inputs[0], node.options.get("T", TensorType.FLOAT32.value)
    require_same_type(x, node.outputs[0])
    require(declared == x.type, f"the option T must be {x.type.value}, for {x.type}")


def last_axis(node: Node) -> int:
    require(node.inputs[0].ndim, "the input must have rank 1 or more")
    return node.inputs[0].shape[-1]


def vector_size(node: Node) -> int:
    require_rank(node.inputs[0], "the input", 1)
    return node.inputs[0].size


def require_small_state(samples: int) -> None:
    if samples > MAX_STATE:
        raise LimitError(f"it would keep {samples:,} samples, and the limit is {MAX_STATE:,}")
