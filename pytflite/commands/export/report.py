"""What `pytflite export` prints."""

from pytflite.commands.export.export import Exported
from pytflite.commands.memory.report import lower_bound_note
from pytflite.render.report import Report
from pytflite.render.text import counted


def export_report(result: Exported) -> Report:
    yield from result.files
    yield ""
    yield f"model: {result.model_bytes:,} bytes, in the namespace {result.namespace}"
    yield f"arena: {'at least ' * result.is_lower_bound}{result.arena_bytes:,} bytes"
    if result.arena_bytes_for_speed > result.arena_bytes:
        yield (
            f"The sources take {result.arena_bytes_for_speed:,} bytes, which a build for speed "
            "needs, unless KERNELS_OPTIMIZED_FOR_SIZE is defined."
        )
    yield from lower_bound_note(result.unknown_operators)
    if result.is_lower_bound and not result.unknown_operators:
        yield "That is only the head. The rest depends on the processor, which --target can name."
    yield f"{counted(result.vectors, 'test vector')}, with {result.numerics} numerics"
    yield ""
    yield "If PassedVectors() falls short on the board, save what LogNodes() prints, and run:"
    yield f"  pytflite compare board.log {result.files[1]}@{result.numerics}"
