"""What converters write in a tensor's name, and the short form that tables show.

Both converters join the names of fused layers with ";". A layer from Keras is a path of scopes, as
in "net/dense/Relu". One from PyTorch is the path of the modules that were being called, each as its
class and then its attribute, as in "net.Net/net.Block_3/torch.nn.modules.linear.Linear_query".
"""

import re
from itertools import pairwise
from typing import NamedTuple

_ROOT = re.compile(r"[\w.]+\.(_*[A-Z]\w*?)_?")
_CHILD = re.compile(r"[\w.]+\.(_*[A-Za-z][^_.]*)_([^.]+)")
_WORD_START = re.compile(r"(?<=.)(?=[A-Z][a-z])")
_SEQUENCES = ("Sequential", "ModuleList")


class Module(NamedTuple):
    """A PyTorch module. An underscore in the name of its class leaves the rest in `attribute`."""

    kind: str
    attribute: str  # what its parent calls it; empty for the model itself


ModulePath = tuple[Module, ...]  # from the model down


def module_paths(name: str) -> list[ModulePath]:
    """The path of each layer that was fused into a tensor, if the model came from PyTorch."""
    paths = []
    for layer in name.split(";") if ";" in name else ():  # the converter ends each with one
        first, *rest = layer.split("/")
        root, children = _ROOT.fullmatch(first), [_CHILD.fullmatch(part) for part in rest]
        if root and all(children):
            paths.append((Module(root[1], ""), *(Module(c[1], c[2]) for c in children if c)))
    return paths


def short_name(name: str) -> str:
    """A tensor from PyTorch goes by its module, as "encoder.layer.0.query". Others keep their name.

    The converter drops the name of a ModuleList, so the last word of its member's class stands in.
    """
    if not (paths := module_paths(name)):
        return name
    path = max(reversed(paths), key=len)
    words = []
    for parent, module in pairwise(path):
        if module.attribute.isdigit() and parent.kind not in _SEQUENCES:
            words.append(_WORD_START.split(module.kind)[-1].lower())
        words.append(module.attribute)
    if all(word.isdigit() for word in words):
        return f"{'.'.join(words)} {path[-1].kind}".strip()
    return ".".join(words)


def is_in_name(text: str, name: str) -> bool:
    """Whether what a user typed is part of the name or of its short form, in any case."""
    return any(text.casefold() in form.casefold() for form in (name, short_name(name)))
