"""Class names, from a file on disk or inside the model: one to a line, or "index name"."""

import logging
import os
import re
from collections.abc import Sequence

from pytflite.errors import BadValueError
from pytflite.files import FilePath
from pytflite.format.attachments import attached_sizes, read_attached
from pytflite.format.records import NO_CARD, Model, TensorRecord
from pytflite.format.ultralytics import ultralytics_export
from pytflite.inputs.readers.tables import parse_csv
from pytflite.inputs.readers.text import decode, read_bytes

log = logging.getLogger(__name__)

_LABEL_FILE = re.compile(r"label|class|dict", re.IGNORECASE)
_INDEXED = re.compile(r"([0-9]{1,9})(?:(?:\.0)?\s*[:,;]\s*|\s+)(\S.*)")


def read_label_lines(path: FilePath) -> list[str]:
    return _lines(read_bytes(path), os.fspath(path))


def attached_labels(
    model: Model, name: str, classes: int | None = None, is_stated: bool = True
) -> dict[int, str]:
    """The labels in a file inside the model. Nobody asked for them, so a fault is only a note."""
    try:
        lines = _lines(read_attached(model, name), name)
        labels = labels_for(lines, classes)
    except BadValueError as error:
        log.info("the labels inside the model are not used (see --labels): %s", error)
        return {}
    if is_stated:
        log.info("labels: %r, from inside the model", name)
    return labels


def class_labels(model: Model, scores: TensorRecord, classes: int) -> dict[int, str]:
    """The model's own names for these classes, if it has any."""
    if export := ultralytics_export(model):
        return export.names if sorted(export.names) == list(range(classes)) else {}
    name = scores.card.axis_labels if scores.card is not NO_CARD else _lone_label_file(model)
    return attached_labels(model, name, classes) if name else {}


def _lone_label_file(model: Model) -> str | None:
    try:
        names = [name for name in attached_sizes(model) if _LABEL_FILE.search(name)]
    except BadValueError as error:
        log.info("%s", error)
        return None
    return names[0] if len(names) == 1 else None


def _lines(content: bytes, name: str) -> list[str]:
    text = decode(content, shown := repr(name))
    if name.lower().endswith(".csv"):  # without the quotes and the empty cells of a spreadsheet
        rows = (map(str.strip, row.cells) for row in parse_csv(text, ",", shown))
        text = "\n".join(", ".join(filter(None, cells)) for cells in rows)
    if not text.strip():
        raise BadValueError(f"{shown} holds no labels")
    return [line.strip() for line in text.rstrip().split("\n")]


def labels_for(lines: Sequence[str], classes: int | None) -> dict[int, str]:
    """Each class's name. The number of classes settles what a blank line or a number means."""
    names = [line for line in lines if line]
    matches = [match for name in names if (match := _INDEXED.fullmatch(name))]
    heading = len(names) - len(matches)
    is_headed = len(matches) == classes and all(map(_INDEXED.fullmatch, names[heading:]))
    if matches and (not heading or is_headed):
        if not _are_quantities(matches, classes):
            if heading:
                log.info("labels: the heading skipped, up to %r", names[heading - 1])
            return _by_index([(int(match[1]), match[2]) for match in matches], classes)
    elif 2 * len(matches) > len(names):
        odd = next(name for name in names if not _INDEXED.fullmatch(name))
        log.info('labels: read as plain names, as %r is not "index name"', odd)
    classes = classes or len(lines)
    if len(lines) == classes:
        if len(names) < classes:
            log.info("labels: %d blank lines stand for classes with no name", classes - len(names))
        return {index: line for index, line in enumerate(lines) if line}
    if len(names) == classes:
        log.info("labels: %d blank lines skipped", len(lines) - classes)
        return dict(enumerate(names))
    advice = {
        -1: ': if class 0 is the background, add a first line "background"',
        1: ": if the first line is a heading or the background, remove it",
    }.get(len(names) - classes, "")
    raise BadValueError(f"there are {len(names):,} labels for {classes:,} classes{advice}")


def _are_quantities(matches: Sequence[re.Match[str]], classes: int | None) -> bool:
    """Whether the numbers belong to the names, as in "1 finger" and "20 km/h"."""
    if any(match[0][match.end(1) : match.start(2)].strip(" ") for match in matches):
        return False  # a colon, a comma or a tab sets an index apart
    units = {match[2].casefold().removesuffix("s") for match in matches}
    numbers = sorted(int(match[1]) for match in matches)
    cannot_be_indices = len(matches) == classes and numbers != list(range(classes))
    return cannot_be_indices or len(units) == 1 < len(matches)


def _by_index(pairs: Sequence[tuple[int, str]], classes: int | None) -> dict[int, str]:
    labels: dict[int, str] = {}
    classes = classes or max(pairs)[0] + 1
    for index, name in pairs:
        if index >= classes:
            raise BadValueError(
                f"the label {name!r} has the index {index}, and the classes are 0 to {classes - 1}"
            )
        if labels.setdefault(index, name) != name:
            raise BadValueError(f"the labels {labels[index]!r} and {name!r} share index {index}")
    log.info('labels: read as "index name", naming %d of %d classes', len(labels), classes)
    return labels
