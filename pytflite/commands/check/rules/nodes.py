"""What preparing each node shows: its options, its refusals and the shapes that it makes."""

from collections.abc import Iterator

from pytflite.commands.check.prepared_subgraph import Blame, Site, Survey
from pytflite.commands.check.rules.rule import RECONVERT, Fault, Faults, at, named, rule
from pytflite.errors import LimitError
from pytflite.format.enums import Activation
from pytflite.runtime.tensor import Tensor


@rule("prepare", "error", "Correct the node's options, or the shapes and types of its tensors.")
def prepare(survey: Survey) -> Faults:
    return _refusals(survey, Blame.MODEL)


@rule(
    "needs-resize", "warning", "Resize the inputs before allocating, or convert with fixed sizes."
)
def needs_resize(survey: Survey) -> Faults:
    return _refusals(survey, Blame.OPEN_AXES, "with the stored sizes of the open axes, ")


@rule("past-limit", "warning", "If the sizes are meant, raise the limit so that all is checked.")
def past_limit(survey: Survey) -> Faults:
    if survey.index == 0 and isinstance(survey.subject.call_fault, LimitError):
        yield Fault(str(survey.subject.call_fault))
    for tensor, cause in survey.unreadable.items():
        if isinstance(cause, LimitError):
            yield at(survey.site_of(tensor), tensor, str(cause))
    yield from _refusals(survey, Blame.LIMIT)


def _refusals(survey: Survey, blame: Blame, preface: str = "") -> Faults:
    return (at(s, None, f"{preface}{s.refusal}") for s in survey.sites if s.blame is blame)


@rule("options-table", "warning", RECONVERT)
def options_table(survey: Survey) -> Faults:
    for site in survey.sites:
        stored, wanted = site.node.record.options.table, site.node.kernel.options
        if stored and wanted and stored != wanted and site.node.options:
            yield at(site, None, f"it has {stored}, so all its {wanted} are taken as zero")


@rule("unknown-activation", "error", RECONVERT, fails_prepare=True)
def unknown_activation(survey: Survey) -> Faults:
    for site in survey.sites:
        code = site.node.record.options.get("fused_activation_function", Activation.NONE)
        if code not in list(Activation):
            yield at(site, None, f"its fused activation has the code {code}, which means nothing")


@rule("kernel-warning", "warning", "Compare the node's results with those of the source model.")
def kernel_warning(survey: Survey) -> Faults:
    return (at(site, None, caution) for site in survey.sites for caution in site.cautions)


def misshapen_outputs(survey: Survey) -> Iterator[tuple[Site, Tensor, str]]:
    for site in survey.sites:
        # A dense layer's second output is LiteRT's workspace, which pytflite leaves empty.
        outputs = site.outputs[:1] if site.op == "FULLY_CONNECTED" else site.outputs
        for output in outputs if site.is_prepared else ():
            if not output.is_dynamic and output.shape != output.record.shape:
                stored, inferred = list(output.record.shape), list(output.shape)
                message = f"{named(output)} is stored as {stored}, and the node makes {inferred}"
                yield site, output, message


def contradicts_stored_shape(tensor: Tensor) -> bool:
    """A shape that is missing, or that differs only on open axes, claims nothing false."""
    stored, signature = tensor.record.shape, tensor.record.shape_signature or ()
    if len(stored) != tensor.ndim:
        return bool(stored)
    fixed = (axis for axis in range(tensor.ndim) if signature[axis : axis + 1] != (-1,))
    return any(stored[axis] != tensor.shape[axis] for axis in fixed)


@rule("stored-shape", "error", "Store the inferred shape. TFLite Micro trusts the stored one.")
def stored_shape(survey: Survey) -> Faults:
    for site, output, message in misshapen_outputs(survey):
        if contradicts_stored_shape(output):
            yield at(site, output, message)
