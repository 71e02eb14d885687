"""Choosing a detector's boxes."""

from pytflite.commands.check.deviations.operands import constant
from pytflite.commands.check.deviations.table import AN_ERROR, REFUSES, Family

row = Family("Detection")

row(
    "TFLite_Detection_PostProcess",
    "several classes for a box",
    "Export the detector with max_classes_per_detection at 1.",
    micro="misplaces them",
    when=lambda node: (
        not node.options.get("use_regular_nms")
        and node.options.get("max_classes_per_detection", 1) != 1
    ),
)
row(
    "TFLite_Detection_PostProcess",
    "slots past the last detection, which its fourth output counts",
    litert="can leave them unwritten",
    ours="zeros",
    depends_on_values=True,
)
row(
    "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5",
    "a box that has no area",
    "Drop such boxes before this node, or repeated indices after it.",
    litert="chooses it again and again",
    ours="chooses it once",
    depends_on_values=True,
    when=lambda node: not node.inputs[0].is_constant,
)
row(
    "NON_MAX_SUPPRESSION_V5",
    "a constant sigma that is negative",
    "Correct the sigma.",
    litert=REFUSES,
    ours=AN_ERROR,
    when=lambda node: (constant(node.inputs[5]) < 0).any(),
)
