"""Records a PyTorch module's layers as a side. It uses the module's own methods, and no import."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from pytflite.arrays import Array
from pytflite.errors import BadTypeError


def record_module(module: Any, /, *args: Any, **kwargs: Any) -> dict[str, Array]:
    """Call a torch.nn.Module in evaluation mode, and return all that `compare` needs of it.

    Each submodule's output is under its name in `named_modules`. The inputs and outputs have the
    names that litert-torch gives them: "args_0" or the keyword, and "output_0" or the key.
    """
    if not hasattr(module, "named_modules"):
        raise BadTypeError(f"record_module takes a torch.nn.Module, not {type(module).__name__}")
    given = {f"args_{position}": value for position, value in enumerate(args)} | kwargs
    inputs = {name: _array(tensor) for key in given for name, tensor in _tensors(key, given[key])}
    layers: dict[str, Array] = {}

    def recorder(name: str) -> Callable[[Any, Any, Any], None]:
        def hook(_layer: Any, _inputs: Any, output: Any) -> None:
            if first := next(_tensors(name, output), None):
                layers[name] = _array(first[1])

        return hook

    with ExitStack() as stack:
        for name, layer in module.named_modules():
            stack.callback(setattr, layer, "training", layer.training)
            if name:
                stack.callback(layer.register_forward_hook(recorder(name)).remove)
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.no_grad())
        module.eval()
        result = module(*args, **kwargs)
    if not isinstance(result, Mapping | list | tuple):
        result = [result]
    named = result.items() if isinstance(result, Mapping) else [("output", result)]
    outputs = {
        name: _array(tensor) for key, value in named for name, tensor in _tensors(key, value)
    }
    return layers | outputs | inputs


def _tensors(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if hasattr(value, "detach"):
        yield name, value
    elif isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _tensors(f"{name}_{key}", item)


def _array(tensor: Any) -> Array:
    """A copy, since a later layer may work in place. NumPy has no bfloat16."""
    tensor = tensor.detach().cpu()
    return np.array((tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy())
