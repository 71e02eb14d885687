"""The invokes of a command that runs one model: one or a stream, from files or a front end."""

from collections.abc import Iterator, Mapping

from pytflite.inputs.front_end import FrontEnd, FrontEndRequest
from pytflite.inputs.input_array import InputArray, require_settled
from pytflite.inputs.load import load_sample, state_conversions
from pytflite.inputs.ports import ports_of
from pytflite.inputs.request import Inputs
from pytflite.inputs.samples import list_samples, one_sample
from pytflite.runtime.tensor import Tensor


def load_invokes(
    inputs: Inputs,
    tensors: Mapping[str, Tensor],
    request: FrontEndRequest | None,
    is_stream: bool,
    *,
    may_guess: bool,
) -> Iterator[dict[str, InputArray]]:
    """An array for each of `tensors`, for each invoke in turn."""
    copies = {tensor: Tensor(tensor.index, tensor.record) for tensor in tensors.values()}
    stored = {name: copies[tensor] for name, tensor in tensors.items()}
    ports = ports_of(stored)
    front_end = FrontEnd(request, ports) if request else None
    given = front_end.ports if front_end else ports
    samples = (
        list_samples(inputs, given, is_stream=True) if is_stream else [one_sample(inputs, given)]
    )
    if front_end:
        front_end.settle_hop(samples)
        samples = [part for sample in samples for part in front_end.features(sample, is_stream)]
    for row, sample in enumerate(samples):
        loaded = load_sample(sample, ports)
        if not may_guess:
            require_settled(loaded.values())
        if not row:  # there may be thousands more
            state_conversions(loaded, ports)
        yield {name: loaded[tensor] for name, tensor in stored.items()}
