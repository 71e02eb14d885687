"""What is sound for TFLite Micro and pytflite, and yet stops LiteRT."""

from pytflite.commands.check.prepared_subgraph import Survey
from pytflite.commands.check.rules.rule import Faults, at, named, rule
from pytflite.format.enums import TensorType as T
from pytflite.micro.operators import micro_has
from pytflite.runtime.node import Node

_CUSTOM_IN_BOTH = "TFLite_Detection_PostProcess"


@rule("micro-only", "warning", "Check with --target micro, if that is its use.", target="litert")
def micro_only(survey: Survey) -> Faults:
    for site in survey.sites:
        if feature := _micro_only_feature(site.node):
            yield at(site, None, f"TFLite Micro runs {feature}, and LiteRT does not")
    for tensor in survey.tensors:
        found = tensor.quantization
        if tensor.ndim == 1 and found and found.scales.size > 1 and found.axis != 0:
            message = f"{named(tensor)} has one axis, and its scales name axis {found.axis}"
            yield at(survey.site_of(tensor), tensor, f"{message}, which LiteRT refuses")


def _micro_only_feature(node: Node) -> str | None:
    if node.record.is_custom and micro_has(node.record) and node.op != _CUSTOM_IN_BOTH:
        return "this operator"
    if node.op == "SVDF" and (state := node.optional(4)) and state.type is T.INT8:
        return "an SVDF with an int8 state"
    if node.op == "TRANSPOSE_CONV" and (bias := node.optional(3)) and bias.type is T.INT16:
        return "a TRANSPOSE_CONV with an int16 bias"
    return None
