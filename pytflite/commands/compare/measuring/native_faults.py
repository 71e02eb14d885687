"""Looks a diverging node up in `check`'s table of what the native runtimes get wrong."""

from dataclasses import replace

import numpy as np

from pytflite.commands.check.checked_model import CheckedModel
from pytflite.commands.check.checked_subgraph import CheckedSubgraph
from pytflite.commands.check.rules.native import deviation_at
from pytflite.commands.compare.sides.side import Side, SideTensor
from pytflite.commands.compare.sides.tflite_side import TfliteSide
from pytflite.numerics.profile import DEFAULT_PROFILE
from pytflite.runtime.options import numpy_backend


@np.errstate(all="ignore")  # a faulty model's numbers may be anything
def native_fault(side: Side, tensor: SideTensor) -> str | None:
    """The known fault, if any, of the side's runtime at the node that writes the tensor."""
    if not isinstance(side, TfliteSide) or tensor.node is None:
        return None
    if side.options.profile is DEFAULT_PROFILE:  # it stands for no runtime
        return None
    checked = CheckedModel(side.model, replace(side.options, backend=numpy_backend))
    return deviation_at(CheckedSubgraph(checked, tensor.subgraph), tensor.node)
