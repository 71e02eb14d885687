"""What `pytflite extract` prints."""

from pytflite.commands.debug.extract.extract import Extract
from pytflite.format.tensor_names import short_name
from pytflite.numerics.profile import profile_named
from pytflite.render.report import Name, Report, Table
from pytflite.render.text import shape_text


def extract_report(result: Extract, numerics: str | None) -> Report:
    yield f"{result.model}: nodes {result.nodes[0]}:{result.nodes[-1] + 1}"
    profile = profile_named(numerics)
    yield f"{result.arrays}: their inputs, and their outputs with {profile.name} numerics"
    rows = [
        (role, tensor.index, Name(short_name(tensor.name)), tensor.type, shape_text(tensor.shape))
        for role, tensors in (("input", result.inputs), ("output", result.outputs))
        for tensor in tensors
    ]
    yield Table(("role", ">tensor", "name", "type", "shape"), rows)
