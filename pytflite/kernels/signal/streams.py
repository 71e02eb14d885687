"""Operators that carry samples from one invoke to the next."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_same_type, require_type
from pytflite.kernels.signal.checks import (
    FLAG,
    LENGTH,
    NATURAL,
    last_axis,
    positional_options,
    require_declared_type,
    require_small_state,
    vector_size,
)
from pytflite.kernels.signal.ring_buffer import RingBuffer
from pytflite.numerics.fixed_point import saturate
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.planner import aligned
from pytflite.runtime.registry import register


def _prepare_flagged_output(node: Node, *shape: int) -> None:
    output, valid = node.outputs
    require_same_type(node.inputs[0], output)
    require_type(valid, "the output `valid`", T.BOOL)
    output.resize(shape)
    valid.resize(())


@register("SignalFramer")
class Framer(Kernel):
    """Gives one frame for each `frame_step` samples. Until the first is complete they are zeros."""

    outputs = 2
    types = (T.INT16,)

    def prepare(self, node: Node) -> None:
        size, step, prefill = positional_options(
            node, frame_size=LENGTH, frame_step=LENGTH, prefill=FLAG
        )
        length, leading = last_axis(node), node.inputs[0].shape[:-1]
        require(
            length and length % step == 0,
            f"the last axis, {length}, must be a positive multiple of frame_step, {step}",
        )
        require(
            step <= size or not prefill,
            f"with prefill, frame_step, {step}, must not exceed frame_size, {size}",
        )
        self.size, self.step, self.rows = size, step, math.prod(leading)
        zeros = size - step if prefill else 0
        self.queue = RingBuffer(node, self.rows, aligned(size, step), prefill=zeros)
        _prepare_flagged_output(node, *leading, length // step, size)

    def eval(self, node: Node) -> None:
        x, (output, valid) = node.inputs[0], node.outputs
        size, step, held = self.size, self.step, self.queue.count
        samples = x.data.reshape(self.rows, x.shape[-1])
        frames = output.data.reshape(self.rows, *output.shape[-2:])
        count = frames.shape[1]
        early = min(count, max(0, (size - held - 1) // step))
        frames[:, :early] = 0
        if ready := count - early:
            stream = np.concatenate([self.queue.peek(held), samples], axis=1)
            frames[:, early:] = sliding_window_view(stream, size, axis=1)[:, : ready * step : step]
        spent = min(ready * step, held)
        self.queue.discard(spent)
        self.queue.write(samples[:, ready * step - spent :])
        valid.data[...] = not early


@register("SignalDelay")
class Delay(Kernel):
    types = (T.INT16,)

    def prepare(self, node: Node) -> None:
        [x], [output] = node.inputs, node.outputs
        [delay] = positional_options(node, delay_length=NATURAL)
        require_same_type(x, output)
        self.length, self.rows = last_axis(node), math.prod(x.shape[:-1])
        self.queue = RingBuffer(node, self.rows, self.length + delay, prefill=delay)
        output.resize(x.shape)

    def eval(self, node: Node) -> None:
        [x], [output] = node.inputs, node.outputs
        self.queue.write(x.data.reshape(self.rows, self.length))
        output.data[...] = self.queue.peek(self.length).reshape(x.shape)
        self.queue.discard(self.length)


@register("SignalStacker")
class Stacker(Kernel):
    """Joins each row to its neighbours. The first row stands in for those before it."""

    outputs = 2
    types = (T.INT16,)

    def prepare(self, node: Node) -> None:
        channels, self.left, right, step = positional_options(
            node,
            num_channels=LENGTH,
            stacker_left_context=NATURAL,
            stacker_right_context=NATURAL,
            stacker_step=LENGTH,
        )
        rows = self.left + 1 + right
        require(vector_size(node) == channels, f"the input must have {channels} channels")
        require(step <= rows, f"stacker_step, {step}, must not exceed the {rows} rows of a stack")
        self.stride = step * channels
        self.queue = RingBuffer(node, 1, rows * channels)
        self.has_started = node.state(False)
        _prepare_flagged_output(node, rows * channels)

    def eval(self, node: Node) -> None:
        output, valid = node.outputs
        copies = 1 if self.has_started.data else 1 + self.left
        self.has_started.data[...] = True
        self.queue.write(np.tile(node.inputs[0].data, (1, copies)))
        valid.data[...] = is_full = self.queue.count == output.size
        output.data[...] = self.queue.peek(output.size)[0] if is_full else 0
        self.queue.discard(self.stride if is_full else 0)


@register("SignalOverlapAdd")
class OverlapAdd(Kernel):
    types = (T.FLOAT32, T.INT16)

    def prepare(self, node: Node) -> None:
        x = node.inputs[0]
        _, self.step = positional_options(node, T=NATURAL, frame_step=LENGTH)
        require_declared_type(node)
        require(x.ndim >= 2, f"the input must have rank 2 or more, not {x.ndim}")
        *leading, frames, size = x.shape
        require(self.step <= size, f"frame_step, {self.step}, must not exceed the frame, {size}")
        require_small_state(max(math.prod(leading), 1) * size)
        self.pending = node.state(np.zeros((*leading, size - self.step), x.dtype))
        node.outputs[0].resize((*leading, frames * self.step))

    def eval(self, node: Node) -> None:
        [x], [output] = node.inputs, node.outputs
        *leading, frames, size = x.shape
        step, pending, emitted = self.step, self.pending.data, output.shape[-1]
        blocks = frames + aligned(size, step) // step
        is_integer = x.type is T.INT16
        sums = np.zeros((*leading, blocks * step), np.int32 if is_integer else np.float32)
        sums[..., : size - step] = pending
        by_block = sums.reshape(*leading, blocks, step)
        # The ends of frames go in before the starts, so that each sum takes its oldest term first.
        for start in reversed(range(0, size, step)):
            part = x.data[..., start : start + step]
            target = by_block[..., start // step : start // step + frames, : part.shape[-1]]
            target[...] = saturate(target + part, 16) if is_integer else target + part
        output.data[...] = sums[..., :emitted]
        pending[...] = sums[..., emitted : emitted + size - step]
